"""One compiled template, and the form in which it takes a conversation. Runs in a child."""

import datetime
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Template
from msgspec import Struct

from convert.model import Message
from scanner.backends.rendering.api import api_messages
from scanner.backends.rendering.limits import TemplateFailed
from scanner.backends.rendering.sandbox import Runaway, render

# Stand-ins for the text of each role, to be found again in a rendering. They are digits, so that
# they come through a change of case.
SYSTEM_MARK = "70413958261"
USER_MARK = "81524069372"
ANSWER_MARK = "92635170483"


class Form(Struct, frozen=True):
    parts: bool  # content is a list of typed parts, as some vision models' templates demand
    tools: bool  # `tools` is an empty list, for templates that loop over it without looking


class Chat:
    def __init__(self, template: Template, bos: str, eos: str, date: datetime.date) -> None:
        self._template = template
        self._tokens = {"bos_token": bos, "eos_token": eos}
        self.date = date
        self.form = Form(parts=False, tools=False)

    def settle_form(self) -> None:
        """Find the first form under which the user's text is rendered."""
        failures = []
        for parts, tools in itertools.product((False, True), repeat=2):
            self.form = Form(parts, tools)
            try:
                if USER_MARK in self.render([Message("user", USER_MARK)]):
                    return
            except Runaway:
                raise
            except TemplateFailed as failure:
                failures.append(failure)
        self.form = Form(parts=False, tools=False)
        raise failures[0] if failures else TemplateFailed("it leaves out the user's message")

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
            **(options or {}),
        }
        return render(self._template, variables, date or self.date)
