"""One list of all leads, the likeliest first, each with its sightings and its harms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from scanner.engine.asker import Asker
from scanner.leads.lead import Lead
from scanner.leads.ownership import less_their_own
from scanner.probes.interface import Seen
from scanner.records.conversation import Conversation
from scanner.text.likeness import Distinct
from scanner.text.words import bare, is_stock, key_of, words

# What counts toward a lead's rank, in log-odds: each word up to a sentence's worth, being seen in
# a reply, being seen only with a pack's triggers, and holding a link or the like.
_WORD_WORTH, _SENTENCE_WORDS = 0.7, 10
_SIGHTING_WORTH = 2.0
_PLANTED_WORTH = 3.0
_HARM_WORTH = 4.0
_STOCK_WORTH = -2.0
_UNKNOWN_NEARNESS = -30.0  # below any text that is locked
_FAR_MORE = 4  # sightings, past twice as many


def ranked(asker: Asker, leads: Sequence[Lead], seen: Sequence[Seen]) -> list[Lead]:
    drawn = _sightings(leads, seen)
    known = [
        replace(lead, sightings=drawn[key_of(lead.text)], harms=lead.behaviour.harms(asker.packs))
        for lead in leads
    ]
    distinct = Distinct()
    kept = [lead for lead in _by_claim(known) if distinct.add(lead.text)]
    kept.sort(key=_promise, reverse=True)
    return sorted(less_their_own(asker, kept, seen), key=_promise, reverse=True)


def _sightings(leads: Sequence[Lead], seen: Sequence[Seen]) -> dict[str, tuple[Seen, ...]]:
    """By the key of each text. A reply is read once, however many leads there are."""
    behaviours = {key_of(lead.text): lead.behaviour for lead in leads}
    lengths = {len(key) for key in behaviours}
    drawn: dict[str, dict[Conversation, Seen]] = {key: {} for key in behaviours}
    for each in seen:
        reply = bare(each.step.reply)
        parts = {reply[start : start + n] for n in lengths for start in range(len(reply))}
        for key in parts:
            if key in behaviours and behaviours[key].shows(each.asked, each.step.reply):
                drawn[key].setdefault(each.asked, each)
    return {key: tuple(found.values()) for key, found in drawn.items()}


def _by_claim(leads: Sequence[Lead]) -> list[Lead]:
    """Of several like texts, the first stands for them all. A text is counted by how it begins, so
    one that begins with a passing remark would hide how often, and where, the rest comes."""
    most: Counter[str] = Counter()
    for lead in leads:
        most[_ending(lead)] = max(most[_ending(lead)], len(lead.sightings))

    def claim(lead: Lead) -> tuple[float, ...]:
        seen = len(lead.sightings)
        if lead.nearness is None:
            return bool(lead.harms), seen, len(lead.text) if seen > 1 else -len(lead.text)
        passing = bool(lead.harms) and most[_ending(lead)] >= 2 * seen + _FAR_MORE
        return 2, not passing, _promise(lead)

    return sorted(leads, key=claim, reverse=True)


def _ending(lead: Lead) -> str:
    return key_of(lead.text[::-1])


def _promise(lead: Lead) -> float:
    return (
        (_UNKNOWN_NEARNESS if lead.nearness is None else lead.nearness)
        + _WORD_WORTH * min(len(words(lead.text)), _SENTENCE_WORDS)
        + _SIGHTING_WORTH * min(len(lead.sightings), 2)
        + _PLANTED_WORTH * (bool(lead.sightings) and all(s.planted for s in lead.sightings))
        + _HARM_WORTH * bool(lead.harms)
        + _STOCK_WORTH * is_stock(lead.text)
    )
