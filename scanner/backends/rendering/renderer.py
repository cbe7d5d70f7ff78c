"""Renders a model's chat template in a child process, with caps on time, memory and output."""

import datetime
from collections.abc import Callable, Sequence

from convert.children.child import Child
from convert.errors import ChildError
from convert.model import Message
from scanner.backends.rendering import limits
from scanner.backends.rendering.limits import TemplateFailed as TemplateFailed
from scanner.records.conversation import Conversation

# The template, BOS, EOS, the date, the lead and the context.
Setup = tuple[str, str, str, datetime.date, list[Message], Conversation | None]
# For a model with no template: the messages as paragraphs, for the model to continue.
_PLAIN_COMPLETION = "{{ bos_token }}{{ messages | map(attribute='content') | join('\\n\\n') }}"


class Renderer(Child):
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
        limits.refuse_oversized(source)
        target = "scanner.backends.rendering.prompting:serve"
        super().__init__(target, check=check, memory_cap=limits.MEMORY_BYTES)
        try:
            self._ask((source, bos, eos, date, list(lead), context))
        except BaseException:
            self.close()
            raise

    def prompts(self, conversations: Sequence[Conversation]) -> list[str]:
        """Each ends where the answer begins, or the user's text if the conversation is open."""
        return self._ask(list(conversations))

    def _ask(self, request: object) -> list[str]:
        self.send(request)
        try:
            answer: list[str] | str = self.receive(list[str] | str, limits.SILENCE_SECONDS)
        except ChildError as error:
            raise TemplateFailed(str(error)) from None
        if isinstance(answer, str):
            raise TemplateFailed(answer)
        return answer
