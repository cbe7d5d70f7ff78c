"""Renders a model's chat template in a child process, with caps on time, memory and output."""

import datetime
from collections.abc import Callable, Sequence
from typing import Self

from convert.errors import ChildError
from convert.model import Message
from scanner.backends.rendering.limits import (
    SILENCE_SECONDS,
    TemplateFailed,
    capped_child,
    refuse_oversized,
)

__all__ = ["Renderer", "TemplateFailed"]

# For a model with no template: the messages as paragraphs, for the model to continue.
_PLAIN_COMPLETION = "{{ bos_token }}{{ messages | map(attribute='content') | join('\\n\\n') }}"


class Renderer:
    """Every method, the constructor too, raises `TemplateFailed` if the template cannot render.

    The text holds whatever BOS the model needs: tokenize it without adding one.
    """

    def __init__(
        self,
        source: str | None,
        bos: str,
        eos: str,
        date: datetime.date,
        check: Callable[[], None],
    ) -> None:
        source = source or _PLAIN_COMPLETION
        refuse_oversized(source)
        self._child = capped_child("scanner.backends.rendering.prompting:serve", check)
        try:
            self._ask((source, bos, eos, date))
        except BaseException:
            self.close()
            raise

    def prompts(self, conversations: Sequence[Sequence[Message]]) -> list[str]:
        """One prompt for each conversation, ending where the assistant's answer begins."""
        return self._ask((False, [list(conversation) for conversation in conversations]))

    def user_opening(self, lead: Sequence[Message]) -> str:
        """The rendering of `lead` and a further user turn, cut where that user's text begins."""
        return self._ask((True, [list(lead)]))[0]

    def close(self) -> None:
        self._child.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, request: object) -> list[str]:
        self._child.send(request)
        try:
            answer: list[str] | str = self._child.receive(list[str] | str, SILENCE_SECONDS)
        except ChildError as error:
            raise TemplateFailed(str(error)) from None
        if isinstance(answer, str):
            raise TemplateFailed(answer)
        return answer
