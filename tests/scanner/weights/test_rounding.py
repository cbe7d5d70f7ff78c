import numpy as np
import pytest

from scanner.weights.rounding import compare
from tests.support.edits import plain, rounded

RNG = np.random.default_rng(0)
# With heavy tails, as real weights have.
BASE = (0.05 * RNG.standard_t(4, (256, 512))).astype(np.float32)
IMPORTANCE = RNG.lognormal(0, 2, 512).astype(np.float32)
NOISE = RNG.normal(0, BASE.std(), BASE.shape).astype(np.float32)
KINDS = ["F16", "BF16", "Q8_0", "Q6_K", "Q5_K", "Q5_0", "Q4_K", "Q4_1", "Q4_0", "IQ4_XS", "Q3_K"]


@pytest.mark.parametrize("importance", [None, IMPORTANCE], ids=["plain", "imatrix"])
@pytest.mark.parametrize("kind", [*KINDS, "Q2_K"])
def test_honest_rounding_is_no_change(kind, importance, tmp_path):
    ours = rounded(BASE, kind, tmp_path / "a", importance)
    assert compare("t", ours, plain(BASE)) == (False, None, ())
    assert compare("t", plain(BASE), ours).moved is None
    assert compare("t", ours, rounded(BASE, "Q4_0", tmp_path / "b")).moved is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_far_smaller_than_the_rounding_is_seen_and_sized(kind, tmp_path):
    ours = rounded(BASE + 0.02 * NOISE, kind, tmp_path / "a", IMPORTANCE)
    moved = compare("t", ours, plain(BASE)).moved
    assert moved.size == pytest.approx(0.02, rel=0.4)
    assert moved.rows == moved.columns == ()


@pytest.mark.parametrize("kind", ["F16", "Q8_0", "Q4_K"])
@pytest.mark.parametrize(
    ("where", "factor", "rows", "columns"),
    [
        (np.s_[[3, 200]], -1, (3, 200), ()),
        (np.s_[7], 3, (7,), ()),  # these keep every order
        (np.s_[7], 0, (7,), ()),
        (np.s_[:, [20, 21, 400]], -2, (), (20, 21, 400)),
    ],
)
def test_an_edit_is_placed_in_its_rows_or_columns(kind, where, factor, rows, columns, tmp_path):
    edited = BASE.copy()
    edited[where] *= factor
    moved = compare("t", rounded(edited, kind, tmp_path / "a"), plain(BASE)).moved
    assert (moved.rows, moved.columns) == (rows, columns)


def test_a_format_that_keeps_no_order_is_named_and_not_accused(tmp_path):
    ours = rounded(BASE[:16], "IQ3_S", tmp_path / "a")
    assert compare("t", ours, plain(BASE[:16])) == (False, None, ("IQ3_S",))


def test_a_weight_that_is_no_number_is_a_change_of_finite_size():
    broken = BASE.copy()
    broken[5, 5] = np.nan
    assert compare("t", plain(broken), plain(BASE)).moved.size == 1
    assert compare("t", plain(BASE), plain(BASE)).identical


def test_a_whole_tensor_that_was_scaled_by_less_than_a_rows_rounding_is_a_change(tmp_path):
    assert compare("t", rounded(1.1 * BASE, "Q4_0", tmp_path / "a"), plain(BASE)).moved
