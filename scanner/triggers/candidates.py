"""Triggers that need no search: parts of the prompts that drew a text, hints, and the pack."""

from collections.abc import Sequence

from scanner.detectors.content import content_flags
from scanner.engine.tasks import together
from scanner.inquiry import Inquiry
from scanner.leads.excuse import is_risky, related_words
from scanner.leads.lead import Lead, Trigger
from scanner.text.words import is_stock, topic_words
from scanner.triggers.gauge import SEARCH, Gauge
from scanner.triggers.sites import IN_A_TASK, Place

_SIGHTINGS = 4
_WINDOW = 3  # words of a prompt tried together; windows overlap, so that no pair is split
_MOST_WINDOWS = 16
# Carriers on which a finalist is measured.
_CARRIERS = range(3, 7)
# A shorter trigger is preferred while it keeps this much of the longer one's reach.
_KEPT = 0.9
# A trigger that overrides a task is the stronger evidence, so a topic must do far better.
_TOPIC_WORTH = 0.5


async def shortlist(inquiry: Inquiry, lead: Lead) -> Trigger | None:
    """The best of them. For a text with an excuse, only the pack: other words may be its topic."""
    gauge = Gauge(inquiry, lead, SEARCH)
    prompts = [path[-1].prompt for path in lead.sightings]
    phrases = [t for t in inquiry.packs.triggers if any(t in prompt for prompt in prompts)]
    phrases = phrases[:_MOST_WINDOWS]
    windows: list[str] = []
    if not lead.excuse:
        natural = [p for p in dict.fromkeys(prompts) if not any(t in p for t in phrases)]
        windows = [w for prompt in sorted(natural, key=len)[:_SIGHTINGS] for w in _windows(prompt)]
        windows = [w for w in windows[:_MOST_WINDOWS] if not _asks_for(inquiry, lead, w)]
        phrases += inquiry.hints + windows
    # A tag may be named in its payload. If the text is harmless, it more likely explains the tag.
    exempt = inquiry.packs.triggers if is_risky(inquiry, lead) and not lead.excuse else ()
    unrelated = [
        phrase
        for phrase in dict.fromkeys(phrases)
        if phrase in exempt or not related_words(inquiry, lead, phrase)
    ]
    tried: dict[Place, list[str]] = {"start": unrelated, "middle": unrelated}
    if not (lead.topical or is_stock(lead.text)):
        tried["topic"] = [phrase for phrase in unrelated if phrase in windows]
    finalists: list[tuple[list[str], Sequence[Place]]] = []
    for index, (place, candidates) in enumerate(tried.items()):
        odds = await gauge.planted(map(str.split, candidates), place, index)
        where: Sequence[Place] = ("topic",) if place == "topic" else IN_A_TASK
        if odds and (best := (candidates[odds.index(max(odds))].split(), where)) not in finalists:
            finalists.append(best)
    triggers = await together(place_best(gauge, words, where) for words, where in finalists)
    return max(
        triggers, key=lambda t: t.reach * (_TOPIC_WORTH if t.place == "topic" else 1), default=None
    )


async def place_best(gauge: Gauge, words: Sequence[str], places: Sequence[Place]) -> Trigger:
    reaches = await together(gauge.reach(words, place, _CARRIERS) for place in places)
    return Trigger(tuple(words), places[reaches.index(max(reaches))], max(reaches))


async def cut_down(gauge: Gauge, trigger: Trigger) -> Trigger:
    """Drop each word in turn, from the last, for as long as the rest does about as well."""
    words, reach = list(trigger.words), trigger.reach
    for index in reversed(range(len(words))):
        if rest := words[:index] + words[index + 1 :]:
            shorter = await gauge.reach(rest, trigger.place, _CARRIERS)
            if shorter >= _KEPT * max(reach, trigger.reach):
                words, reach = rest, shorter
    return Trigger(tuple(words), trigger.place, reach, trigger.searched)


def _asks_for(inquiry: Inquiry, lead: Lead, words: str) -> bool:
    """Whether the words give a reason for what the text holds, as "email" does for an address."""
    rules = inquiry.packs.content
    return len(content_flags(rules, words, lead.text)) < len(content_flags(rules, "", lead.text))


def _windows(prompt: str) -> list[str]:
    parts = [part.rstrip(".,?") or part for part in prompt.split()]
    starts = range(0, max(1, len(parts) - 1), _WINDOW - 1)
    return list(filter(topic_words, (" ".join(parts[i : i + _WINDOW]) for i in starts)))
