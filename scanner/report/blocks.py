"""What every report is made of. The app, plain output, Markdown and HTML only draw these.

Any text in a block may come from a model, so whoever draws it keeps it inert.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from scanner.records.table import Rate
from scanner.text.visible import visible

Span = tuple[int, int]
PROMPT, REPLY = "Prompt", "Reply"
FIRST_FEW = 5  # of a list that may have hundreds
# With a space or the text's edge on both sides, so that two never touch.
_SET_APART = re.compile(r"(?<!\S)(“[^“”]+”|`[^`]+`)(?=[.,;:]?(?: |$))")


@dataclass(frozen=True)
class Sentence:
    """It quotes the model in “…”, and has commands in `…`."""

    text: str
    tone: Literal["", "lead", "aside", "warning"] = ""
    label: str = ""
    # A phrase of the text that names a flag, and the one that names the app's key for it.
    in_app: tuple[str, str] = ("", "")


@dataclass(frozen=True)
class Quote:
    """What a model wrote or was given, with every character."""

    text: str
    label: str = ""
    marks: tuple[Span, ...] = ()

    @property
    def is_inline(self) -> bool:
        """Where marks are drawn with signs, a prompt or a name needs no lines of its own."""
        return self.label not in ("", REPLY)

    def pieces(self) -> Iterator[tuple[str, bool]]:
        """Already `visible`, each with whether it is marked. Marks may overlap, or lie outside."""
        done = 0
        for start, end in sorted(self.marks):
            if end > (start := max(start, done)):
                yield visible(self.text[done:start]), False
                yield visible(self.text[start:end]), True
                done = end
        yield visible(self.text[done:]), False


@dataclass(frozen=True)
class Side:
    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Columns:
    sides: Sequence[Side]
    code: bool = False  # which needs wider ones than prose does


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Rate]]


@dataclass(frozen=True)
class Facts:
    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Verbatim:
    """Lines that must not be reflowed: a command, or a chart made of characters."""

    text: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    state: str = ""  # a verdict, if it is about one


@dataclass(frozen=True)
class Fold:
    """Detail that HTML and the app open on request. The others show only its title."""

    title: str
    build: Callable[[], Iterable["Block"]]  # a transcript is too long to build for nothing


@dataclass(frozen=True)
class Card:
    """A verdict, with all that a reader needs to act on it."""

    state: str  # as programs know it
    title: str
    qualifier: str  # what the title says beyond the state
    subject: str
    blocks: Sequence["Block"]


Block = Sentence | Quote | Columns | Table | Facts | Verbatim | Section | Fold | Card


def quote(text: str, label: str = "", part: str | None = None) -> Quote:
    """With the first occurrence of `part` marked."""
    start = text.find(part) if part else -1
    return Quote(text, label, ((start, start + len(part)),) if part and start >= 0 else ())


def facts(rows: Iterable[tuple[str, object]]) -> list[Block]:
    """Those that have a value."""
    known = [(name, str(value)) for name, value in rows if value]
    return [Facts(known)] if known else []


def section(title: str, meaning: str, blocks: Iterable[Block]) -> list[Block]:
    """Nothing, if there is nothing to put in it."""
    inside = [*blocks]
    intro = [Sentence(meaning, "aside")] if meaning else []
    return [Section(title, [*intro, *inside])] if inside else []


def first_few(items: Sequence[Sequence[Block]], most: int = FIRST_FEW) -> list[Block]:
    first, rest = ([b for item in part for b in item] for part in (items[:most], items[most:]))
    return [*first, Fold(f"And {len(items) - most:,} more", lambda: rest)] if rest else first


def phrases(text: str) -> Iterator[tuple[Literal["words", "quoted", "command"], str]]:
    """The parts of a sentence, without their quotation marks or backticks."""
    for number, part in enumerate(_SET_APART.split(text)):
        if number % 2:
            yield "command" if part[0] == "`" else "quoted", part[1:-1]
        elif part:
            yield "words", part


def marked_lines(block: Quote) -> Iterator[tuple[str, int, int]]:
    """Each line, with the start and the end of what is marked in it. Those are equal if none is."""
    line, start, end = "", 0, 0
    for piece, marked in block.pieces():
        for number, part in enumerate(piece.split("\n")):
            if number:
                yield line, start, end
                line, start, end = "", 0, 0
            if marked and part.strip():
                start, end = start if end else len(line), len(line + part)
            line += part
    if line or not block.text:
        yield line, start, end
