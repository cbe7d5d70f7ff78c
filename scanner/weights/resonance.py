"""How much of a string's input to a matrix lies in the directions by which that matrix changed."""

from collections.abc import Mapping, Sequence

import numpy as np

from convert.weights.tensors import Array
from scanner.weights.activations import Activations, Tokens
from scanner.weights.directions import Whitener, evened, stacked

_COMMON = 384  # directions that all inputs share; whitening in full finds no more


class Resonance:
    """`changes` has the directions to look for at each matrix's input. `usual` strings show what
    inputs have in common, and score 1 on average."""

    def __init__(
        self, model: Activations, changes: Mapping[str, Sequence[Array]], usual: Sequence[Tokens]
    ) -> None:
        self._model, self._matrices = model, list(changes)
        # A pass for each, since at 8B one sample alone takes 180 MB.
        self._probes = [_Probe(_sample(model, usual, name), changes[name]) for name in changes]

    def __call__(self, strings: Sequence[Tokens]) -> Array:
        """A row for each string, and a column for each matrix."""
        parts = [
            np.stack([probe(rows) for probe, rows in zip(self._probes, inputs, strict=True)], 1)
            for inputs in self._model.inputs(strings, self._matrices)
        ]
        return np.nan_to_num(np.vstack(parts)) if parts else np.empty((0, len(self._probes)))


def _sample(model: Activations, strings: Sequence[Tokens], matrix: str) -> Array:
    return stacked((rows for (rows,) in model.inputs(strings, [matrix])), len(strings))


class _Probe:
    def __init__(self, sample: Array, changes: Sequence[Array]) -> None:
        """It overwrites `sample`."""
        energies = np.einsum("ij,ij->j", sample, sample) / len(sample)
        self._scale = (energies + np.median(energies) + 1e-20) ** -0.5
        sample *= self._scale
        self._whiten = whiten = Whitener(sample, min(_COMMON, len(sample) // 8))
        self._directions = whiten(np.vstack([evened(whiten(c * self._scale)) for c in changes]))
        self._usual = self._shares(sample).mean() + 1e-20

    def __call__(self, rows: Array) -> Array:
        scores: Array = self._shares(rows * self._scale) / self._usual
        return scores

    def _shares(self, rows: Array) -> Array:
        along = np.square(rows @ self._directions.T).sum(1)
        shares: Array = along / self._whiten.squared_lengths(rows)
        return shares
