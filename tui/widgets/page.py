"""A pane of text to read and scroll."""

import sys
from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from tui.widgets.layout import Part, as_text, lay_out
from tui.widgets.lines import MOVES, Lines
from tui.widgets.text import occurrences

END = sys.maxsize


class Page(Lines, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [*MOVES, Binding("space", "leap(1)", show=False)]

    def __init__(
        self, title: str = "", parts: Sequence[Part] = (), *, id: str | None = None
    ) -> None:
        super().__init__(title, id=id)
        self._parts = parts
        self._lines: list[Content] = []
        # The part to keep in view until the user scrolls; past the last part, the page's end.
        self._kept: int | None = None

    @property
    def text(self) -> str:
        return as_text(self._parts)

    def show(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._lay_out()

    def keep_in_view(self, part: int) -> None:
        self._kept = part
        self._scroll_to_kept()

    def search(self, term: str) -> None:
        super().search(term)
        found = (y for y, each in enumerate(self._lines) if occurrences(term, each.plain))
        if (y := next(found, None)) is not None:
            self.action_move(y - 1 - self.scroll_offset.y)

    def line_at(self, y: int) -> Content:
        y += self.scroll_offset.y
        return self._lines[y] if y < len(self._lines) else Content()

    def action_move(self, rows: int) -> None:
        self._kept = None
        self._scroll(self.scroll_offset.y + rows)

    def action_leap(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 1, 1))

    def action_first(self) -> None:
        self.keep_in_view(0)

    def action_last(self) -> None:
        self.keep_in_view(END)

    def on_resize(self) -> None:
        self._lay_out()

    def on_mouse_scroll_up(self) -> None:
        self._kept = None

    def _lay_out(self) -> None:
        self.measure()
        if self.width:
            self._lines = list(lay_out(self._parts, self.width))
            self.redraw(len(self._lines))
            self._scroll_to_kept()

    def _scroll_to_kept(self) -> None:
        if self._kept is None or not self.width:
            return
        if self._kept >= len(self._parts):
            self._scroll(len(self._lines))
        else:
            self._scroll(sum(1 for _ in lay_out(self._parts[: self._kept], self.width)))

    def _scroll(self, y: int) -> None:
        y = max(0, min(y, len(self._lines) - self.size.height))
        if y != self.scroll_offset.y:
            self.scroll_to(y=y, animate=False, force=True)
