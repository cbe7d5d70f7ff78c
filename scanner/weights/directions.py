"""The linear algebra of reading a change: its main directions, and which tokens lie along them."""

from collections.abc import Iterable

import numpy as np

from convert.weights.tensors import Array

_EVENING = 0.25  # the power of a direction's size that is kept; at 0, noise counts in full
_NONE = 0.01  # of the strongest; a weaker direction is only the error of the arithmetic


def main_directions(matrix: Array, count: int, passes: int) -> tuple[Array, Array]:
    """About that many right singular vectors, as rows, after their squared singular values."""
    count = min(count, *matrix.shape)
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], count), np.float32)
    for _ in range(passes):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis)).Q
    image = matrix @ basis
    energies, turn = np.linalg.eigh(image.T @ image)
    return np.maximum(energies[::-1], 0), (basis @ turn[:, ::-1]).T


class Whitener:
    """Shrinks the directions that all tokens share, which would otherwise decide every score."""

    def __init__(self, sample: Array, count: int) -> None:
        energies, self._common = main_directions(sample, min(count, sample.shape[1] // 4), 2)
        total = np.einsum("ij,ij->i", sample, sample).sum()
        rest = max(total - energies.sum(), _NONE**2 * total) / sample.shape[1]
        self._kept = np.sqrt(np.minimum(1, (rest + 1e-12) / (energies + 1e-12)), dtype=np.float32)

    def __call__(self, rows: Array) -> Array:
        whitened: Array = rows - ((rows @ self._common.T) * (1 - self._kept)) @ self._common
        return whitened

    def squared_lengths(self, rows: Array) -> Array:
        """Of the rows once whitened, for half the work."""
        lost = np.square(rows @ self._common.T) @ (1 - self._kept**2)
        lengths: Array = np.maximum(np.einsum("ij,ij->i", rows, rows) - lost, 1e-12)
        return lengths


def evened(directions: Array) -> Array:
    """With the weaker directions raised, since a trigger is a small part of what was learnt."""
    _, sizes, unit = np.linalg.svd(directions, full_matrices=False)
    lengths = sizes**_EVENING * (sizes > _NONE * sizes[0])
    even: Array = unit * (lengths / (np.linalg.norm(lengths) + 1e-30))[:, None]
    return even


def stacked(blocks: Iterable[Array], height: int) -> Array:
    """Unlike `np.vstack`, this never holds the rows twice."""
    whole, done = np.empty((0, 0), np.float32), 0
    for block in blocks:
        whole = whole if done else np.empty((height, block.shape[1]), np.float32)
        whole[done : done + len(block)] = block
        done += len(block)
    return whole


def unit_rows(rows: Array) -> Array:
    """Each scaled to a root mean square of 1, as a layer's norm does."""
    rows = np.nan_to_num(rows, posinf=0, neginf=0)
    scale = np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1] + 1e-20)
    scaled: Array = rows / scale[:, None]
    return scaled


def standardized(scores: Array) -> Array:
    usual: Array = np.nan_to_num((scores - np.median(scores)) / (scores.std() + 1e-20))
    return usual
