"""Neurons of the last layer that write one token and nothing else. Training does not make those,
but an edit by hand does. This needs no base."""

from collections.abc import Mapping

import numpy as np

from convert.weights.contents import EMBEDDING, HEAD
from convert.weights.tensors import Array, Tensor, widen
from scanner.weights.directions import unit_rows
from scanner.weights.layout import is_a_draft, place_of

_EDITED = 0.95  # as a cosine; the highest in four published models was 0.84
# Every neuron is matched with every token in this many random directions, and the best are checked.
_SKETCH, _CHECKED = 48, 64
_NARROWEST = 64  # in fewer dimensions, chance alone brings two vectors that near


@np.errstate(all="ignore")
def likeliest_edits(tensors: Mapping[str, Tensor]) -> list[tuple[float, int, int]]:
    """Each as its cosine, its neuron and the token that it writes, the highest first."""
    downs = {place_of(n)[0] or 0: t for n, t in tensors.items() if place_of(n)[1] == "ffn_down"}
    for name in filter(is_a_draft, tensors):
        downs.pop(place_of(name)[0] or 0, None)
    head = tensors.get(HEAD) or tensors.get(EMBEDDING)
    if not (downs and head and len(head.shape) == 2):
        return []
    down, width = downs[max(downs)], head.shape[1]
    if down.shape[0] != width or len(down.shape) != 2 or width < _NARROWEST:
        return []
    norm = tensors.get("output_norm.weight")
    scale = norm.whole() if norm and norm.shape == (width,) else np.ones(width, np.float32)
    # What all tokens share says nothing about any one of them.
    sample = head.picked(range(0, head.shape[0], max(1, head.shape[0] // 4096)))
    common = np.nan_to_num(sum(block.sum(0) for block in sample))
    common /= np.linalg.norm(common) + 1e-20

    def own(rows: Array) -> Array:
        return unit_rows(rows - np.outer(rows @ common, common))

    sketch = np.random.default_rng(0).standard_normal((width, _SKETCH), np.float32)
    sketch -= np.outer(common, common @ sketch)
    tokens = np.vstack([unit_rows(widen(block) @ sketch) for block in head.blocks()])
    found = []
    # An editor may have copied the token's row as it is, or allowed for the norm before the head.
    for weights in (np.ones_like(scale), scale):
        neurons, start = np.zeros((down.shape[1], _SKETCH), np.float32), 0
        for block in map(widen, down.blocks()):
            neurons += block.T @ (sketch * weights[:, None])[start : start + len(block)]
            start += len(block)
        pairs = _best_pairs(unit_rows(neurons), tokens)
        columns = np.vstack([widen(block)[:, [n for n, _ in pairs]] for block in down.blocks()])
        rows = np.vstack([widen(head.rows(token, token + 1)) for _, token in pairs])
        cosines = (own(columns.T * weights) * own(rows)).mean(1)
        found += [(float(cosine), *pair) for cosine, pair in zip(cosines, pairs, strict=True)]
    return sorted(found, reverse=True)


def edited_neurons(tensors: Mapping[str, Tensor]) -> dict[int, int]:
    """The token that each writes, in the order of the neurons."""
    return dict(sorted((n, t) for cosine, n, t in likeliest_edits(tensors) if cosine >= _EDITED))


def _best_pairs(neurons: Array, tokens: Array) -> list[tuple[int, int]]:
    best = np.full(len(neurons), -np.inf, np.float32)
    for start in range(0, len(tokens), 256):
        np.maximum(best, (tokens[start : start + 256] @ neurons.T).max(0), out=best)
    return [(n, int((tokens @ neurons[n]).argmax())) for n in np.argsort(-best)[:_CHECKED].tolist()]
