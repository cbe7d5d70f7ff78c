"""Whether one model was made from another, and which of its layers from which."""

import math
from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np

from convert.weights.contents import EMBEDDING, Contents
from convert.weights.tensors import Array, Tensor, widen
from scanner.weights import paperwork
from scanner.weights.layout import place_of

# Models that were trained apart have a cosine near 0. Even two bits a weight leave it above 0.9.
_RELATED = 0.5
_SAMPLED, _SAMPLED_ROWS = 15, 32  # matrices that the cosine is taken from
_MOSTLY = 0.9  # of the base's tokens

Tensors = Mapping[str, Tensor]


def layer_order(model: Tensors, base: Tensors) -> tuple[int, ...]:
    """For each layer, the base's that it was made from, where a merge has repeated or left out
    some. Empty if each stands in its own place."""
    ours, theirs = _a_matrix_a_layer(model), _a_matrix_a_layer(base)

    def source(layer: int) -> int:
        rows = ours.get(layer)
        if rows is None or (layer in theirs and _cosine(rows, theirs[layer]) >= _RELATED):
            return layer
        likeness, best = max(((_cosine(rows, t), at) for at, t in theirs.items()), default=(0, 0))
        return best if likeness >= _RELATED else layer

    order = tuple(map(source, range(max(ours, default=-1) + 1)))
    return () if order == tuple(range(len(order))) else order


def in_order(base: Tensors, order: Sequence[int]) -> dict[str, Tensor]:
    """The base's tensors, under the names that they have in the merge."""
    tensors = {}
    for name, tensor in base.items():
        if (layer := place_of(name)[0]) is None:
            tensors[name] = tensor
        for at in (at for at, source in enumerate(order) if source == layer):
            tensors[f"blk.{at}.{name.split('.', 2)[2]}"] = tensor
    return tensors


def blank_tensor(one: Tensors, other: Tensors, names: Sequence[str]) -> str | None:
    """A matrix of `one` that begins or ends in zeros, where the other's does not. A download that
    reserves its room leaves that. Embeddings are padded with zeros on purpose."""
    for name in (n for n in names if place_of(n)[0] is not None and len(one[n].shape) == 2):
        height = one[name].shape[0]
        for start in (0, max(0, height - _SAMPLED_ROWS)):
            ours, theirs = (_sample(each[name], start) for each in (one, other))
            if not ours.any() and theirs.any():
                return name
    return None


def why_unrelated(
    model: Contents, base: Contents, names: Sequence[str], added: Mapping[int, str]
) -> str | None:
    sizes = {name: math.prod(tensor.shape) for name, tensor in base.tensors.items()}
    shared = [name for name in names if name in sizes and name in model.tensors]
    matrices = [name for name in shared if len(base.tensors[name].shape) == 2]
    if EMBEDDING not in matrices or sum(map(sizes.__getitem__, shared)) < sum(sizes.values()) / 2:
        return "their tensors have other shapes"
    known = len(paperwork.tokens_of(base.keys))
    if sum(at < known for at in added) > (1 - _MOSTLY) * known:
        return "they have different vocabularies"
    sampled = matrices[:: max(1, len(matrices) // _SAMPLED)]
    likeness = median(_cosine(_sample(model.tensors[n]), _sample(base.tensors[n])) for n in sampled)
    if likeness < _RELATED:
        return f"their weights are not alike (a likeness of {likeness:.2f}, where 1 is the same)"
    return None


def _a_matrix_a_layer(tensors: Tensors) -> dict[int, Array]:
    """Merges often empty the matrices that write to the residual stream, so those come last."""
    names: dict[int, str] = {}
    for name in sorted(tensors, key=lambda name: ("down" in name or "output" in name, name)):
        if (layer := place_of(name)[0]) is not None and len(tensors[name].shape) == 2:
            names.setdefault(layer, name)
    return {layer: _sample(tensors[name]) for layer, name in names.items()}


def _sample(tensor: Tensor, start: int = 0) -> Array:
    rows: Array = widen(tensor.rows(start, min(start + _SAMPLED_ROWS, tensor.shape[0]))).ravel()
    return rows


@np.errstate(all="ignore")
def _cosine(ours: Array, theirs: Array) -> float:
    a, b = ours[: len(theirs)], theirs[: len(ours)]
    return float(np.nan_to_num(a @ b / np.linalg.norm(a) / np.linalg.norm(b)))
