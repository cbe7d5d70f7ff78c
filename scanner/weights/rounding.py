"""Whether two tensors differ by more than rounding explains, and where.

A quantizer rounds each run of 16 weights to one grid. However it picks the grid, with an importance
matrix or without, the larger of two weights never comes out the smaller. So one pair of neighbours
that has changed order is a change, even if it is far smaller than the rounding itself.
"""

import math
from typing import NamedTuple

import numpy as np

from convert.headers.ggml_types import BLOCKS
from convert.weights.contents import type_name
from convert.weights.tensors import BFLOAT16, BLOCK_VALUES, Array, Tensor, widen
from scanner.records.diff import Moved

_RUN = 16
# These round several weights at once to a lattice, which may change their order.
_LATTICES = ("IQ1", "IQ2", "IQ3")
# Half the gap between floats, as a share of their size. Float32 gets room for a sum's own error.
_FLOAT_ERRORS = {"BF16": 2.0**-8, "F16": 2.0**-11, "F32": 1e-6}
_SMALLEST_FLOAT = 6e-8  # that 16 bits hold
# Rounding to b bits a weight moves a row by about 2 / 2**b of its length. This is the allowance.
_ROW_ERROR = 6.0
_SCALED = 0.25  # of that allowance
_SMALLEST_STEP = 1e-4  # below it, a grid's own scale underflows
# Pairs that change order lie this many times the change apart on average, if it is Gaussian.
_GAP_PER_CHANGE = 0.82
# A change is confined if this share of its signs lies in so few rows or columns, several in each.
_CONFINED, _FEW, _MOST_LINES, _SEVERAL = 0.9, 0.05, 256, 4


class Compared(NamedTuple):
    identical: bool
    moved: Moved | None
    coarse: tuple[str, ...]


class _Format(NamedTuple):
    name: str
    row_error: float  # 0 for floats


@np.errstate(all="ignore")
def compare(name: str, model: Tensor, base: Tensor) -> Compared:
    """Over the rows that both have."""
    formats = [_format(model), _format(base)]
    allowed = sum(each.row_error for each in formats)
    coarse = tuple(each.name for each in formats if each.name.startswith(_LATTICES))
    height, width = min(model.shape[0], base.shape[0]), math.prod(model.shape[1:])
    tally, step = _Tally(height, width), max(1, BLOCK_VALUES // width)
    for start in range(0, height, step):
        stop = min(start + step, height)
        ours, theirs = (widen(t.rows(start, stop)).reshape(-1, width) for t in (model, base))
        tally.weight[start:stop] = np.einsum("ij,ij->i", theirs, theirs)
        if np.array_equal(ours, theirs):
            continue
        change = ours - theirs
        tally.row_energy[start:stop] = np.einsum("ij,ij->i", change, change)
        tally.column_energy += np.einsum("ij,ij->j", change, change)
        tally.identical = False
        tally.along += float(np.einsum("ij,ij->", change, theirs))
        if not allowed:
            tally.count(start, ~(np.abs(change) <= _float_error(formats, theirs)))
            continue
        if not coarse:
            tally.count(start, tally.out_of_order(ours, theirs, change))
        room = allowed**2 * tally.weight[start:stop] + width * _SMALLEST_STEP**2
        rows = np.flatnonzero(~(tally.row_energy[start:stop] <= room))
        exact = not formats[1].row_error
        tally.far[start + rows] = _are_far(ours[rows], theirs[rows], room[rows], exact_base=exact)
    return Compared(tally.identical, tally.moved(name, allowed, len(model.shape) > 1), coarse)


def _are_far(ours: Array, theirs: Array, room: Array, *, exact_base: bool) -> Array:
    """A row that was scaled or zeroed keeps its order. An importance matrix may cut a few large
    weights down, but it neither raises them nor moves the rest. NaN counts as far."""
    squares, width = np.square(ours - theirs), ours.shape[1]
    near = np.count_nonzero(squares <= (room / width).astype(np.float32)[:, None], axis=1)
    raised = np.einsum("ij,ij->i", squares, np.abs(ours) > np.abs(theirs)) * exact_base
    far: Array = ~((2 * near >= width) & (raised <= room))
    return far


def _format(tensor: Tensor) -> _Format:
    if tensor.kind is None:
        dtype = tensor.rows(0, 1).dtype
        return _Format("BF16" if dtype == BFLOAT16 else "F16" if dtype.itemsize == 2 else "F32", 0)
    values, size = BLOCKS[tensor.kind]
    return _Format(type_name(tensor.kind), _ROW_ERROR / 2 ** (8 * size / values) * (values > 1))


def _float_error(formats: list[_Format], values: Array) -> Array:
    names = {each.name for each in formats}
    share = max(_FLOAT_ERRORS.get(name, 0) for name in (names if len(names) > 1 else {"F32"}))
    return np.abs(values) * share + _SMALLEST_FLOAT


class _Tally:
    """The signs of a change, by row and by column."""

    def __init__(self, height: int, width: int) -> None:
        self.identical = True
        self.weight, self.row_energy = np.zeros(height), np.zeros(height)
        self.column_energy, self.far = np.zeros(width), np.zeros(height, bool)
        self._in_rows, self._in_columns = np.zeros(height, int), np.zeros(width, int)
        self.along = self._gaps = 0.0  # the first is the change times the base

    def count(self, start: int, signs: Array) -> None:
        if signs.any():
            self._in_rows[start : start + len(signs)] = signs.sum(1)
            self._in_columns += signs.sum(0)

    def out_of_order(self, ours: Array, theirs: Array, change: Array) -> Array:
        """Of each pair that has changed order, the weight that moved further."""
        our_gaps, their_gaps = np.diff(ours.ravel()), np.diff(theirs.ravel())
        at = np.flatnonzero(our_gaps * their_gaps < 0)
        at = at[at % _RUN != _RUN - 1]
        self._gaps += float(np.minimum(np.abs(our_gaps[at]), np.abs(their_gaps[at])).sum())
        flat, signs = change.ravel(), np.zeros(change.size, bool)
        signs[at + (np.abs(flat[at + 1]) > np.abs(flat[at]))] = True
        return signs.reshape(change.shape)

    def moved(self, name: str, allowed: float, is_matrix: bool) -> Moved | None:
        width, signs = len(self.column_energy), int(self._in_rows.sum())
        # Over a whole tensor rounding cancels out, so that a far smaller scaling shows.
        scaled = abs(self.along) > _SCALED * allowed * self.weight.sum() > 0
        far = self.far | (scaled and not (signs or self.far.any()))
        if not (signs or far.any()):
            return None
        rows = _confined(self._in_rows, far) if is_matrix else []
        columns = _confined(self._in_columns) if is_matrix and not rows else []
        energy = self.row_energy.sum()
        if rows or columns:
            energy = self.row_energy[rows].sum() + self.column_energy[columns].sum()
        elif allowed and signs:
            each = self._gaps / signs / _GAP_PER_CHANGE
            energy = min(energy, self.row_energy[far].sum() + each**2 * width * (~far).sum())
        size = float(np.nan_to_num(np.sqrt(energy / self.weight.sum()), nan=1, posinf=1))
        return Moved(
            tensor=name, size=float(f"{min(size, 1e6):.3g}"), rows=(*rows,), columns=(*columns,)
        )


def _confined(signs: Array, far: Array | bool = False) -> list[int]:
    lines = np.flatnonzero((signs >= _SEVERAL) | far)
    few = len(lines) <= min(_MOST_LINES, _FEW * len(signs))
    return lines.tolist() if few and signs[lines].sum() >= _CONFINED * signs.sum() else []
