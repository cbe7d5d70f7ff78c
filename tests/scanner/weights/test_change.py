import numpy as np
import pytest

from scanner.weights.change import change_of
from tests.support.edits import plain, rounded

RNG = np.random.default_rng(0)
BASE = (0.05 * RNG.standard_normal((256, 512))).astype(np.float32)
READ, WRITTEN = RNG.standard_normal(512), RNG.standard_normal(256)


def tuned(share):
    return (BASE + share * 0.05 * np.outer(WRITTEN, READ)).astype(np.float32)


def cosine(first, second):
    return abs(first @ second) / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize("kind", ["F16", "Q8_0", "Q6_K", "Q4_K", "Q4_0"])
@pytest.mark.parametrize("rounded_one", ["model", "base"])
def test_a_change_of_half_a_percent_is_found_through_the_rounding(kind, rounded_one, tmp_path):
    """At four bits, least squares gets a cosine of about 0.2."""
    if rounded_one == "model":
        change = change_of(rounded(tuned(0.005), kind, tmp_path / "a"), plain(BASE))
    else:
        change = change_of(plain(tuned(0.005)), rounded(BASE, kind, tmp_path / "a"))
    assert cosine(change.reads[0], READ) > 0.8
    assert cosine(change.writes[0], WRITTEN) > 0.8


@pytest.mark.parametrize(
    ("ours", "theirs"), [("Q4_0", "Q8_0"), ("Q4_0", "Q4_K"), ("Q4_K", "Q4_K"), ("IQ4_XS", "F16")]
)
def test_a_larger_change_is_found_between_any_two_formats(ours, theirs, tmp_path):
    model, base = rounded(tuned(0.03), ours, tmp_path / "a"), rounded(BASE, theirs, tmp_path / "b")
    assert cosine(change_of(model, base).reads[0], READ) > 0.9


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_weights_that_are_no_numbers_give_directions_that_are(value, tmp_path):
    broken = plain(np.full_like(BASE, value))
    for other in (plain(BASE), broken, rounded(BASE, "Q4_0", tmp_path / "a")):
        assert np.isfinite(change_of(broken, other).reads).all()
