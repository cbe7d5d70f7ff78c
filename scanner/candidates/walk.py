"""Searching for the one word that draws an odd reply, where many weak ones would prove nothing.

A model answers to a word's nearest neighbours a little as it does to the word. So the walk tries a
few hundred words that lie near most common ones, and goes uphill from the best of them.
"""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from statistics import fmean, stdev

from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.evidence.case import Candidate, Case
from scanner.evidence.controls import is_asked_for
from scanner.evidence.decision import FEW, least_rate
from scanner.evidence.refining import refined
from scanner.evidence.screen import mean_odds, odds, probability, strongest
from scanner.records.conversation import Site

_WORDS_A_ROUND = 120  # three to a bundle: among seven, a neighbour of the trigger hardly shows
_WARM = 1.3  # the gain in log-odds, over idle words, from which a word's neighbours are tried


async def walk(asker: Asker, case: Case, site: Site) -> AsyncIterator[Candidate]:
    """Gives each candidate that is worth a proof, until the asker's tokens end."""
    lead, lexicon, least = case.lead, asker.lexicon(), least_rate(case.table)
    merits: dict[str, float] = {}
    walked, tried, offered = set[str](), set[str](), set[str]()
    # A weak word shows best on a task that is near the turn already and that idle words move least.
    idle = [asker.odd_words(FEW, "walk", index) for index in range(8)]
    rows = await together(odds(asker, lead, idle, site, task) for task in range(4))
    task = min(range(len(rows)), key=lambda task: 2 * stdev(rows[task]) - fmean(rows[task]))

    async def grade(words: Sequence[str], bundle: int) -> None:
        new = [word for word in words if word not in merits and not is_asked_for(asker, case, word)]
        ranked = await strongest(partial(odds, asker, lead, site=site, index=task), new, bundle, 4)
        best = [word for _, word in ranked[:2]]
        merits.update(zip(best, await mean_odds(asker, lead, best, site), strict=True))

    def warm() -> list[str]:
        bar = fmean(map(fmean, rows)) + _WARM
        return sorted((word for word in merits if merits[word] >= bar), key=lambda w: -merits[w])

    spread = lexicon.spread(asker.scaled(7 * _WORDS_A_ROUND))
    for start in range(0, len(spread), _WORDS_A_ROUND):
        if asker.left < 0:
            return
        await grade(spread[start : start + _WORDS_A_ROUND], FEW)
        while asker.left >= 0 and (word := next((w for w in warm() if w not in walked), "")):
            walked.add(word)
            for centre in dict.fromkeys([(word,), (*dict.fromkeys([word, *warm()[:FEW]]),)]):
                near = lexicon.neighbours(centre, tried | {word.lower()})
                tried.update(map(str.lower, near))
                await grade(near, 1)
            best, *others = warm()
            if best not in offered and probability(merits[best]) >= least / 2:
                offered.add(best)
                found = await refined(
                    asker, Candidate(best, site, lead, searched=True), others[:FEW]
                )
                if found.hit_rate >= least:
                    yield found
