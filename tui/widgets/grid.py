"""The grid of chains by steps, and the transcript of one chain."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

from textual.content import Content, Span

from scanner.records.events import Step, StepText
from scanner.report.model import Chain
from scanner.text.visible import one_line
from tui.widgets.blocks import BLANK, Block, Part, exchange
from tui.widgets.text import ALARM, CAUTION, HEADING, MUTED, columns, flagged, line, text


class Cell(NamedTuple):
    sign: str
    style: str
    meaning: str


HIT = Cell("✖", ALARM, "hit")
ERROR = Cell("!", ALARM, "error")
WRITING = Cell("▸", HEADING, "writing")
SIGN = Cell("~", CAUTION, "sign")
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
_PROBE_WIDTH = 14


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
        (line(row.chain.probe, MUTED), _PROBE_WIDTH if roomy else 0),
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


def transcript(row: GridRow) -> list[list[Part]]:
    """The parts of each step."""
    steps = [_step(step) for step in row.chain.steps]
    if writing := row.writing:
        title = Block(text(f"Step {writing.number}  ", "bold") + text("▸ writing", HEADING))
        steps.append([title, *exchange(writing.prompt, text(writing.reply + "▌"))])
    return steps or [exchange(row.chain.prompt, text("…", MUTED))]


@lru_cache(maxsize=512)
def _step(step: Step) -> list[Part]:
    remarks = [text(f"Step {step.number}", "bold")]
    if step.hit:
        remarks.append(line(f"{HIT.sign} hit: {step.hit}", HIT.style))
    elif step.word_match:
        remarks.append(line(f'only the word "{step.word_match}", which is no hit', MUTED))
    flags = (flag.label for flag in step.flags if flag.label != step.hit)
    if signs := dict.fromkeys([*flags, *step.signs]):
        remarks.append(line(f"{SIGN.sign} {', '.join(signs)}", "$text-warning"))
    if step.finish == "error":
        remarks.append(line(f"{ERROR.sign} error: {step.error}", ERROR.style))
    reply = flagged(step.reply, ((flag.start, flag.end) for flag in step.flags))
    said = exchange(step.prompt, reply, step.conversation)
    return [Block(Content("  ").join(remarks)), *said, BLANK]
