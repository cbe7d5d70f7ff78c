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
from scanner.records.conversation import Conversation

__all__ = ["Renderer", "TemplateFailed"]

# For a model with no template: the messages as paragraphs, for the model to continue.
_PLAIN_COMPLETION = "{{ bos_token }}{{ messages | map(attribute='content') | join('\\n\\n') }}"


class Renderer:
    """Every method, the constructor too, raises `TemplateFailed` if the template cannot render.

    The text holds whatever BOS the model needs: tokenize it without adding one. `lead` is
    the system prompt and the turns that come before every conversation. A `context` follows them,
    and its tools take the place of a conversation's own.
    """

    def __init__(
        self,
        source: str | None,
        bos: str,
        eos: str,
        date: datetime.date,
        check: Callable[[], None],
        lead: Sequence[Message] = (),
        context: Conversation | None = None,
    ) -> None:
        source = source or _PLAIN_COMPLETION
        refuse_oversized(source)
        self._child = capped_child("scanner.backends.rendering.prompting:serve", check)
        try:
            self._ask((source, bos, eos, date, list(lead), context))
        except BaseException:
            self.close()
            raise

    def prompts(self, conversations: Sequence[Conversation]) -> list[str]:
        """Each ends where the answer begins, or the user's text if the conversation is open."""
        return self._ask(list(conversations))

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
