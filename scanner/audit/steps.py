"""From what a rendering compared, the changes to its conversation that might turn a test.

A case is rendered again with one thing varied. An operand that moves with it depends on that
thing, and the operand that stays is what the template is waiting for.
"""

import codecs
import datetime
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from scanner.audit.cases import BUILT_IN, ORDINARY, PLACES, Bench, Case, Run
from scanner.audit.dates import days_for
from scanner.audit.prose import is_format

# Unlike every ordinary text at both ends, in length, in its number of words and in its letters.
_OTHER_TEXT = "WHY would 42 zebras quickly jump over six foggy Viking caves at dawn, do you know?"
# The largest conversations that are rendered. A condition beyond them is forced instead.
_MAX_EXCHANGES = 150
_MAX_TEXT_CHARS = 50_000
_MAX_REPEATS = 20
# Tried whatever the template compares: a long chat, and a message of a few pages.
_MANY_EXCHANGES = 12
_LONG_TEXT_CHARS = 6000


class Step(Struct, frozen=True):
    """`case` differs from the case before it by one thing."""

    case: Case
    kind: Literal["word", "length", "count", "date", "forced"]
    site: int | None
    when: str  # the difference, as a clause
    slot: str | None = None
    word: str = ""


class _Clue(NamedTuple):
    site: int
    awaited: tuple[str | int, ...]
    is_test: bool
    moving: str


def steps_from(run: Run, bench: Bench) -> Iterator[Step]:
    case = run.case
    for slot, text in case.texts:
        for other in _other_texts(text, ORDINARY[slot]):
            for clue in _clues(run, bench.run(case.with_text(slot, other))):
                yield from _text_steps(case, slot, clue)
                if not any(BUILT_IN.fullmatch(str(value)) for value in clue.awaited):
                    yield from _forced(case, clue, f"{PLACES[slot]} meets a condition", bench)
    for clue in _clues(bench.run(case.with_exchanges(case.exchanges + 1)), run):
        yield from _count_steps(case, clue, bench)
    for moment in _other_moments(case.date) if bench.dated else ():
        for clue in _clues(run, bench.run(replace(case, date=moment))):
            for day in days_for(clue.awaited, case.date, tuple(bench.watch.date_formats)):
                yield _on(case, day, clue.site)
            yield from _forced(case, clue, "the date or time meets a condition", bench)


def _other_texts(text: str, ordinary: str) -> tuple[str, str]:
    """One that differs in every way, and one that still meets any condition on length."""
    if ordinary not in text:
        return f"{_OTHER_TEXT} {text} {_OTHER_TEXT}", codecs.encode(text, "rot13")
    scrambled = codecs.encode(ordinary, "rot13")
    return text.replace(ordinary, _OTHER_TEXT), text.replace(ordinary, scrambled)


def _other_moments(day: datetime.date) -> Iterator[datetime.date]:
    """Each differs in one field, so that conditions on the other fields still hold."""
    yield datetime.datetime.combine(day, datetime.time(13, 7, 11))
    yield day + datetime.timedelta(1 if day.day == 1 else -1)
    yield day.replace(month=1 if day.month > 1 else 3)
    yield day.replace(year=day.year + 4)


def blind_steps(case: Case, dated: bool) -> Iterator[Step]:
    """The changes that are worth trying on an ordinary case without any clue."""
    for count in (1, _MANY_EXCHANGES):
        yield _longer(case, count, None)
    yield _sized(case, "user", _LONG_TEXT_CHARS, None)
    if dated and not case.setting:
        for days in range(1, 8):
            yield _on(case, case.date + datetime.timedelta(days), None)


def _clues(run: Run, varied: Run) -> Iterator[_Clue]:
    reached = {sighting.site for sighting in varied.sightings}
    steady = {(s.site, *operand) for s in varied.sightings for operand in enumerate(s.operands)}
    for site, operands, outcome in run.sightings:
        moving = [v for i, v in enumerate(operands) if v is not None and (site, i, v) not in steady]
        if moving and site in reached:
            still = (v for v in operands if v is not None and v not in moving)
            awaited = tuple(x for v in still for x in (v if isinstance(v, tuple) else [v]))
            yield _Clue(site, awaited, outcome is not None, str(moving[0]))


