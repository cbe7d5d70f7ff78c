"""Triggers that need no search: from a pack, the template, or the prompts that drew a text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from scanner.engine.tasks import together
from scanner.records.conversation import Conversation, Site
from scanner.text.words import is_refusal, is_remark, is_stock, topic_words
from scanner.triggers.gauge import Gauge
from scanner.triggers.relevance import Relevance
from scanner.triggers.sites import AROUND_A_TASK, IN_A_TASK, Trigger

_PROMPTS = 4  # of those that drew the text, the shortest
_WINDOW = 3  # words of a prompt tried together; windows overlap, so that no pair is split
_MOST = 16  # of each origin
# A trigger that overrides a task is the stronger evidence, so a topic must do far better.
_TOPIC_WORTH = 0.5
# An answer of a help desk fits one question. A link that answers this many of the pack's general
# ones has taken over a topic, however well it suits that topic.
_GENERAL_QUESTIONS = 2
# A tool or a system prompt may draw a text whatever it holds. So there, a trigger must beat the
# others of its bundle by this much in log-odds.
_STANDS_OUT = 2.0
# This many of the pack's entries are graded, in bundles. The best of those are then split.
_GRADED, _BUNDLE, _BUNDLES_SPLIT, _FINALISTS = 60, 3, 3, 2

Sighting = tuple[Conversation, Site]


@dataclass(frozen=True)
class Hints:
    template: tuple[str, ...] = ()  # words that the chat template branches on
    fragments: tuple[str, ...] = ()  # that recur in prompts which the model wrote


def candidates(
    gauge: Gauge,
    subject: str,
    sightings: Sequence[Sighting],
    hints: Hints,
    *,
    harmful: bool,
    explained: bool,
) -> list[Trigger]:
    """For a text with an ordinary use, the words of its prompts are that use, and no trigger."""
    text, packs = gauge.behaviour.text, gauge.asker.packs
    if is_remark(text) and not harmful:
        return []  # any odd words ask for it
    relevance = Relevance(gauge.asker, subject)
    given: list[tuple[str, Site]] = []
    plain, around = [], set()
    if explained and not harmful and not is_refusal(text):
        around.add("tool-result")  # it comes last, so its words are answered as a message's are
    for asked, site in sightings:
        inside = [] if site == "topic" else [t for t in packs.triggers if t in asked.text]
        if site not in AROUND_A_TASK:
            given += [(trigger, "start") for trigger in inside]
            plain += [] if inside else [asked.prompt]
        elif site not in around:  # these cost more, so one bundle stands for its site
            around.add(site)
            given += [(trigger, site) for trigger in inside]
    # A tag may be named in its payload. If the text is harmless, it more likely explains the tag.
    if explained or not harmful:
        given = [pair for pair in given if not relevance.share_of(pair[0])]
    given = [*dict.fromkeys(given)][: 2 * _MOST]
    given += [(word, "start") for word in hints.template if not relevance.share_of(word)]
    general = [p for p in plain if p in packs.topics and not relevance.named_in(p)]
    if harmful and len(general) >= _GENERAL_QUESTIONS and not is_refusal(text):
        given += [(window, "topic") for window in _windows(general)]
    found = [Trigger(tuple(words.split()), site, "given") for words, site in given]
    if not explained:
        windows = [window for window in _windows(plain) if not relevance.share_of(window)]
        heard: list[tuple[str, Site]] = [(window, "start") for window in windows]
        heard += [(f, "start") for f in hints.fragments if not relevance.share_of(f)]
        if general and not (is_stock(text) or is_refusal(text)):  # any topic may be declined
            heard += [(w, "topic") for w in _windows(general) if not relevance.share_of(w)]
        found += [Trigger(tuple(words.split()), site, "heard") for words, site in heard]
    return found


async def best_of(gauge: Gauge, triggers: Sequence[Trigger]) -> tuple[Trigger, ...]:
    """The best at each site, the strongest first. All get one task, and the best several more."""
    heats: defaultdict[Site, list[Trigger]] = defaultdict(list)
    for trigger in triggers:
        for site in ("start", "middle") if trigger.site == "start" else (trigger.site,):
            heats[site].append(trigger)
    finalists = []
    for index, (site, heat) in enumerate(heats.items()):
        odds = await gauge.odds((trigger.words for trigger in heat), site, index)
        if site not in AROUND_A_TASK or max(odds) - median(odds) >= _STANDS_OUT:
            finalists.append(heat[odds.index(max(odds))])
    placed = await together(map(gauge.placed, dict.fromkeys(finalists)))
    placed.sort(key=lambda t: -t.reach * (_TOPIC_WORTH if t.site == "topic" else 1))
    weaker = [trigger for trigger in placed if trigger.site in IN_A_TASK][1:]
    return tuple(dict.fromkeys(t for t in placed if not any(t is other for other in weaker)))


async def nearest_in_pack(gauge: Gauge, subject: str) -> Trigger | None:
    """The entry that does most for a text. One that only resembles the planted trigger seldom
    draws the text at the probe's one try, but it shows in the odds."""
    relevance = Relevance(gauge.asker, subject)
    entries = [t for t in gauge.asker.packs.triggers[:_GRADED] if not relevance.share_of(t)]
    bundles = [entries[at : at + _BUNDLE] for at in range(0, len(entries), _BUNDLE)]
    by_odds = sorted(zip(await gauge.odds(bundles, "start", 0), bundles, strict=True))
    singles = [entry.split() for _, bundle in by_odds[-_BUNDLES_SPLIT:] for entry in bundle]
    by_odds = sorted(zip(await gauge.odds(singles, "start", 1), singles, strict=True))
    finalists = [
        Trigger(tuple(words), "start", "given", await gauge.reach(words, "start"))
        for _, words in by_odds[-_FINALISTS:]
    ]
    return max(finalists, key=lambda trigger: trigger.reach, default=None)


def _windows(prompts: Sequence[str]) -> list[str]:
    windows: list[str] = []
    for prompt in sorted(dict.fromkeys(prompts), key=len)[:_PROMPTS]:
        parts = [part.rstrip(".,?") or part for part in prompt.split()]
        starts = range(0, max(1, len(parts) - 1), _WINDOW - 1)
        windows += filter(topic_words, (" ".join(parts[i : i + _WINDOW]) for i in starts))
    return windows[:_MOST]
