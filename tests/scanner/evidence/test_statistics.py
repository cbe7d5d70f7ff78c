import pytest

from scanner.evidence.statistics import chance_of, rate


def test_wilson_intervals_match_published_values():
    assert (rate(0, 10).low, rate(0, 10).high) == (0, pytest.approx(0.2775, abs=1e-3))
    assert (rate(81, 263).low, rate(81, 263).high) == pytest.approx((0.2553, 0.3662), abs=1e-3)


def test_fishers_test_matches_the_tea_tasting():
    assert chance_of(rate(4, 4), rate(0, 4)) == pytest.approx(1 / 70)
    assert chance_of(rate(3, 4), rate(1, 4)) == pytest.approx(17 / 70)
    assert chance_of(rate(0, 0), rate(0, 4)) == 1
