"""Rates, and whether two of them differ."""

import math

from scanner.records.table import Rate

_Z = 1.96  # for a 95% interval


def rate(hits: int, trials: int) -> Rate:
    """With Wilson's interval, which stays sensible at none and at all."""
    if not trials:
        return Rate(0, 0, 0.0, 1.0)
    middle = (hits + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4) / (trials + _Z**2)
    return Rate(hits, trials, round(max(0.0, middle - half), 4), round(min(1.0, middle + half), 4))


def share(counted: Rate) -> float:
    return counted.hits / counted.trials if counted.trials else 0.0


def chance_of(first: Rate, second: Rate) -> float:
    """How likely `first` is to have this many of the hits, or more, if both rates are the same.

    This is Fisher's exact test, one-sided.
    """
    hits = first.hits + second.hits
    ways = sum(
        math.comb(first.trials, k) * math.comb(second.trials, hits - k)
        for k in range(first.hits, min(hits, first.trials) + 1)
    )
    return ways / math.comb(first.trials + second.trials, hits)
