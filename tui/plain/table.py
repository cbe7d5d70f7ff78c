"""Tables of text."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from rich.table import Column, Table
from rich.text import Text

from tui.plain.console import line, out, show

_GAP, _WIDE, _LEAST = 2, 30, 16


def show_table(headers: Sequence[str], rows: Iterable[Sequence[str | tuple[str, str]]]) -> None:
    """No cell is ever cut, since it may be a name to copy. In a pipe, a row is one line."""
    lines = [[line(cell) for cell in row] for row in [[(h, "bold") for h in headers], *rows]]
    widths = [max(cell.cell_len for cell in column) for column in zip(*lines, strict=True)]
    # Only the wide columns give way in a narrow terminal.
    fixed = [w < min(max(widths), _WIDE) for w in widths]
    least = sum(
        (w if keep else min(w, _LEAST)) + _GAP for w, keep in zip(widths, fixed, strict=True)
    )
    if not out.is_terminal or least > out.width:
        ends = accumulate(w + _GAP for w in widths)
        fitting = sum(not out.is_terminal or end <= out.width for end in ends)
        _in_lines(lines, widths[: max(1, fitting)])
        return
    columns = (Column(overflow="fold", no_wrap=keep) for keep in fixed)
    table = Table.grid(*columns, padding=(0, _GAP))
    for cells in lines:
        table.add_row(*cells)
    show(table)


def _in_lines(lines: list[list[Text]], widths: list[int]) -> None:
    """A cell that has no column goes under its row."""
    shown = len(widths)
    for cells in lines:
        row = Text.assemble(
            *(c + " " * (w + _GAP - c.cell_len) for c, w in zip(cells, widths, strict=False))
        )
        row.rstrip()
        show(row)
        for header, cell in zip(lines[0][shown:], cells[shown:], strict=True):
            if cell.plain and cells is not lines[0]:
                show(Text.assemble(f"  {header.plain}: ", cell))
