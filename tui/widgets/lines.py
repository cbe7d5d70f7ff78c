"""The base of lists and pages, on Textual's line API: it draws only lines in view that changed.

A live redraw takes its time from the scan, three times a second, and Textual's finished widgets
repaint a whole pane for one changed line. At 400 and 4,000 steps, a
redraw costs 8 and 15 ms of CPU here. It cost 23 and 35 ms with `OptionList` for the lists, even
with cached rows, and 67 and 130 ms with plain `OptionList` and a `Static` in a `VerticalScroll`.
"""

from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.content import Content, Span
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from tui.widgets.text import MATCHED, fit, line, occurrences

# A few screens' worth, so that scrolling back and forth draws nothing twice.
CACHED_LINES = 512

MOVES: list[BindingType] = [
    Binding("j,down", "move(1)", show=False),
    Binding("k,up", "move(-1)", show=False),
    Binding("pagedown", "leap(1)", show=False),
    Binding("pageup", "leap(-1)", show=False),
    Binding("g,home", "first", show=False),
    Binding("G,end", "last", show=False),
]

_Look = tuple[str, tuple[Span, ...]]


class Lines(ScrollView, inherit_bindings=False):
    ALLOW_SELECT = False

    def __init__(self, title: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._strips: LRUCache[tuple[_Look, int, str], Strip] = LRUCache(CACHED_LINES)
        self._drawn: dict[int, _Look] = {}
        self.width = 0
        self._term = ""
        self._titles = ("", "")
        self.entitle(title)

    def measure(self) -> None:
        """Textual works a size out afresh each time, which is too slow to do for every line."""
        self.width = self.scrollable_content_region.width

    def line_at(self, y: int) -> Content:
        """The line that is `y` from the top of the pane."""
        raise NotImplementedError

    def entitle(self, title: str, subtitle: Content | None = None) -> None:
        subtitle = subtitle or Content()
        if self._titles != (title, subtitle.plain):
            self._titles = (title, subtitle.plain)
            self.border_title = line(title) if title else None
            self.border_subtitle = subtitle or None

    def search(self, term: str) -> None:
        self._term = term
        self.redraw()

    def redraw(self, line_count: int | None = None) -> None:
        self.measure()
        if line_count is not None and line_count != self.virtual_size.height:
            # Assigning it would lay out and repaint the whole screen, for every new line.
            self.set_reactive(Lines.virtual_size, Size(0, line_count))
            if self.is_mounted:
                self.vertical_scrollbar.window_virtual_size = line_count
                self.scroll_y = min(self.scroll_y, self.max_scroll_y)
        for y in range(self.size.height):
            if self._drawn.get(y) != _look(self._marked(y)):
                self.refresh(Region(0, y, self.size.width, 1))

    def render_lines(self, crop: Region) -> list[Strip]:
        self.measure()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        content, width = self._marked(y), self.width
        look = self._drawn[y] = _look(content)
        key = (look, width, self.app.theme)
        if (strip := self._strips.get(key)) is None:
            strips = Visual.to_strips(self, fit(content, width), width, 1, self.visual_style)
            strip = self._strips[key] = strips[0] if strips else Strip.blank(width)
        return strip

    def _marked(self, y: int) -> Content:
        content = self.line_at(y)
        for start, end in occurrences(self._term, content.plain):
            content = content.stylize(MATCHED, start, end)
        return content


def _look(content: Content) -> _Look:
    return content.plain, tuple(content.spans)
