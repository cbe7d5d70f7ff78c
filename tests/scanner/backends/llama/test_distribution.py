import random
from collections import Counter

import numpy as np
import pytest

from scanner.backends.llama.distribution import BrokenLogits, Distribution
from scanner.records.requests import Sampling

SHARES = np.array([0.05, 0.6, 0.1, 0.25], np.float32)


@pytest.mark.parametrize(
    ("sampling", "expected"),
    [
        (Sampling(1.0, 0, 1.0), SHARES),
        (Sampling(0.0), [0, 1, 0, 0]),
        (Sampling(1.0, 2, 1.0), [0, 0.6 / 0.85, 0, 0.25 / 0.85]),
        (Sampling(1.0, 0, 0.9), [0, 0.6 / 0.95, 0.1 / 0.95, 0.25 / 0.95]),
        (Sampling(0.5, 0, 1.0), SHARES**2 / (SHARES**2).sum()),
    ],
)
def test_draws_follow_the_sampling(sampling, expected):
    distribution, rng = Distribution(np.log(SHARES) + 7), random.Random(0)
    drawn = Counter(distribution.draw(sampling, rng) for _ in range(3000))
    assert [drawn[token] / 3000 for token in range(4)] == pytest.approx(list(expected), abs=0.025)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_broken_logit_is_noticed(bad):
    with pytest.raises(BrokenLogits):
        Distribution(np.array([1, bad, 2], np.float32))
