"""A list with a cursor, one line for each item."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from textual import events
from textual.content import Content
from textual.message import Message

from tui.widgets.layout import Paragraph, lay_out
from tui.widgets.lines import MOVES, Lines
from tui.widgets.text import KEY, MUTED, fit, text

Item = TypeVar("Item")

_POINTER = text("▶ ", KEY)
_NO_POINTER = Content("  ")


class Moved(Message):
    """The user moved the cursor of a listing."""


class Listing(Lines, Generic[Item], can_focus=True):
    BINDINGS = MOVES

    def __init__(
        self,
        title: str,
        row: Callable[[Item, int], Content],
        *,
        key: Callable[[Item], Hashable] = lambda item: item,
        header: Callable[[int], Content] | None = None,
        id: str | None = None,
    ) -> None:
        """`row` and `header` are given the width to fill. The cursor stays on an item's `key`."""
        super().__init__(title, id=id)
        self.items: Sequence[Item] = ()
        self.index = 0
        # Until the user moves the cursor, its owner may move it to what is worth seeing.
        self.touched = False
        # Set for a list that is moved from a field, so that its cursor shows without the focus.
        self.lit = False
        self._row, self._key, self._header = row, key, header
        self._top = 1 if header else 0
        self._empty = Content()

    @property
    def current(self) -> Item | None:
        return self.items[self.index] if self.items else None

    def show(self, items: Sequence[Item], empty: str = "") -> None:
        """Replace the items. `empty` is said when there are none."""
        if (current := self.current) is not None:
            key = self._key(current)
            kept = (index for index, item in enumerate(items) if self._key(item) == key)
            self.index = next(kept, min(self.index, max(len(items) - 1, 0)))
        self.items, self._empty = items, text(empty, MUTED)
        self.redraw(len(items) + self._top)

    def point_at(self, index: int) -> None:
        self.index = max(0, min(index, len(self.items) - 1))
        rows = max(self.size.height - self._top, 1)
        top = min(max(self.scroll_offset.y, self.index - rows + 1), self.index)
        if self.size.height and top != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, force=True)
        self.redraw()

    def line_at(self, y: int) -> Content:
        width = self.width - _POINTER.cell_length
        if not self.items:
            lines = list(lay_out([Paragraph(self._empty)], width))
            return _NO_POINTER + lines[y] if y < len(lines) else Content()
        if self._header and y == 0:
            return _NO_POINTER + self._header(width).stylize_before(MUTED)
        index = y - self._top + self.scroll_offset.y
        if index >= len(self.items):
            return Content()
        row = fit(self._row(self.items[index], width), width)
        if index != self.index:
            return _NO_POINTER + row
        lit = self.lit or self.has_focus
        return (_POINTER + row).stylize_before("bold on $primary 25%" if lit else "bold")

    def action_move(self, rows: int) -> None:
        self.touched = True
        self.point_at(self.index + rows)
        self.post_message(Moved())

    def action_leap(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - self._top, 1))

    def action_first(self) -> None:
        self.action_move(-len(self.items))

    def action_last(self) -> None:
        self.action_move(len(self.items))

    def on_resize(self) -> None:
        self.redraw(len(self.items) + self._top)
        self.point_at(self.index)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            self.action_move(offset.y - self._top + self.scroll_offset.y - self.index)
