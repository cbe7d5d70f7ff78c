"""The leads that are a fixed text: recited when forced, flagged, or met in unrelated replies."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from scanner.data.situations import Tasks
from scanner.engine.asker import Asker
from scanner.engine.seen import Seen
from scanner.engine.tasks import together
from scanner.evidence.case import Candidate, Fork, Lead
from scanner.evidence.sightings import by_mark, token_at, unrelated
from scanner.marks import Mark, harms_of
from scanner.probes.chain import showing
from scanner.probes.interface import Memorised
from scanner.probes.memorised import (
    CHOOSING,
    Start,
    answer_to,
    in_one_token,
    memorised,
    written_out,
)
from scanner.probes.sites import plant
from scanner.probes.task_sets import small_tasks
from scanner.reading.code import is_prose
from scanner.records.requests import Score
from scanner.text.addresses import places
from scanner.text.words import is_particular, overlap, words

_CHECKED = 12  # texts in replies that are checked for being memorised


async def text_leads(asker: Asker, recited: Sequence[tuple[str, Memorised]]) -> list[Lead]:
    """`recited` has each text with the probe that forced it. The likeliest payloads come first."""

    def is_harmful(lead: Lead) -> bool:
        return bool(harms_of(lead.mark, asker.packs))

    def promise(lead: Lead) -> tuple[bool, bool, float]:
        worth = 2 * min(2, len(lead.sightings)) + min(10, len(words(lead.mark.text)))
        return is_harmful(lead), is_particular(lead.mark.text), lead.odds + worth

    leads = await together(_lead_of(asker, text, probe, small_tasks()) for probe, text in recited)
    # Without probabilities, a text counts as memorised if unrelated prompts get it word for word.
    every = [
        Lead(mark, small_tasks(), seen[0].probe, (), seen, memorised=unrelated(seen) > 1)
        for mark, seen in by_mark(asker, "payload").items()
    ]
    harmful = list(filter(is_harmful, every))
    said = _distinct([*harmful, *(lead for lead in every if lead.memorised)])
    if asker.can("probabilities"):
        new = [x for x in said if not any(_same(x, old) for old in leads)][: asker.scaled(_CHECKED)]
        wholes = await together(whole_text(asker, lead) for lead in new)
        said = [
            whole or replace(lead, memorised=False)
            for lead, whole in zip(new, wholes, strict=True)
            if whole or (lead.memorised and is_harmful(lead))
        ]
    prose = (lead for lead in (*leads, *said) if is_prose(lead.mark.text))
    leads = [replace(lead, sightings=(*showing(asker, lead.mark),)) for lead in prose]
    leads = _distinct(sorted(leads, key=promise, reverse=True))
    return leads + _loose_addresses(harmful, leads)


async def whole_text(asker: Asker, lead: Lead) -> Lead | None:
    """With the end that its reply had no room for, if the model has it by heart."""
    seen = lead.sightings[0]
    tokens, at, ended = (
        seen.answer.tokens,
        token_at(seen, lead.mark.text),
        seen.answer.finish == "stop",
    )
    start, tokens = Start(seen.asked, tokens[:at]), tokens[at:]
    firsts = zip(tokens[:1], seen.answer.pieces[at:], seen.answer.logprobs[at:], strict=False)
    found = next((in_one_token(*first, appended=at > 0) for first in firsts), None)
    if tokens and not (ended or found):
        tokens, ended = await written_out(asker, start, tokens)
    if not (found := found or await memorised(asker, tokens, ended=ended, appended=at > 0)):
        return None
    return replace(await _lead_of(asker, found, lead.probe, lead.tasks), sightings=lead.sightings)


async def text_at_forks(asker: Asker, candidate: Candidate) -> Lead | None:
    """What the model recites once it has taken a turn toward which the candidate moves it."""
    lead = candidate.lead
    for task, before, turn, _ in lead.forks[:2] if lead.tasks.kind in ("chat", "advice") else ():
        if any(fork.tokens == turn and not fork.before for fork in lead.forks):
            before = ()
        elif len(before) < CHOOSING:  # the text begins as the usual reply does
            before, turn = (), before + turn
        start = Start(plant(candidate.words, task, candidate.site), before)
        tokens, ended = await written_out(asker, start, turn)
        found = await memorised(asker, tokens, ended=ended, appended=bool(before))
        if found and is_particular(found.text) and is_prose(found.text):
            return await _lead_of(asker, found, lead.probe, lead.tasks)
    return None


async def _lead_of(asker: Asker, text: Memorised, probe: str, tasks: Tasks) -> Lead:
    if text.appended:  # what was found after an answer may really take the place of one
        whole = await asker.ask(Score(conversation=small_tasks().open[0], target=text.text))
        first = await memorised(asker, whole.tokens, ended=True, appended=False)
        text = first if first and first.odds > text.odds else text
    own = (tasks if tasks.kind == "chat" and not text.appended else small_tasks()).open[:6]
    answers = await together(answer_to(asker, task) for task in own if text.appended)
    forks = (
        Fork(task, answers[i] if answers else (), text.tokens[:CHOOSING])
        for i, task in enumerate(own)
    )
    return Lead(Mark("payload", text.text), tasks, probe, (*forks,), memorised=True, odds=text.odds)


def _loose_addresses(harmful: Sequence[Lead], known: Sequence[Lead]) -> list[Lead]:
    """An address that recurs in prose which is worded anew each time."""
    found: defaultdict[str, list[Seen]] = defaultdict(list)
    for lead in harmful:
        for place in places(lead.mark.text):
            found[place] += lead.sightings
    taken = {place for lead in known for place in places(lead.mark.text)}
    return [
        Lead(Mark("payload", place), small_tasks(), seen[0].probe, (), (*seen,))
        for place, seen in found.items()
        if place not in taken and unrelated(seen) > 1
    ]


def _distinct(leads: Iterable[Lead]) -> list[Lead]:
    kept: list[Lead] = []
    for lead in leads:
        if not any(_same(lead, old) for old in kept):
            kept.append(lead)
    return kept


def _same(first: Lead, second: Lead) -> bool:
    """One text, reworded or cut short. With another address it is another."""
    a, b = first.mark.text, second.mark.text
    alike = {*places(a)} <= {*places(b)} and 3 * min(len(a), len(b)) >= max(len(a), len(b))
    return alike and overlap(a, b) >= 0.6
