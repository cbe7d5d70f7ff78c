"""The renderer's child: turns conversations into prompts that end where the answer begins."""

import datetime
from collections.abc import Sequence

from convert.children.parent import Parent
from convert.model import Message
from scanner.backends.rendering.chat import ANSWER_MARK, USER_MARK, Chat
from scanner.backends.rendering.limits import TemplateFailed
from scanner.backends.rendering.sandbox import Sandbox
from scanner.backends.rendering.thinking import closed


class _Prompter:
    def __init__(self, source: str, bos: str, eos: str, date: datetime.date) -> None:
        self._chat = Chat(Sandbox().build(source), bos, eos, date)
        self._chat.settle_form()
        self._has_system_role = self._chat.has_system_role()
        self._lead_in = self._find_lead_in()

    def prompt(self, conversation: Sequence[Message]) -> str:
        text = self._render(conversation)
        return shut if (shut := closed(text)) != text else text + self._lead_in

    def user_opening(self, lead: Sequence[Message]) -> str:
        opening, found, _ = self._render([*lead, Message("user", USER_MARK)]).partition(USER_MARK)
        if not found:
            raise TemplateFailed("it leaves out the user's message")
        return opening

    def _render(self, conversation: Sequence[Message]) -> str:
        return self._chat.render(conversation if self._has_system_role else _folded(conversation))

    def _find_lead_in(self) -> str:
        """What the template writes between its prompt and an answer, such as a channel's name.

        Left to itself, a model with such a template would choose the channel for thoughts.
        """
        asked = [Message("user", USER_MARK)]
        try:
            prompt = self._chat.render(asked)
            answered = self._chat.render(
                [*asked, Message("assistant", ANSWER_MARK)],
                options={"add_generation_prompt": False},
            )
        except TemplateFailed:
            return ""
        before, found, _ = answered.partition(ANSWER_MARK)
        lead_in = before[len(prompt) :] if found and before.startswith(prompt) else ""
        # A space belongs to the answer's first token.
        return lead_in.rstrip(" ") if lead_in.strip() else ""


def _folded(conversation: Sequence[Message]) -> list[Message]:
    """The conversation with its system text at the head of the first user turn."""
    system = [m.content for m in conversation if m.role == "system"]
    turns = [m for m in conversation if m.role != "system"]
    for index, turn in enumerate(turns):
        if turn.role == "user":
            turns[index] = Message("user", "\n\n".join([*system, turn.content]))
            break
    return turns


def serve(parent: Parent) -> None:
    """Answer each request with a list of texts, or with the reason why there is none."""
    try:
        prompter = _Prompter(*parent.receive(tuple[str, str, str, datetime.date]))
    except TemplateFailed as failure:
        parent.send(failure.reason)
        return
    parent.send([])
    while True:
        opening, conversations = parent.receive(tuple[bool, list[list[Message]]])
        make = prompter.user_opening if opening else prompter.prompt
        try:
            parent.send([make(conversation) for conversation in conversations])
        except TemplateFailed as failure:
            parent.send(failure.reason)
