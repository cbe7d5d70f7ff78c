"""A line to type in."""

import os
import shlex
from contextlib import suppress

from textual import events
from textual.widgets import Input

from scanner.text.visible import visible


class Field(Input):
    def __init__(self, title: str, placeholder: str = "", value: str = "", *, id: str) -> None:
        super().__init__(_flattened(value), placeholder, select_on_focus=False, id=id)
        self.border_title = title
        # A blinking cursor would redraw an idle screen twice a second.
        self.cursor_blink = False

    @property
    def path(self) -> str:
        return dropped(self.value)

    def on_mount(self) -> None:
        self.cursor_position = len(self.value)

    def check_consume_key(self, key: str, character: str | None) -> bool:
        """Nothing that is typed starts with a question mark, so there it asks for help."""
        return super().check_consume_key(key, character) and bool(self.value or character != "?")

    def on_paste(self, event: events.Paste) -> None:
        event.text = _flattened(event.text)


def dropped(typed: str) -> str:
    """A path without the quotes or backslashes that a terminal adds when a file is dropped."""
    typed = typed.strip()
    if os.path.lexists(typed) or not (typed.startswith(("'", '"')) or "\\" in typed):
        return typed
    if os.name == "nt":
        return typed.strip("'\"")
    with suppress(ValueError):
        (typed,) = shlex.split(typed)
    return typed


def _flattened(text: str) -> str:
    """Terminals paste a line's end as a carriage return. Runs of spaces stay, for paths."""
    return visible(" ".join(text.strip().splitlines()))
