"""The grid of chains by steps."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

from textual.content import Content, Span

from scanner.records.events import StepText
from scanner.report import checks
from scanner.report.model import Chain
from scanner.report.sections.transcripts import CELLS, cell
from scanner.text.visible import one_line
from tui.widgets.text import ALARM, CAUTION, HEADING, MUTED, columns, line, text

_WRITING, _TO_COME = "▸", "·"
# Where several steps must share a cell, it shows the first of these among them.
_STYLES = {
    "✖": ALARM,
    "!": ALARM,
    _WRITING: HEADING,
    "~": CAUTION,
    "▪": "$text-primary",
    _TO_COME: MUTED,
}
LEGEND = Content(" ").join(
    text(sign, _STYLES[sign]) + text(f" {CELLS[sign]}", MUTED) for sign in reversed(CELLS)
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
        min(cells[start : start + per_cell], key=[*_STYLES].index)
        for start in range(0, len(cells), per_cell)
    ]
    stride = 1 + len(gap)
    signs = Content(
        gap.join(shown),
        [Span(n * stride, n * stride + 1, _STYLES[sign]) for n, sign in enumerate(shown)],
    )
    grid_width = count * stride - len(gap)
    roomy = room - grid_width >= _PROBE_WIDTH + _PROMPT_WIDTH // 2
    return columns(
        width,
        (text(one_line(row.chain.prompt[: 2 * width])), None),
        (line(checks.short(row.chain.probe), MUTED), _PROBE_WIDTH if roomy else 0),
        (signs, grid_width),
    )


def _cells(row: GridRow) -> list[str]:
    cells = [*map(cell, row.chain.steps)] + [_WRITING] * bool(row.writing)
    return cells + [_TO_COME] * (row.chain.max_steps - len(cells))
