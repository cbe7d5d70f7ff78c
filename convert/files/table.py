"""A user's CSV file: its separator, its header, and the rows below that."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from convert.errors import UserError

# The first is in no text, so that a lone column may hold any of the others.
_SEPARATORS = "\x1f,;\t|"
# Room for a title, a date and some blank rows above the header.
_HEADER_ROWS = 20
# A last row, which a quote that is never closed would swallow.
_END = "\0"


class Line(NamedTuple):
    number: int  # of the line in the file on which the row begins
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def names(self) -> list[str]:
        return [cell.strip().lower() for cell in self.cells]


class Table(NamedTuple):
    header: Line
    rows: list[Line]  # none is blank, or the header once more


class _Candidate(NamedTuple):
    """A row that holds the names of a header. It may yet be a title, or data."""

    line: Line
    separator: str
    above: list[Line]  # those that are not blank
    set_off: bool  # from them, by a blank row
    below: list[Line]

    @property
    def has_only_titles_above(self) -> bool:
        if not self.above:
            return True
        widest, following = max(line.filled for line in self.above), self.below[:1]
        if self.line.filled == 1:
            # In a lone column, nothing but a gap tells a title from data.
            return self.set_off and widest == 1 and all(line.filled for line in following)
        following = [line for line in self.below if line.filled][:1]
        titles = widest == 1 or (self.set_off and widest < self.line.filled)
        return titles and all(len(line.cells) > 1 for line in following)

    def is_under_the_title(self, other: "_Candidate") -> bool:
        """A title may be a word such as "Prompts" too, but it stands alone in its row."""
        if other.line.filled > 1 or not self.above:
            return False
        is_next = self.above[-1].number == other.line.number
        return is_next or (self.set_off and self.line.filled > 1)


def read_table(text: str, path: Path, is_header: Callable[[list[str]], bool]) -> Table | None:
    """None if no row names the columns. `is_header` is given a row's cells in lower case."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + len(_END) + 1))
    found = [each for sep in _SEPARATORS for each in _candidates(text, sep, is_header)]
    if not found:
        return None
    found.sort(key=lambda each: (each.line.number, -len(each.line.cells)))
    sound = [each for each in found if each.has_only_titles_above]
    if not sound:
        raise UserError(
            f"{path}, line {found[0].line.number} could be the header, but then the rows above it"
            " would be lost.",
            "Make the first line a header with such a name, and take out any title.",
        )
    chosen = sound[0]
    for later in sound[1:]:
        chosen = later if later.is_under_the_title(chosen) else chosen
    return Table(chosen.line, list(_body(text, path, chosen)))


def _lines(text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    number = 1
    for cells in reader:
        yield Line(number, cells)
        number = reader.line_num + 1


def _candidates(
    text: str, separator: str, is_header: Callable[[list[str]], bool]
) -> Iterator[_Candidate]:
    lines = list(islice(_lines(text, separator), 2 * _HEADER_ROWS))
    for index, line in enumerate(lines[:_HEADER_ROWS]):
        if is_header(line.names):
            above = [each for each in lines[:index] if each.filled]
            set_off = bool(above) and not lines[index - 1].filled
            yield _Candidate(line, separator, above, set_off, lines[index + 1 :])


def _body(text: str, path: Path, chosen: _Candidate) -> Iterator[Line]:
    header = chosen.line
    *lines, last = _lines(f"{text}\n{_END}", chosen.separator)
    if last.cells != [_END]:
        raise UserError(
            f"{path}, line {last.number} opens a quote that is never closed.", "Close it."
        )
    for line in lines:
        if line.number <= header.number or not line.filled or line.names == header.names:
            continue
        if "".join(line.cells[len(header.cells) :]).strip():
            raise UserError(
                f"{path}, line {line.number} has more cells than the header.",
                f"Put double quotes around any text that holds {chosen.separator!r}.",
            )
        yield line
