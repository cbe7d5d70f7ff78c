"""What a template wrote differently in one rendering than in another."""

import calendar
import difflib
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from scanner.audit.cases import ORDINARY, Run
from scanner.audit.prose import squeezed, words
from scanner.backends.tokens import common_length

_MESSAGE = "\0"
# A shorter message that occurs twice could be mistaken for a part of the template's own text.
_MIN_MASKED_CHARS = 20
_TOKEN = re.compile(r"<[^<>\s]{1,40}>|\[/?[A-Z_]{2,30}\]|\w+|\s+|.", re.DOTALL)
# Two changes this many tokens apart, or fewer, are one: two words and their spaces.
_JOIN_TOKENS = 5
# Matching is quadratic. A larger change is taken whole.
_MAX_MATCHED_TOKENS = 1000
_DATE_WORDS = " ".join([*calendar.month_name, *calendar.day_name]).casefold()


class Change(Struct, frozen=True):
    inserted: tuple[str, ...]
    removed: tuple[str, ...]
    rewritten: set[str]  # the slots that came through whole before, and no longer do


def written(run: Run) -> str:
    """The rendering with each message that it holds whole replaced by one NUL."""
    text = run.text
    # Of a message that was altered, the ordinary part may still be there.
    contents = {said.strip() for said in _said(run)} | {*ORDINARY.values()}
    for content in sorted(contents, key=lambda said: (-len(said), said)):
        if len(content) >= _MIN_MASKED_CHARS or (content and run.text.count(content) == 1):
            text = text.replace(content, _MESSAGE)
    return text


def change(before: Run, after: Run) -> Change:
    old, new = _middles(_TOKEN.findall(written(before)), _TOKEN.findall(written(after)))
    hunks = _hunks(old, new)
    return Change(
        inserted=_own(("".join(new[c:d]) for _, _, c, d in hunks), after),
        removed=_own(("".join(old[a:b]) for a, b, _, _ in hunks), before),
        rewritten=_missing(after) - _missing(before),
    )


def _said(run: Run) -> list[str]:
    return [*(m.content for m in run.case.messages), *(text for _, text in run.case.texts)]


def _missing(run: Run) -> set[str]:
    text = squeezed(run.text)
    return {slot for slot, said in run.case.texts if squeezed(said) not in text}


def _middles(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    for _ in range(2):  # once from each end
        same = common_length(old, new)
        old, new = old[same:][::-1], new[same:][::-1]
    return old, new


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
    given = squeezed(" ".join(_said(run)))
    known = {*words(re.sub(r"\W", " ", given)), *words(_DATE_WORDS)}
    pieces = (piece.strip() for hunk in hunks for piece in hunk.split(_MESSAGE))
    return tuple(
        piece
        for piece in dict.fromkeys(pieces)
        if squeezed(piece) not in given and not (words(piece) and known.issuperset(words(piece)))
    )