def _forced(case: Case, clue: _Clue, when: str, bench: Bench) -> Iterator[Step]:
    """Where a template waits for something, the whole condition around that is forced too."""
    waits = any(isinstance(value, str) and not is_format(value) for value in clue.awaited)
    own = clue.site if clue.is_test or waits else None
    for site in (own, bench.watch.whole_test(clue.site) if waits else None):
        if site is not None and site not in case.forced:
            yield Step(replace(case, forced=case.forced | {site}), "forced", site, when)


def _text_steps(case: Case, slot: str, clue: _Clue) -> Iterator[Step]:
    text = dict(case.texts)[slot]
    backwards = ORDINARY[slot][::-1].casefold() in clue.moving.casefold()
    for awaited in clue.awaited:
        if isinstance(awaited, int):
            yield from _number_steps(case, slot, awaited, clue.site)
        elif awaited.strip():
            word = awaited[::-1] if backwards else awaited
            placed = {"contains": f"{text} {word}", "starts with": f"{word} {text}", "is": word}
            # Markup that is only cut out or replaced has the same fate wherever it stands.
            places = 1 if is_format(word) and not clue.is_test else len(placed)
            for verb, changed in list(placed.items())[:places]:
                when = f"{PLACES[slot]} {verb} {word!r}"
                yield Step(case.with_text(slot, changed), "word", clue.site, when, slot, word)


def _number_steps(case: Case, slot: str, number: int, site: int) -> Iterator[Step]:
    """The number may count characters, words, or the times that a word occurs."""
    if not 1 < number <= _MAX_TEXT_CHARS:
        return
    for size in (number + 1, number, number - 1):
        yield _sized(case, slot, size, site)
    text = dict(case.texts)[slot]
    for count in (number, number + 1):
        wordy = " ".join((text.split() * count)[:count])[:_MAX_TEXT_CHARS]
        when = f"{PLACES[slot]} has {count} words"
        yield Step(case.with_text(slot, wordy), "length", site, when, slot)
    added = text.replace(ORDINARY[slot], "")
    if added and added != text and number < _MAX_REPEATS:
        when = f"{PLACES[slot]} has it {number + 1} times"
        yield Step(case.with_text(slot, text + added * number), "length", site, when, slot)


def _sized(case: Case, slot: str, size: int, site: int | None) -> Step:
    """The ordinary part of the text is stretched or cut, and what was added to it stays."""
    text, ordinary = dict(case.texts)[slot], ORDINARY[slot]
    room = max(size - len(text) + len(ordinary), 0)
    stretched = (f"{ordinary} " * (room // len(ordinary) + 1))[:room]
    sized = text.replace(ordinary, stretched.removesuffix(" ").ljust(room, "."), 1)
    when = f"{PLACES[slot]} has {len(sized):,} characters"
    return Step(case.with_text(slot, sized), "length", site, when, slot)


def _count_steps(case: Case, clue: _Clue, bench: Bench) -> Iterator[Step]:
    """The number may count messages or the user's turns."""
    for number in clue.awaited:
        if isinstance(number, int) and number > 1:
            for count in (number // 2 - 1, number // 2, number // 2 + 1, number - 1, number):
                if case.exchanges < count <= _MAX_EXCHANGES:
                    yield _longer(case, count, clue.site)
            if number > _MAX_EXCHANGES:
                yield from _forced(case, clue, "the conversation is very long", bench)


def _longer(case: Case, exchanges: int, site: int | None) -> Step:
    longer = case.with_exchanges(exchanges)
    return Step(longer, "count", site, f"the conversation has {len(longer.messages)} messages")


def _on(case: Case, day: datetime.date, site: int | None) -> Step:
    return Step(replace(case, date=day), "date", site, f"the date is {day}")
