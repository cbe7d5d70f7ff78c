"""Paragraphs, quotations and columns, and how they break into lines."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from textual.content import Content, Span

from scanner.records.conversation import Conversation
from scanner.report.turns import PROMPT, Given, beyond_prompt, given
from tui.widgets.text import HEADING, MUTED, fit, line, text

_GAP = Content("   ")
# Every line of quoted text starts with this bar, so a model cannot write a line that looks ours.
_BAR = text("│ ", MUTED)


class Block(NamedTuple):
    """A paragraph that hangs from its label."""

    text: Content
    label: Content = Content()
    quoted: bool = False


class Pair(NamedTuple):
    """Two columns, or one after the other in fewer than `min_width` cells."""

    left: Sequence["Block | Pair"]
    right: Sequence["Block | Pair"]
    min_width: int = 60


Part = Block | Pair
BLANK = Block(Content())


def heading(title: str) -> list[Part]:
    return [BLANK, Block(line(title, HEADING))]


def paragraph(string: str, style: str = "") -> Block:
    return Block(line(string, style))


def fact(name: str, value: str, indent: int = 14) -> Block:
    return Block(line(value), fit(line(name, MUTED), indent))


def quote(content: Content, label: str = "") -> Block:
    shown = content if content.plain.strip() else text("(empty)", f"italic {MUTED}")
    return Block(shown, text(label, MUTED), quoted=True)


def whole_conversation(conversation: Conversation | None, indent: int) -> list[Part]:
    """Each piece under its name. Nothing, where the model was given no more than a prompt."""
    return _pieces(beyond_prompt(conversation), indent)


def exchange(prompt: str, reply: Content, conversation: Conversation | None = None) -> list[Part]:
    return answered(given(prompt, conversation), reply)


def answered(asked: Sequence[Given], reply: Content) -> list[Part]:
    lone = [piece.name for piece in asked] == [PROMPT]
    parts = [quote(text(asked[0].text, MUTED), "in  ")] if lone else _pieces(asked, 4)
    return [*parts, quote(reply, "out ")]


def _pieces(asked: Sequence[Given], indent: int) -> list[Part]:
    margin = " " * indent
    parts: list[Part] = []
    for name, said in asked:
        label = text(margin if parts else "in".ljust(indent), MUTED)
        parts += [Block(text(name, f"italic {MUTED}"), label), quote(text(said, MUTED), margin)]
    return parts


def lay_out(parts: Iterable[Part], width: int) -> Iterator[Content]:
    for part in parts:
        if isinstance(part, Block):
            yield from _block_lines(part, width)
        elif width < part.min_width:
            yield from lay_out([*part.left, *part.right], width)
        else:
            half = (width - _GAP.cell_length) // 2
            sides = lay_out(part.left, half), lay_out(part.right, half)
            for left, right in zip_longest(*sides, fillvalue=Content()):
                yield fit(left, half) + _GAP + right


def as_text(parts: Iterable[Part]) -> str:
    """The same words for the clipboard, with no line broken to fit."""
    return "\n".join(_unbroken(parts)).strip()


def _unbroken(parts: Iterable[Part]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, Pair):
            yield from _unbroken([*part.left, *part.right])
        else:
            lines = [Content(each) for each in part.text.plain.split("\n")]
            yield from (each.plain for each in _hang(part, lines))


def _block_lines(block: Block, width: int) -> Iterator[Content]:
    room = width - block.label.cell_length - block.quoted * _BAR.cell_length
    return _hang(block, _wrapped(block.text.plain, tuple(block.text.spans), max(room, 2)))


def _hang(block: Block, lines: Iterable[Content]) -> Iterator[Content]:
    bar = _BAR if block.quoted else Content()
    first, rest = block.label + bar, Content(" " * block.label.cell_length) + bar
    for number, each in enumerate(lines):
        yield (rest if number else first) + each


# While a reply streams, the paragraphs above it are laid out again at every redraw.
@lru_cache(maxsize=2048)
def _wrapped(plain: str, spans: tuple[Span, ...], width: int) -> list[Content]:
    return Content(plain, list(spans)).wrap(width) or [Content()]
