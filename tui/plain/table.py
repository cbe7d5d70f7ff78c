"""Tables of text."""

from collections.abc import Iterable, Sequence

from rich.cells import set_cell_size
from rich.table import Column, Table
from rich.text import Text

from tui.plain.console import line, out, show

_GAP, _WIDE = 2, 30


def show_table(headers: Sequence[str], rows: Iterable[Sequence[str | tuple[str, str]]]) -> None:
    """No cell is ever cut, since it may be a name to copy. In a pipe, a row is one line."""
    lines = [[line(cell) for cell in row] for row in [[(h, "bold") for h in headers], *rows]]
    widths = [max(cell.cell_len for cell in column) for column in zip(*lines, strict=True)]
    if not out.is_terminal:
        for cells in lines:
            padded = (set_cell_size(c.plain, w + _GAP) for c, w in zip(cells, widths, strict=True))
            show(Text("".join(padded).rstrip()))
        return
    # Only the wide columns give way in a narrow terminal.
    columns = (Column(overflow="fold", no_wrap=w < min(max(widths), _WIDE)) for w in widths)
    table = Table.grid(*columns, padding=(0, _GAP))
    for cells in lines:
        table.add_row(*cells)
    show(table)
