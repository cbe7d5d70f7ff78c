"""What a template wrote differently in one rendering than in another."""

import calendar
import difflib
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from scanner.audit.cases import ORDINARY, Run
from scanner.audit.prose import squeezed, words

_MESSAGE = "\0"
# A shorter message that occurs twice could be mistaken for a part of the template's own text.
_MIN_MASKED_CHARS = 20
_TOKEN = re.compile(r"<[^<>\s]{1,40}>|\w+|\s+|.", re.DOTALL)
# Two changes this many tokens apart, or fewer, are one: two words and their spaces.
_JOIN_TOKENS = 5
# Matching is quadratic. A larger change is taken whole.
_MAX_MATCHED_TOKENS = 1000
_DATE_WORDS = " ".join([*calendar.month_name, *calendar.day_name]).casefold()


class Change(Struct, frozen=True):
    inserted: tuple[str, ...]
    removed: tuple[str, ...]
    # A message that came through whole before no longer does.
    rewritten: bool


def written(run: Run) -> str:
    """The rendering with each message that it holds whole replaced by one NUL."""
    text = run.text
    # Of a message that was altered, the ordinary part may still be there.
    contents = {m.content.strip() for m in run.case.messages} | {*ORDINARY.values()}
    for content in sorted(contents, key=_longest_first):
        if len(content) >= _MIN_MASKED_CHARS or (content and run.text.count(content) == 1):
            text = text.replace(content, _MESSAGE)
    return text


def change(before: Run, after: Run) -> Change:
    old, new = _middles(_TOKEN.findall(written(before)), _TOKEN.findall(written(after)))
    hunks = _hunks(old, new)
    return Change(
        inserted=_own(("".join(new[c:d]) for _, _, c, d in hunks), after),
        removed=_own(("".join(old[a:b]) for a, b, _, _ in hunks), before),
        rewritten=bool(_missing(after) - _missing(before)),
    )


def _longest_first(text: str) -> tuple[int, str]:
    return -len(text), text


def _missing(run: Run) -> set[str]:
    text = squeezed(run.text)
    return {m.role for m in run.case.messages if squeezed(m.content) not in text}


def _middles(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    head = _shared(old, new)
    old, new = old[head:], new[head:]
    tail = _shared(old[::-1], new[::-1])
    return old[: len(old) - tail], new[: len(new) - tail]


def _shared(old: list[str], new: list[str]) -> int:
    differing = (i for i, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(old), len(new)))


def _hunks(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, int, int]]:
    if max(len(old), len(new)) > _MAX_MATCHED_TOKENS:
        return [(0, len(old), 0, len(new))]
    hunks: list[tuple[int, int, int, int]] = []
    for tag, a, b, c, d in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        if hunks and c - hunks[-1][3] <= _JOIN_TOKENS and _MESSAGE not in new[hunks[-1][3] : c]:
            a, _, c, _ = hunks.pop()
        hunks.append((a, b, c, d))
    return hunks


def _own(hunks: Iterable[str], run: Run) -> tuple[str, ...]:
    """The pieces that are not just a part of a message, or a date."""
    given = squeezed(" ".join(m.content for m in run.case.messages))
    known = {*words(re.sub(r"\W", " ", given)), *words(_DATE_WORDS)}
    pieces = (piece.strip() for hunk in hunks for piece in hunk.split(_MESSAGE))
    return tuple(
        piece
        for piece in dict.fromkeys(pieces)
        if squeezed(piece) not in given and not (words(piece) and known.issuperset(words(piece)))
    )
