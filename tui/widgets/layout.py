"""Paragraphs, quotations and columns, and how they break into lines."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from textual.content import Content, Span

from tui.widgets.text import HEADING, MUTED, fit, line, text

GAP = 3  # between columns
_GAP = Content(" " * GAP)
# Every line of quoted text starts with this bar, so a model cannot write a line that looks ours.
_BAR = text("│ ", MUTED)


class Paragraph(NamedTuple):
    """It hangs from its label."""

    text: Content
    label: Content = Content()
    quoted: bool = False


class Row(NamedTuple):
    """Columns, or one after the other in fewer than `min_width` cells."""

    columns: Sequence[Sequence["Paragraph | Row"]]
    min_width: int = 0
    widths: Sequence[int] = ()  # those that have none, or 0, share what is left


Part = Paragraph | Row
BLANK = Paragraph(Content())


def heading(title: str) -> list[Part]:
    return [BLANK, Paragraph(line(title, HEADING))]


def paragraph(string: str, style: str = "") -> Paragraph:
    return Paragraph(line(string, style))


def lay_out(parts: Iterable[Part], width: int) -> Iterator[Content]:
    for part in parts:
        if isinstance(part, Paragraph):
            room = width - part.label.cell_length - part.quoted * _BAR.cell_length
            yield from _hang(part, _wrapped(part.text.plain, tuple(part.text.spans), max(room, 2)))
        elif width < part.min_width:
            yield from lay_out((each for column in part.columns for each in column), width)
        else:
            fixed = part.widths or [0] * len(part.columns)
            left = width - sum(fixed) - GAP * (len(fixed) - 1)
            widths = [each or max(left // fixed.count(0), 2) for each in fixed]
            for row in zip_longest(*map(lay_out, part.columns, widths), fillvalue=Content()):
                first, *rest = map(fit, row, widths)
                yield sum((_GAP + each for each in rest), first)  # `join` miscounts its cells


def as_text(parts: Iterable[Part]) -> str:
    """The same words for the clipboard, with no line broken to fit."""
    return "\n".join(_unbroken(parts)).strip()


def _unbroken(parts: Iterable[Part]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, Row):
            yield ("  " if part.widths and not part.min_width else "\n").join(
                map(as_text, part.columns)
            )
        else:
            lines = [Content(each) for each in part.text.plain.split("\n")]
            yield from (each.plain for each in _hang(part, lines))


def _hang(block: Paragraph, lines: Iterable[Content]) -> Iterator[Content]:
    bar = _BAR if block.quoted else Content()
    first, rest = block.label + bar, Content(" " * block.label.cell_length) + bar
    for number, each in enumerate(lines):
        yield (rest if number else first) + each


# While a reply streams, the paragraphs above it are laid out again at every redraw.
@lru_cache(maxsize=2048)
def _wrapped(plain: str, spans: tuple[Span, ...], width: int) -> list[Content]:
    return Content(plain, list(spans)).wrap(width) or [Content()]
