"""A line or two of status that never scrolls and takes no focus."""

from collections.abc import Callable, Sequence

from textual.content import Content
from textual.widgets import Static

from tui.widgets.text import fit

Draw = Callable[[int], Sequence[Content]]


class Bar(Static):
    ALLOW_SELECT = False

    def __init__(self, draw: Draw, *, id: str | None = None) -> None:
        """`draw` is given the width, and called again at each `redraw`."""
        super().__init__(id=id, markup=False)
        self._draw = draw
        self._drawn = Content()

    def redraw(self) -> None:
        if width := self.size.width:
            content = Content("\n").join(fit(each, width) for each in self._draw(width))
            if not content.is_same(self._drawn):
                self._drawn = content
                self.update(content, layout=False)

    def on_resize(self) -> None:
        self.redraw()
