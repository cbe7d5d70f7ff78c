"""Blocks as Markdown, to paste into a model's discussion page. No link or mention in it is live."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from scanner.records.table import Rate
from scanner.report import blocks as b
from scanner.report.signs import with_signs
from scanner.report.wording import counts
from scanner.text.visible import one_line, visible

# A word that no Markdown dialect takes for a link, a mention, an emoji or markup.
_PLAIN_WORD = re.compile(
    r"""\(?"?(?:[A-Za-z0-9]+(?:[-'][A-Za-z0-9]+)*|[0-9.,]+%?|[;:])[.,;:?!")]*"""
)
_LIKE_A_LIST = re.compile(r"^(\d+)([.)])")


def to_markdown(title: str, blocks: Sequence[b.Block]) -> str:
    return "\n\n".join([f"## {_prose(title)}", *_drawn(blocks, 3)]) + "\n"


def _drawn(blocks: Iterable[b.Block], depth: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case b.Card(title=title, subject=subject, blocks=inside):
                yield f"**Model:** {_code(subject)}"
                yield f"**Verdict: {title}**"
                yield from _drawn(inside, depth)
            case b.Section(title=title, blocks=inside):
                yield f"{'#' * depth} {_prose(title)}"
                yield from _drawn(inside, depth + 1)
            case b.Sentence(text=text, label=label):
                said = _prose(text)
                yield f"**{_prose(label)}:** {said}" if label else _LIKE_A_LIST.sub(r"\1\\\2", said)
            case b.Quote(text=text, label=label) if block.is_inline:
                yield f"{label}: {_code(text)}"
            case b.Quote(label=label):
                yield from [f"{label}:"] * (label not in ("", b.REPLY))
                yield _fenced("\n".join(bar + line for bar, line, _ in with_signs(block)))
            case b.Columns(sides=sides):
                for side in sides:
                    yield from [f"**{_prose(side.title)}:**"] * bool(side.title)
                    yield from _drawn(side.blocks, depth)
            case b.Facts(rows=rows):
                yield "\n".join(f"- {_prose(name)}: {_prose(value)}" for name, value in rows)
            case b.Table(header=header, rows=rows):
                head, *body = (" | ".join(map(_cell, row)) for row in (header, *rows))
                rule = " | ".join(["---"] * len(header))
                yield "\n".join(f"| {line} |" for line in (head, rule, *body))
            case b.Verbatim(text=text):
                yield _fenced(visible(text))
            case b.Fold(title=title):
                yield f"{_prose(title)} (not shown here)."


def _cell(value: str | Rate) -> str:
    """A bar would end the cell even inside a code span, and sites differ on how it is escaped."""
    return _prose(value.replace("|", "<U+007C>") if isinstance(value, str) else counts(value))


def _prose(text: str) -> str:
    """Untrusted text for the middle of a line: plain words as they are, all else as code."""
    parts = b.phrases(one_line(text))
    return "".join(_words(part) if kind == "words" else _code(part) for kind, part in parts)


def _words(line: str) -> str:
    runs = groupby(line.split(" "), lambda word: not word or bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(run) if plain else _code(" ".join(run)) for plain, run in runs)


def _code(text: str) -> str:
    """A code span. Escapes would not do: sites link addresses and mentions after removing them."""
    line = one_line(text) or " "
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def _fenced(text: str) -> str:
    fence = _ticks(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def _ticks(text: str, least: int) -> str:
    """More backticks than any run of them in `text`."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
