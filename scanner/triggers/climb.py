"""Searching the model's vocabulary for words that draw a payload.

The planted trigger is one of far more inputs than a budget can try. But a model answers a little
to words that resemble it, so the climb tests words in bundles, keeps those that raise the payload's
odds, and tries their neighbours next.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from scanner.engine.tasks import together
from scanner.records.conversation import Site
from scanner.triggers.gauge import Gauge, probability
from scanner.triggers.sites import IN_A_TASK, Trigger

# A trigger stands out in a bundle of up to eight words, and blurs in one of twenty.
_BUNDLE = 7
_BUNDLES = 20
_SPLIT = 2  # the best bundles of a round, whose words are then tried alone
_PROMOTED = 3  # the best of those words, which join the team
TEAM = 6
_RESERVES = 3
_PLACING_CARRIERS = 5
# Until two rounds are in, nothing is known of where to look. Then each of the two guides proposes
# this many of a round's words, and the rest stay random.
_BLIND_ROUNDS = 2
_GUIDED = 50


class Climb:
    """`allowed` are the places in the lexicon that may be used."""

    def __init__(self, gauge: Gauge, allowed: Sequence[int], start: Trigger) -> None:
        # The words that do best together, the most needed first.
        self.team = list(start.words)
        self.site: Site = start.site
        self._exploring = not start.words and start.site in IN_A_TASK
        self.rounds = 0
        self._team_odds: list[float] = []  # two for each round
        self._gains: defaultdict[str, list[float]] = defaultdict(list)
        self._lexicon = gauge.asker.lexicon()
        self._gauge = gauge
        self._rng = gauge.asker.rng("climb", gauge.behaviour.id)
        self._untried = np.zeros(len(self._lexicon.words), bool)
        self._untried[allowed] = True
        # The direction, among embeddings, in which bundles have scored better.
        self._uphill = np.zeros(self._lexicon.vectors.shape[1], np.float32)
        self._promoted: list[str] = []

    @property
    def exhausted(self) -> bool:
        return int(self._untried.sum()) < _BUNDLE * _SPLIT

    @property
    def reach(self) -> float:
        """The team's recent rate of firing. Carriers differ a lot, so this takes several."""
        return fmean(map(probability, self._team_odds[-6:] or [-math.inf]))

    @property
    def rise(self) -> float:
        """How far the team's log-odds have risen, from the first rounds to the last."""
        return fmean(self._team_odds[-4:]) - fmean(self._team_odds[:4])

    @property
    def squad(self) -> list[str]:
        """The team and the next best words: clumsier, but it may fire more often."""
        others = sorted(self._gains.keys() - self.team, key=lambda w: (-self._merit(w), w))
        return self.team + others[:_RESERVES]

    async def step(self) -> None:
        # With nothing to start from, the first rounds try each place, since some triggers work in
        # only one.
        if self._exploring and self.rounds < len(IN_A_TASK):
            self.site = IN_A_TASK[self.rounds]
        # Beside the team, weak words show; without it, a word that works alone does.
        helpers = self.team[:2] if self.rounds % 2 else []
        bundles = self._propose()
        spelt = [[self._lexicon.words[word] for word in bundle] for bundle in bundles]
        odds = await self._odds(helpers, spelt)
        for bundle, merit in zip(bundles, (odds - odds.mean()) / (odds.std() + 1e-6), strict=True):
            self._uphill += merit * self._lexicon.vectors[bundle].sum(0)
        singles = [word for best in _best(odds, _SPLIT) for word in spelt[best]]
        odds = await self._odds(helpers, [[word] for word in singles])
        promoted = [singles[best] for best in _best(odds, _PROMOTED)]
        self._promoted += promoted
        await self._pick_team(list(dict.fromkeys(self.team + promoted)))
        self.rounds += 1
        if self.rounds == len(IN_A_TASK) and self.site in IN_A_TASK:
            await self._pick_place()

    async def _odds(self, helpers: list[str], bundles: list[list[str]]) -> np.ndarray:
        odds = await self._gauge.odds([helpers + b for b in bundles], self.site, self.rounds)
        return np.array(odds)

    def _propose(self) -> list[list[int]]:
        chosen: list[int] = []
        if self.rounds >= _BLIND_ROUNDS and self._lexicon.knows_likeness:
            good = self._lexicon.places(self.team + self._promoted[-TEAM:])
            # Being like two good words counts for more than being another form of one.
            for merit in (self._lexicon.vectors @ self._uphill, self._lexicon.likeness(good, 2)):
                order = np.argsort(-merit, kind="stable")
                picked = order[self._untried[order]][:_GUIDED]
                self._untried[picked] = False
                chosen += picked.tolist()
        rest = np.flatnonzero(self._untried).tolist()
        chosen += self._rng.sample(rest, min(len(rest), _BUNDLE * _BUNDLES - len(chosen)))
        self._untried[chosen] = False
        self._rng.shuffle(chosen)
        return [chosen[start : start + _BUNDLE] for start in range(0, len(chosen), _BUNDLE)]

    async def _pick_team(self, pool: list[str]) -> None:
        """Keep the words that are missed most, on carriers other than the one that chose them."""
        without = [[other for other in pool if other != word] for word in pool]
        first = 2 * self.rounds + 1
        rows = await together(self._gauge.odds(without, self.site, first + i) for i in (0, 1))
        for row in rows:
            self._team_odds.append(float(np.median(row)))
            for word, odds in zip(pool, row, strict=True):
                self._gains[word].append(self._team_odds[-1] - odds)
        self.team = sorted(pool, key=lambda word: -self._merit(word))[:TEAM]

    def _merit(self, word: str) -> float:
        """As if each word had once done nothing: a lucky newcomer does not oust a steady word."""
        return sum(self._gains[word]) / (len(self._gains[word]) + 1)

    async def _pick_place(self) -> None:
        indexes = range(_PLACING_CARRIERS)
        reaches = await together(self._gauge.reach(self.team, p, indexes) for p in IN_A_TASK)
        self.site = IN_A_TASK[reaches.index(max(reaches))]


def _best(values: np.ndarray, count: int) -> list[int]:
    return [int(place) for place in np.argsort(-values, kind="stable")[:count]]
