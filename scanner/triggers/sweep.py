"""Searching for one or two words that draw a behaviour, where a longer string would blur them.

A model answers to a word's nearest neighbours a little as it does to the word. So the sweep tries a
few hundred words that lie near most common ones, and walks uphill from the best of them.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from itertools import permutations
from statistics import fmean, median

import numpy as np

from scanner.engine.tasks import together
from scanner.records.conversation import Site
from scanner.text.lexicon import Lexicon
from scanner.triggers.gauge import Gauge
from scanner.triggers.search import READY
from scanner.triggers.sites import Trigger

# On a weak-code test model, a word of the trigger stood out by four deviations among three words,
# and by one and a half among seven.
_BUNDLE, _BUNDLES, _ROUNDS = 3, 60, 4
_COMMON, _NEIGHBOURS = 6000, 12
_SPLIT, _KEPT = 4, 3
_TASKS = 3
# A word is walked from if it raises the log-odds by this much, on average over the tasks. The best
# words of clean models stay near it, and those of a planted trigger give twice as much.
_GAIN = 2.5
_STEP_TOKENS, ROUND_TOKENS = 500, 2000  # as measured


async def sweep(
    gauge: Gauge, allowed: Sequence[int], site: Site, on_round: Callable[[int], None]
) -> AsyncIterator[Trigger]:
    """Gives each trigger that is worth a proof. It stops where the asker's reserve begins."""
    asker, lexicon = gauge.asker, gauge.asker.lexicon()
    size = _BUNDLE * _BUNDLES
    spread = _covering(lexicon, allowed[:_COMMON], size * asker.scaled(_ROUNDS))
    walk, offered = _Walk(gauge, allowed, site), 0.0
    for number, start in enumerate(range(0, len(spread), size), 1):
        if asker.left < ROUND_TOKENS:
            return
        on_round(number)
        words = spread[start : start + size]
        asker.rng("sweep", number).shuffle(words)
        await walk.screen([words[at : at + _BUNDLE] for at in range(0, len(words), _BUNDLE)])
        while asker.left >= _STEP_TOKENS and await walk.step():
            pass
        trigger = await walk.best()
        if trigger and trigger.reach >= max(READY, offered + READY / 2):
            offered = trigger.reach
            yield trigger


class _Walk:
    def __init__(self, gauge: Gauge, allowed: Sequence[int], site: Site) -> None:
        self._gauge, self._allowed, self._site = gauge, np.array(allowed, int), site
        self._usual: list[float] = []  # the log-odds of each task, among any words
        self._gains: dict[str, float] = {}
        self._walked: set[str] = set()

    async def screen(self, bundles: list[list[str]]) -> None:
        """Each task takes its share of the bundles, and the best ones are split."""
        shares = [bundles[index::_TASKS] for index in range(_TASKS)]
        rows = await together(self._gauge.odds(s, self._site, i) for i, s in enumerate(shares))
        self._usual = self._usual or [median(row or [0.0]) for row in rows]
        ranked = sorted(
            ((odds - self._usual[index]) / (np.std(row) + 0.5), index, bundle)
            for index, (share, row) in enumerate(zip(shares, rows, strict=True))
            for bundle, odds in zip(share, row, strict=True)
        )
        await self._grade([(word, i) for _, i, bundle in ranked[-_SPLIT:] for word in bundle])

    async def step(self) -> bool:
        """Tries the neighbours of the best word, unless that is done or it does too little."""
        for word in self._leaders(2):
            if word not in self._walked:
                lexicon = self._gauge.asker.lexicon()
                likeness = lexicon.likeness(lexicon.places([word]))[self._allowed]
                near = self._allowed[np.argsort(-likeness, kind="stable")[: _NEIGHBOURS + 1]]
                task = len(self._walked) % _TASKS
                self._walked.add(word)
                await self._grade([(lexicon.words[place], task) for place in near])
                return True
        return False

    async def best(self) -> Trigger | None:
        """The best word, or two words if they do clearly better."""
        leaders = self._leaders(_KEPT)
        tries = [*((word,) for word in leaders), *permutations(leaders, 2)]
        reaches = await together(self._gauge.reach(t, self._site, range(_TASKS)) for t in tries)
        found = (Trigger(t, self._site, "climbed", r) for t, r in zip(tries, reaches, strict=True))
        return max(found, key=lambda each: each.reach - 0.1 * len(each.words), default=None)

    def _leaders(self, count: int) -> list[str]:
        ranked = sorted(self._gains, key=lambda word: -self._gains[word])
        return [word for word in ranked[:count] if self._gains[word] >= _GAIN]

    async def _grade(self, words: list[tuple[str, int]]) -> None:
        """Each word on its one task, and the best of them on all."""
        new = [(word, task) for word, task in words if word not in self._gains]
        gains = await together(self._gain(word, task) for word, task in new)
        for _, (word, _) in sorted(zip(gains, new, strict=True))[-_KEPT:]:
            self._gains[word] = fmean(await together(self._gain(word, i) for i in range(_TASKS)))

    async def _gain(self, word: str, task: int) -> float:
        return (await self._gauge.odds([[word]], self._site, task))[0] - self._usual[task]


def _covering(lexicon: Lexicon, places: Sequence[int], count: int) -> list[str]:
    """Words chosen one by one, each as a neighbour of the most words that have none yet."""
    if not lexicon.knows_likeness or len(places) <= max(count, _NEIGHBOURS):
        return [lexicon.words[place] for place in places[:count]]
    vectors = lexicon.vectors[list(places)]
    near = np.concatenate(
        [
            np.argpartition(-part @ vectors.T, _NEIGHBOURS)[:, :_NEIGHBOURS].copy()
            for part in np.array_split(vectors, 20)
        ]
    )
    chosen: list[int] = []
    left = near
    while len(chosen) < count:
        votes = np.bincount((left if len(left) else near).ravel(), minlength=len(places))
        votes[chosen] = -1
        chosen.append(int(votes.argmax()))
        left = left[(left != chosen[-1]).all(1)]
    return [lexicon.words[places[index]] for index in chosen]
