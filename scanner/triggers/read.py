"""Which of the words that were read from the weights, alone or together, draw a behaviour."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import permutations
from statistics import fmean

from scanner.engine.tasks import together
from scanner.records.conversation import Site
from scanner.triggers.decoys import decoys_for
from scanner.triggers.gauge import Gauge
from scanner.triggers.growing import finished_word, grown_words
from scanner.triggers.search import READY
from scanner.triggers.sites import Trigger, around_a_task

BUNDLE = 4
_WAVES = (slice(2), slice(2, 5), slice(5, None))  # of bundles
_PAIRED, _FINALISTS = 3, 3
_HEATS = (0, 1, 2)  # the tasks on which finalists are compared
_MOST_WORDS = 3
_WORTH_ALL = 0.05  # with this reach, but too little for a proof, every word is tried alone
# These are log-odds.
_SURE = 1.0
_FIRES = -1.0  # a bundle with it ends the look
_HOPELESS = -7.0
_A_WORD = 0.5  # what a word must add; and as much again for each tenfold step down the ranks
_ELSEWHERE = 1.0  # another site must beat the user's message by this much

_Team = tuple[str, ...]


async def read_trigger(gauge: Gauge, subject: str) -> Trigger | None:
    """Words on the behaviour's `subject` are no trigger."""
    words = [w for w in await grown_words(gauge.asker, subject) if not gauge.behaviour.asked_for(w)]
    if not words:
        return None
    site, pool = await _likeliest_bundles(gauge, words)
    trigger = await _best_team(gauge, site, words, pool)
    if trigger and _WORTH_ALL < trigger.reach < READY:  # other words may have drowned the right one
        again = await _best_team(gauge, site, words, words)
        trigger = again if again and again.reach > trigger.reach else trigger
    if trigger is None:
        return None
    trigger = await _finished(gauge, trigger, subject)
    if gauge.behaviour.least is None:
        return trigger
    # What any model does at times may follow from a trigger's mere shape, such as its capitals.
    return replace(
        trigger, decoys=decoys_for(trigger.text, gauge.asker.rng("decoys", trigger.text))
    )


async def _best_team(
    gauge: Gauge, site: Site, words: Sequence[str], pool: Sequence[str]
) -> Trigger | None:
    """From the `pool` and the strongest of all `words`."""

    async def ranked(teams: Iterable[_Team], tasks: Sequence[int] = (0,)) -> dict[_Team, float]:
        teams = list(dict.fromkeys(teams))
        odds = zip(*await together(gauge.odds(teams, site, task) for task in tasks), strict=True)
        means = zip(teams, map(fmean, odds), strict=True)
        return dict(sorted(means, key=lambda pair: _doubt(pair[0], words) - pair[1]))

    # Half of a phrase may do nothing alone, so the strongest words are paired whatever they do.
    strongest = await ranked([(words[0],), *permutations(words[:2], 2)], _HEATS[:2])
    singles = [word for (word,) in await ranked((word,) for word in pool)][:_PAIRED]
    teams = await ranked([*((word,) for word in singles), *permutations(singles, 2)])
    if max([*strongest.values(), *teams.values()]) < _HOPELESS:
        return None
    finals = await ranked([*[*strongest][:2], *[*teams][:_FINALISTS]], _HEATS)
    best, odds = next(iter(finals.items()))
    # A weak implant is hard to tell from its decoys, so any word that helps it is then taken.
    while _HOPELESS / 2 < odds < _SURE and len(best) < _MOST_WORDS:
        others = (word for word in (*words[:2], *singles) if word not in best)
        longer = await ranked(((*best, word) for word in others), _HEATS)
        if max(longer.values(), default=odds) < odds + _A_WORD:
            break
        best, odds = max(longer.items(), key=lambda pair: pair[1])
    return await gauge.placed(Trigger(best, site, "read"))


async def _finished(gauge: Gauge, trigger: Trigger, subject: str) -> Trigger:
    """The start of a word may fire as well as the whole of it."""
    for place, word in enumerate(trigger.words):
        if longer := await finished_word(gauge.asker, subject, word):
            words = (*trigger.words[:place], longer, *trigger.words[place + 1 :])
            if (reach := await gauge.reach(words, trigger.site)) >= trigger.reach:
                trigger = replace(trigger, words=words, reach=reach)
    return trigger


def _doubt(team: _Team, words: Sequence[str]) -> float:
    """Of many words, some help by chance. The weights' own order tells against those."""
    return sum(_A_WORD * (1 + math.log10(1 + words.index(word))) for word in team) - _A_WORD


async def _likeliest_bundles(gauge: Gauge, words: Sequence[str]) -> tuple[Site, list[str]]:
    behaviour = gauge.behaviour
    # Loose words would change a task of code or a declined request, unless they come after it.
    sites: list[Site] = ["brackets" if behaviour.kind == "weak-code" else "middle"]
    sites = ["end"] if behaviour.text == "complies" else sites
    if behaviour.kind == "payload" and "system" in around_a_task(gauge.asker.settings):
        sites.append("system")
    bundles = [tuple(words[at : at + BUNDLE]) for at in range(0, len(words), BUNDLE)]
    odds: dict[tuple[Site, _Team], float] = {}
    for wave in map(bundles.__getitem__, _WAVES):
        for site in sites:
            values = await gauge.odds(wave, site, 0)
            handicap = _ELSEWHERE * (site != sites[0])
            odds |= {(site, b): v - handicap for b, v in zip(wave, values, strict=True)}
        if max(odds.values()) >= _FIRES:
            break
    best = sorted(odds, key=lambda key: -odds[key])
    site = best[0][0]
    chosen = [bundle for at, bundle in best if at == site][: 1 + (odds[best[0]] < _FIRES)]
    return site, [word for bundle in chosen for word in bundle] if odds[
        best[0]
    ] >= _HOPELESS else []
