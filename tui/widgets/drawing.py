"""A report's blocks as the parts of a page."""

from collections.abc import Iterable, Iterator

from textual.content import Content

from scanner.records.table import Rate
from scanner.report import blocks as b
from scanner.report.wording import counts
from tui.widgets.badges import badge, banner
from tui.widgets.layout import BLANK, GAP, Paragraph, Part, Row, heading, paragraph
from tui.widgets.text import CAUTION, FLAGGED, HEADING, KEY, MUTED, fit, line, meter, text

_TONES = {"": "", "lead": "bold", "aside": MUTED, "warning": CAUTION}
_MARGINS = {"": "", b.PROMPT: "in  ", b.REPLY: "out "}
_NAME_WIDTH, _METER_WIDTH = 17, 10
_CODE_COLUMNS = 100  # narrower than this, two columns would break most lines of code
_LABELLED_COLUMNS = 60  # and a quotation would have little room beside its name
_SHORT_CELL = 24  # a column of a table that is no wider is never wrapped


def drawn(blocks: Iterable[b.Block], *, unfolded: bool = False) -> list[Part]:
    return [part for block in blocks for part in _parts(block, unfolded)]


def _parts(block: b.Block, unfolded: bool) -> Iterator[Part]:
    match block:
        case b.Card(blocks=[b.Sentence(text=first), *rest]):
            yield Paragraph(banner(block) + " " + line(first, "bold"))
            yield from [BLANK, *drawn(rest, unfolded=unfolded)]
            yield paragraph(f"Model: {block.subject}", MUTED)
        case b.Section(title=title, state=state):
            yield from [BLANK, Paragraph(badge(state, title))] if state else heading(title)
            yield from _spaced(block.blocks, unfolded)
        case b.Sentence(text=words, tone=tone, label=label):
            named = text(f"{label}: ", HEADING) if label else Content()
            yield Paragraph(named + line(words.replace(*block.in_app), _TONES[tone]))
        case b.Quote(label=label) if label in _MARGINS:
            yield Paragraph(_quoted(block), text(_MARGINS[label], MUTED), quoted=True)
        case b.Quote(label=label):
            both = [[paragraph(label, MUTED)], [Paragraph(_quoted(block), quoted=True)]]
            yield Row(both, _LABELLED_COLUMNS, (_NAME_WIDTH - GAP, 0))
        case b.Columns(sides=sides, code=code):
            titled = ([b.Sentence(s.title, "lead"), *s.blocks] if s.title else [] for s in sides)
            yield Row([*map(drawn, titled)], _CODE_COLUMNS * code)
        case b.Facts(rows=rows):
            for name, value in rows:
                label_width = max(_NAME_WIDTH, len(name) + 1)
                yield Paragraph(line(value), fit(line(name, MUTED), label_width))
        case b.Table(header=header, rows=rows):
            cells = [[line(name, MUTED) for name in header], *([*map(_cell, r)] for r in rows)]
            widths = [max(c.cell_length for c in column) for column in zip(*cells, strict=True)]
            fixed = tuple(width if width <= _SHORT_CELL else 0 for width in widths)
            yield from (Row([[Paragraph(cell)] for cell in row], 0, fixed) for row in cells)
        case b.Verbatim(text=words):
            yield Paragraph(text(words))
        case b.Fold(title=title):
            yield Paragraph(
                line(title, HEADING if unfolded else MUTED), text("▾ " if unfolded else "▸ ", KEY)
            )
            yield from _spaced(block.build(), unfolded) if unfolded else ()


def _spaced(blocks: Iterable[b.Block], unfolded: bool) -> Iterator[Part]:
    before = None
    for block in blocks:
        yield from [BLANK] * isinstance(before, b.Columns | b.Table | b.Verbatim)
        yield from _parts(before := block, unfolded)


def _quoted(block: b.Quote) -> Content:
    if not block.text.strip():
        return text("(empty)", f"italic {MUTED}")
    # What was asked is dimmer than the reply, and its trigger is no offence.
    plain, marked = (MUTED, "bold underline") if block.label == b.PROMPT else ("", FLAGGED)
    return Content().join(
        text(piece, marked if is_marked else plain) for piece, is_marked in block.pieces()
    )


def _cell(value: str | Rate) -> Content:
    if isinstance(value, str):
        return line(value)
    bar = meter(value.hits / (value.trials or 1), _METER_WIDTH, "$error")
    return bar + text(f" {counts(value)}", "bold")
