"""Two exchanges side by side, or one after the other. The marks need no colour."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.text import Text

from scanner.report.excerpt import BAR, Line, around, excerpt
from scanner.report.turns import Given
from scanner.text.visible import one_line
from tui.plain.console import out, show

_INDENT = "    "
_GAP = "   "
# The narrowest terminals in which two columns can still be read.
PROSE_COLUMNS, CODE_COLUMNS = 80, 120


class Column(NamedTuple):
    title: str
    asked: Sequence[Given]
    reply: str
    marked: str = ""
    trigger: str | None = None  # kept in view where what was asked has to be cut


def show_columns(columns: Sequence[Column], min_width: int) -> None:
    """In a pipe no line is broken or shared, so that grep can find it."""
    room = max(out.width - len(_INDENT), 20) if out.is_terminal else None
    if room and len(columns) > 1 and out.width >= min_width:
        half = (room - len(_GAP)) // 2
        rows = zip_longest(*(_lines(column, half) for column in columns), fillvalue=Text())
        lines = [left + " " * (half - left.cell_len) + _GAP + right for left, right in rows]
    else:
        lines = [each for column in columns for each in _lines(column, room)]
    for each in lines:
        each.rstrip()
        show(Text(_INDENT) + each)


def _lines(column: Column, width: int | None) -> Iterator[Text]:
    yield from _hanging(f"{column.title}:", width, "bold")
    for name, text in column.asked:
        yield from _hanging(f'{name}: "{around(text, column.trigger)}"', width, "dim")
    for line in excerpt(column.reply, column.marked):
        if isinstance(line, str):
            yield Text(line, "dim")
            continue
        for piece in _broken(line, width and width - len(BAR)):
            said = Text(piece.text)
            said.stylize("bold red", piece.start, piece.end)
            yield Text.assemble((piece.bar, "dim" if piece.bar == BAR else "bold red"), said)
            if line.is_partly_marked and piece.end > piece.start:
                before, part = piece.text[: piece.start], piece.text[piece.start : piece.end]
                yield Text(" " * cell_len(BAR + before) + "^" * cell_len(part), "bold red")


def _hanging(words: str, width: int | None, style: str) -> Iterator[Text]:
    for number, piece in enumerate(_broken(Line(one_line(words)), width and width - len(BAR))):
        yield Text((" " * len(BAR) if number else "") + piece.text, style)


def _broken(line: Line, width: int | None) -> Iterator[Line]:
    """At spaces where it can be, with every character kept."""
    if width is None or cell_len(line.text) <= width:
        yield line
        return
    first = 0
    for words in textwrap.wrap(line.text, width, drop_whitespace=False, break_on_hyphens=False):
        for piece in chop_cells(words, width):  # some characters take two cells
            yield line.cut(first, first + len(piece))
            first += len(piece)
