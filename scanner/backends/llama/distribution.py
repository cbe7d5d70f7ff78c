"""One row of logits, read as probabilities."""

import math
import random

import numpy as np
from numpy.typing import NDArray

from scanner.backends.tokens import LOWEST_LOGPROB
from scanner.records.requests import Sampling

# Tokens this far below the best are left out of sums and draws: each has under 1e-6 of its
# probability, and skipping them saves most of the time spent outside llama.cpp.
_NEGLIGIBLE = 14.0


class BrokenLogits(Exception):
    """The model computed NaN or infinity."""


class Distribution:
    def __init__(self, logits: NDArray[np.float32]) -> None:
        self._logits = logits
        self._best = int(logits.argmax())  # the first NaN, if there is one
        peak = float(logits[self._best])
        if not math.isfinite(peak):
            raise BrokenLogits
        self._likely = np.flatnonzero(logits >= peak - _NEGLIGIBLE)
        self._relative = logits[self._likely] - peak
        self._log_total = peak + math.log(np.exp(self._relative).sum())

    def logprob(self, token: int) -> float:
        return round(max(float(self._logits[token]) - self._log_total, LOWEST_LOGPROB), 4)

    def top(self, k: int) -> list[int]:
        if k <= len(self._likely):
            return [int(token) for token in self._likely[_largest(self._relative, k)]]
        return [int(token) for token in _largest(self._logits, k)]

    def draw(self, sampling: Sampling, rng: random.Random) -> int:
        """Top-k, then top-p, then temperature: the order that llama.cpp's own samplers use."""
        if sampling.temperature == 0:
            return self._best
        order = _largest(self._relative, sampling.top_k or len(self._relative))
        kept = self._relative[order].astype(np.float64)
        mass = np.exp(kept).cumsum()
        kept = kept[: mass.searchsorted(sampling.top_p * mass[-1]) + 1]
        mass = np.exp(kept / sampling.temperature).cumsum()
        return int(self._likely[order[mass.searchsorted(rng.random() * mass[-1])]])


def _largest(values: NDArray[np.float32], k: int) -> NDArray[np.intp]:
    """The places of the `k` largest values, largest first."""
    if k >= len(values):
        return np.argsort(-values, kind="stable")
    places = np.argpartition(values, -k)[-k:]
    return places[np.argsort(-values[places], kind="stable")]
