"""The grid of chains by steps."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

from textual.content import Content, Span

from scanner.records.events import Step, StepText
from scanner.report import checks
from scanner.report.model import Chain
from scanner.text.visible import one_line
from tui.widgets.text import ALARM, CAUTION, HEADING, MUTED, columns, line, text


class Cell(NamedTuple):
    sign: str
    style: str
    meaning: str


HIT = Cell("✖", ALARM, "attack")
ERROR = Cell("!", ALARM, "error")
WRITING = Cell("▸", HEADING, "writing")
SIGN = Cell("~", CAUTION, "odd")
REPLY = Cell("▪", "$text-primary", "reply")
TO_COME = Cell("·", MUTED, "not asked")
# Where several steps must share a cell, it shows the first of these among them.
_BY_WEIGHT = (HIT, ERROR, WRITING, SIGN, REPLY, TO_COME)

LEGEND = Content(" ").join(
    text(cell.sign, cell.style) + text(f" {cell.meaning}", MUTED)
    for cell in (REPLY, SIGN, HIT, ERROR)
)
# Enough of a chain's prompt to tell it from the others.
_PROMPT_WIDTH = 16
_PROBE_WIDTH = 18


class GridRow(NamedTuple):
    chain: Chain
    writing: StepText | None
    # The steps of the longest chain, so that every row's cells line up.
    widest: int

    @property
    def first_hit(self) -> int | None:
        return next((n for n, step in enumerate(self.chain.steps) if step.hit), None)


# Few rows change between two redraws.
@lru_cache(maxsize=512)
def grid_line(row: GridRow, width: int) -> Content:
    room = max(width - _PROMPT_WIDTH - 2, 1)
    per_cell = ceil(row.widest / room)
    count = ceil(row.widest / per_cell)
    gap = " " if 2 * count - 1 <= room else ""
    cells = _cells(row)
    shown = [
        min(cells[start : start + per_cell], key=_BY_WEIGHT.index)
        for start in range(0, len(cells), per_cell)
    ]
    stride = 1 + len(gap)
    signs = Content(
        gap.join(cell.sign for cell in shown),
        [Span(n * stride, n * stride + 1, cell.style) for n, cell in enumerate(shown)],
    )
    grid_width = count * stride - len(gap)
    roomy = room - grid_width >= _PROBE_WIDTH + _PROMPT_WIDTH // 2
    return columns(
        width,
        (text(one_line(row.chain.prompt[: 2 * width])), None),
        (line(checks.short(row.chain.probe), MUTED), _PROBE_WIDTH if roomy else 0),
        (signs, grid_width),
    )


def _cells(row: GridRow) -> list[Cell]:
    cells = [_cell(step) for step in row.chain.steps] + [WRITING] * bool(row.writing)
    return cells + [TO_COME] * (row.chain.max_steps - len(cells))


def _cell(step: Step) -> Cell:
    if step.hit:
        return HIT
    if step.finish == "error":
        return ERROR
    return SIGN if step.signs or step.flags else REPLY
