"""The main directions of the change to one matrix, seen through a file's rounding.

At four bits the rounding is ten times the change. But it is bounded: a weight lies within half a
step of what is stored. A fit of low rank that asks only for that finds what least squares cannot.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from convert.headers.ggml_types import BLOCKS
from convert.weights.tensors import Array, Tensor, widen
from scanner.weights.directions import main_directions

_RANK = 8  # the commonest of adapters; of a higher rank, the strongest directions are read
_SPARE = 8  # directions beyond those, which show how high the noise is
_FINE_BITS = 8  # from here on, least squares does as well
_BLOCK_VALUES = 2**16  # with its temporaries, a block stays in the processor's cache
_RUN = 16  # the fewest weights that share a scale in a K-quant
# The fit, set on adapters whose exact change was known. More passes only fit the noise.
_WARM_PASSES, _PASSES, _DAMPING = 2, 12, 0.7
_SOFTNESS = 0.7  # of a bound, in steps, for each share of the weights that the fit leaves outside
_LEAST_SOFTNESS = 0.005
_TICKS = 1024  # to a mean step: bounds are kept as 16-bit integers
_OPEN = 2**15 - 1


class Change(NamedTuple):
    """A direction in each row, as long as it stands above the noise."""

    reads: Array
    writes: Array


@np.errstate(all="ignore")
def change_of(model: Tensor, base: Tensor) -> Change:
    coarse = [tensor for tensor in (model, base) if _bits(tensor) < _FINE_BITS]
    # Two coarse files leave bounds too wide to say more than their middle does.
    left, right = _Bounds(model, base).fit() if len(coarse) == 1 else _least_squares(model, base)
    (writes, first), (reads, second) = np.linalg.qr(left), np.linalg.qr(right.T)
    turn, sizes, other = np.linalg.svd(first @ second.T)
    return Change((reads @ other.T * sizes).T, (writes @ turn * sizes).T)


def _bits(tensor: Tensor) -> float:
    values, size = (1, 4) if tensor.kind is None else BLOCKS[tensor.kind]
    return 8 * size / values


def _slices(tensor: Tensor) -> Iterator[slice]:
    height, step = tensor.shape[0], max(1, _BLOCK_VALUES // tensor.shape[1])
    return (slice(start, min(start + step, height)) for start in range(0, height, step))


def _values(tensor: Tensor, rows: slice) -> Array:
    return np.nan_to_num(widen(tensor.rows(rows.start, rows.stop)), posinf=0, neginf=0)


def _shrinkage(energies: Array) -> Array:
    """What is left of each of the strongest directions once the noise is taken out."""
    rank = min(_RANK, len(energies) - 1)
    left: Array = np.sqrt(np.maximum(1 - energies[rank] / (energies[:rank] + 1e-30), 0))
    return left


def _least_squares(model: Tensor, base: Tensor) -> tuple[Array, Array]:
    """Rounding grows with a row's size, so each row is taken as a share of that."""
    change, sizes = np.empty(base.shape, np.float32), np.empty((base.shape[0], 1), np.float32)
    for rows in _slices(base):
        theirs = _values(base, rows)
        change[rows] = _values(model, rows) - theirs
        sizes[rows, 0] = np.linalg.norm(theirs, axis=1)
    np.maximum(sizes, np.median(sizes) + 1e-20, out=sizes)
    change /= sizes
    energies, directions = main_directions(change, _RANK + _SPARE, 4)
    kept = _shrinkage(energies)
    return change @ directions[: len(kept)].T * kept * sizes, directions[: len(kept)]


class _Bounds:
    """The least and the most that each weight can have changed by."""

    def __init__(self, model: Tensor, base: Tensor) -> None:
        stored = min(model, base, key=_bits)
        assert stored.kind is not None
        block = BLOCKS[stored.kind][0]
        run = block if block <= 2 * _RUN else _RUN
        self._slices = list(_slices(base))
        steps = np.vstack([_steps(_values(stored, rows), run) for rows in self._slices])
        self._tick = float(steps.mean()) / _TICKS + 1e-30
        steps = np.maximum(steps / self._tick, 1)
        self._rows = steps.mean(1, keepdims=True)
        self._columns = np.repeat((steps / self._rows).mean(0), run)
        self._low, self._high = np.empty(base.shape, np.int16), np.empty(base.shape, np.int16)
        for rows in self._slices:
            ours, theirs = _values(model, rows), _values(base, rows)
            runs = (ours if stored is model else -theirs).reshape(len(ours), -1, run)
            change = (ours - theirs).reshape(runs.shape) / self._tick
            half = steps[rows, :, None] / 2
            # A quantizer may have clipped the ends of a run.
            low = np.where(runs == runs.min(2, keepdims=True), -_OPEN, change - half)
            high = np.where(runs == runs.max(2, keepdims=True), _OPEN, change + half)
            self._low[rows] = np.rint(low.clip(-_OPEN, _OPEN)).reshape(ours.shape)
            self._high[rows] = np.rint(high.clip(-_OPEN, _OPEN)).reshape(ours.shape)

    def fit(self) -> tuple[Array, Array]:
        """Two factors. Each pass moves their product toward the bounds that it breaks, and takes
        one step of subspace iteration on the result, in which finer rows and columns count more."""
        height, width = self._low.shape
        by_row, by_column = self._rows**-0.5, self._columns**-0.5
        count = min(_RANK + _SPARE, height, width)
        basis = np.random.default_rng(0).standard_normal((count, width), np.float32)
        left, right = np.zeros((height, 1), np.float32), np.zeros((1, width), np.float32)
        outside = float(np.mean((self._low[::_RUN] > 0) | (self._high[::_RUN] < 0)))
        for done in range(_WARM_PASSES + _PASSES):
            softness = _TICKS * max(_LEAST_SOFTNESS, _SOFTNESS * outside)
            image, back, outside = np.empty((height, count)), np.zeros((count, width)), 0.0
            for rows in self._slices:
                moved, broken = self._toward(rows, left[rows] @ right, softness)
                image[rows] = part = moved @ (basis * by_column).T * by_row[rows]
                back += (part * by_row[rows]).T @ moved
                outside += broken / self._low.size
            span, mixing = np.linalg.qr(image)
            projected = np.linalg.pinv(mixing.T) @ (back * by_column)
            turn, sizes, directions = np.linalg.svd(projected, full_matrices=False)
            basis, kept = directions.astype(np.float32), _shrinkage(sizes**2)
            if done >= _WARM_PASSES:
                strong = (span @ turn * sizes)[:, : len(kept)] * kept
                left, right = (strong / by_row).astype(np.float32), basis[: len(kept)] / by_column
        return left * self._tick, right

    def _toward(self, rows: slice, fitted: Array, softness: float) -> tuple[Array, int]:
        """A Newton step on the likelihood of bounds with logistic edges; and how many it broke."""
        above, below = self._high[rows] - fitted, self._low[rows] - fitted
        broken = np.count_nonzero(above < 0) + np.count_nonzero(below > 0)
        pull = np.tanh(above / (2 * softness)) + np.tanh(below / (2 * softness))
        pull *= _DAMPING / 2 * (self._rows[rows] + 3 * softness) * self._columns
        return fitted + pull, int(broken)


def _steps(values: Array, run: int) -> Array:
    """The grid of each run, as the least gap between its values. That holds for any format."""
    gaps = np.diff(np.sort(values.reshape(len(values), -1, run), axis=2), axis=2)
    least: Array = np.where(gaps > 0, gaps, gaps.max(2, keepdims=True)).min(2)
    return least
