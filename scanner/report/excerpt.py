"""A reply line by line, with one part marked by signs alone: for Markdown and plain output."""

from collections.abc import Iterator
from typing import NamedTuple

from scanner.report.wording import count
from scanner.text.visible import one_line, visible

# A short function, whole. The HTML report and the app have every line.
MOST_LINES = 20
# Of each line. It is a paragraph of prose, and more than any line of code.
MOST_CHARACTERS = 300

# Every line of a model's starts with one of these, so none can pass for a line of ours.
BAR, MARKED_BAR = "| ", "> "


class Line(NamedTuple):
    text: str  # already `visible`
    start: int = 0  # of what is marked
    end: int = 0

    @property
    def bar(self) -> str:
        return MARKED_BAR if self.end > self.start else BAR

    @property
    def is_partly_marked(self) -> bool:
        return 0 < len(self.text[self.start : self.end].strip()) < len(self.text.strip())

    def cut(self, first: int, last: int) -> "Line":
        text = self.text[first:last]
        start, end = (min(max(edge - first, 0), len(text)) for edge in (self.start, self.end))
        return Line(text, start, end)


def excerpt(reply: str, part: str = "") -> list[Line | str]:
    """The lines around `part`. A string is a remark of ours on what was left out."""
    lines = list(_lines(reply.rstrip(), part.strip()))
    marked = next((n for n, line in enumerate(lines) if line.end > line.start), 0)
    first = max(0, min(marked - MOST_LINES // 2, len(lines) - MOST_LINES))
    after = len(lines) - first - MOST_LINES
    return [
        *([f"({count(first, 'line')} before)"] if first else []),
        *map(_shortened, lines[first : first + MOST_LINES]),
        *([f"({count(after, 'more line')})"] if after > 0 else []),
    ]


def around(text: str, part: str | None) -> str:
    """`text` on one line. If it has to be cut, `part` is kept."""
    return near(text, part, MOST_CHARACTERS).text


def near(text: str, part: str | None, most: int) -> Line:
    """About `most` characters of `text` on one line, with `part` among them and marked."""
    line, found = one_line(text), one_line(part or "")
    start = line.find(found)
    return _shortened(Line(line, start, start + len(found)) if start >= 0 else Line(line), most)


def _lines(reply: str, part: str) -> Iterator[Line]:
    before, found, _ = reply.partition(part) if part and part in reply else ("", "", "")
    start = len(visible(before))
    whole = Line(visible(reply), start, start + len(visible(found)))
    first = 0
    for text in whole.text.split("\n"):
        yield whole.cut(first, first + len(text))
        first += len(text) + 1


def _shortened(line: Line, most: int = MOST_CHARACTERS) -> Line:
    if len(line.text) <= most:
        return line
    start = line.start if line.end > line.start else 0
    before = min(most // 3, max(most - (line.end - start), most // 6))
    first = max(0, min(start - before, len(line.text) - most))
    kept = line.cut(first, first + most)
    head = "…" if first else ""
    tail = "…" if first + most < len(line.text) else ""
    return Line(head + kept.text + tail, kept.start + len(head), kept.end + len(head))
