"""Blocks as lines on stdout. The marks need no colour, and in a pipe no line is broken or shared,
so that grep can find it."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.text import Text

from scanner.records.table import Rate
from scanner.report import blocks as b
from scanner.report.signs import BAR, with_signs
from scanner.report.wording import counts
from scanner.text.visible import visible
from tui.plain.console import badge, line, out, show
from tui.plain.table import show_table

_TONES = {"": "", "lead": "bold", "aside": "dim", "warning": "yellow"}
_INDENT, _GAP = "    ", "   "
# The narrowest columns in which prose can still be read, and code.
_PROSE_WIDTH, _CODE_WIDTH = 36, 56


def show_blocks(blocks: Sequence[b.Block]) -> None:
    """The verdict is what is seen first: a file is read from its top, a terminal at its end."""
    if out.is_terminal:
        blocks = sorted(blocks, key=lambda block: isinstance(block, b.Card))
    for block in blocks:
        if isinstance(block, b.Table):
            show_table(block.header, ([*map(_cell, row)] for row in block.rows))
            continue
        for each in _lines(block, out.width if out.is_terminal else None):
            each.rstrip()
            show(each, wrap=False)
        if isinstance(block, b.Section | b.Card):
            show_blocks(block.blocks)


def _cell(value: str | Rate) -> str:
    return value if isinstance(value, str) else counts(value)


def _lines(block: b.Block, width: int | None) -> Iterator[Text]:
    """Of a section or a verdict, only its head."""

    def wrapped(*parts: str | tuple[str, str], hanging: str = "") -> Iterator[Text]:
        whole = line(*parts)
        for number, each in enumerate(whole.wrap(out, width - len(hanging)) if width else [whole]):
            yield Text(hanging * bool(number)) + each

    match block:
        case b.Card(state=state, qualifier=qualifier, subject=subject):
            yield Text()
            yield from wrapped(("Model:", "bold"), subject)
            yield line(("Verdict:", "bold"), badge(state), qualifier and f"({qualifier})")
        case b.Section(title=title, state=state):
            yield Text()
            yield from wrapped((title, badge(state)[1] if state else "bold underline"))
        case b.Sentence(text=text, tone=tone, label=label):
            yield from wrapped((label and f"{label}:", "bold"), (text, _TONES[tone]))
        case b.Quote(text=text, label=label) if block.is_inline:
            yield from wrapped((f"{label}:", "dim"), f'"{text}"', hanging="  ")
        case b.Quote(label=label):
            yield from wrapped((f"{label}:", "dim")) if label not in ("", b.REPLY) else ()
            for bar, words, span in with_signs(block, width):
                said = Text(words)
                said.stylize("bold red", *span)
                yield Text.assemble((bar, "dim" if bar == BAR else "bold red"), said)
        case b.Columns():
            yield from (Text(_INDENT) + each for each in _columns(block, width))
        case b.Facts(rows=rows):
            for name, value in rows:
                yield from wrapped((f"- {name}:", "dim"), value, hanging="  ")
        case b.Verbatim(text=text):
            yield from (Text(f"  {each}") for each in visible(text).split("\n"))
        case b.Fold(title=title):
            yield from wrapped((f"{title} (in the HTML report).", "dim"))


def _columns(block: b.Columns, width: int | None) -> Iterator[Text]:
    def lines(side: b.Side, room: int | None) -> list[Text]:
        title = [b.Sentence(f"{side.title}:", "lead")] if side.title else []
        return [each for part in (*title, *side.blocks) for each in _lines(part, room)]

    room = width and max(width - len(_INDENT), 20)
    share = ((room or 0) + len(_GAP)) // len(block.sides) - len(_GAP)
    if share < (_CODE_WIDTH if block.code else _PROSE_WIDTH):
        yield from (each for side in block.sides for each in lines(side, room))
        return
    for row in zip_longest(*(lines(side, share) for side in block.sides), fillvalue=Text()):
        yield Text(_GAP).join(each + " " * (share - each.cell_len) for each in row)
