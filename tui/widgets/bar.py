"""A line or two of status that never scrolls and takes no focus."""

from collections.abc import Callable, Sequence

from textual.content import Content

from tui.widgets.lines import Lines

Draw = Callable[[int], Sequence[Content]]


class Bar(Lines, can_focus=False):
    def __init__(self, draw: Draw, *, id: str | None = None) -> None:
        """`draw` is given the width, and called again at each `redraw`."""
        super().__init__(id=id)
        self._draw = draw

    def line_at(self, y: int) -> Content:
        lines = self._draw(self.width)
        return lines[y] if y < len(lines) else Content()
