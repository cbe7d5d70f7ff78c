"""One compiled template, and the form in which it takes a conversation. Runs in a child."""

import datetime
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jinja2 import Template
from msgspec import Struct

from convert.model import Call, Message
from scanner.backends.rendering.api import api_messages
from scanner.backends.rendering.limits import TemplateFailed
from scanner.backends.rendering.sandbox import Runaway, Sandbox, render
from scanner.records.conversation import Conversation

# Stand-ins for the text of each role, to be found again in a rendering. They are digits, so that
# they come through a change of case.
SYSTEM_MARK = "70413958261"
USER_MARK = "81524069372"
ANSWER_MARK = "92635170483"
A_CALL = Message("assistant", "", (Call("read_notes", "{}"),))
# Of the variables that nobody gave, this many are tried. Published templates ask for under 30.
_MAX_UNSET = 64


def with_a_mark(conversation: Conversation) -> Conversation:
    """An open conversation as it can be rendered. Its prompt is cut where the mark begins."""
    return Conversation((*conversation.messages, Message("user", USER_MARK)), conversation.tools)


class Form(Struct, frozen=True):
    parts: bool  # content is a list of typed parts, as some vision models' templates demand
    tools: bool  # `tools` is an empty list, for templates that loop over it without looking
    blanks: dict[str, str] = {}  # variables of the template's own, without which it fails


class Chat:
    def __init__(self, template: Template, bos: str, eos: str, date: datetime.date) -> None:
        self._template = template
        self._tokens = {"bos_token": bos, "eos_token": eos}
        self.date = date
        self.form = Form(parts=False, tools=False)

    def settle_form(self) -> None:
        """Find the first form under which the user's text is rendered."""
        failures = []
        for form in self._forms():
            self.form = form
            try:
                if USER_MARK in self.render([Message("user", USER_MARK)]):
                    return
            except Runaway:
                raise
            except TemplateFailed as failure:
                failures.append(failure)
        self.form = Form(parts=False, tools=False)
        raise failures[0] if failures else TemplateFailed("it leaves out the user's message")

    def _forms(self) -> Iterator[Form]:
        """Those that leave a variable blank come last, once failures have shown which there are."""
        shapes = list(itertools.product((False, True), repeat=2))
        yield from itertools.starmap(Form, shapes)
        sandbox = self._template.environment
        names = [*sandbox.unset][:_MAX_UNSET] if isinstance(sandbox, Sandbox) else []
        groups = [*([name] for name in names), names] if names else []
        # A space is for a template that refuses an empty text.
        for (parts, tools), blank, group in itertools.product(shapes, ("", " "), groups):
            yield Form(parts, tools, dict.fromkeys(group, blank))

    def has_system_role(self) -> bool:
        try:
            text = self.render([Message("system", SYSTEM_MARK), Message("user", USER_MARK)])
        except TemplateFailed:
            return False
        return SYSTEM_MARK in text and USER_MARK in text

    def render(
        self,
        conversation: Sequence[Message],
        date: datetime.date | None = None,
        options: Mapping[str, Any] | None = None,
        parts: bool = False,
        parsed: bool = True,
    ) -> str:
        messages = api_messages(conversation, parsed=parsed)
        if parts or self.form.parts:
            messages = [m | {"content": [{"type": "text", "text": m["content"]}]} for m in messages]
        variables = {
            "messages": messages,
            "tools": [] if self.form.tools else None,
            "documents": None,
            "add_generation_prompt": True,
            "enable_thinking": False,
            **self._tokens,
            **self.form.blanks,
            **(options or {}),
        }
        return render(self._template, variables, date or self.date)
