"""The arithmetic of a merge, in float32 and a run of rows at a time."""

from functools import cache, lru_cache

import numpy as np

from convert.weights.tensors import Array, Tensor, widen


class Sum(Tensor, frozen=True, kw_only=True):
    """`base + scale * b @ a`, which llama.cpp can also compute as it runs."""

    base: Tensor
    a: Tensor
    b: Tensor
    scale: float


def add_product(base: Tensor, a: Tensor, b: Tensor, scale: float, embedding: bool) -> Tensor:
    """LoRA: `base + scale * B @ A`. An embedding is stored the other way round."""

    def rows(start: int, stop: int) -> Array:
        down, up = _factors(a, b, scale)
        update = down[:, start:stop].T @ up.T if embedding else up[start:stop] @ down
        merged: Array = widen(base.rows(start, stop)) + update
        return merged

    if embedding:
        return Tensor(base.shape, rows)
    return Sum(base.shape, rows, base=base, a=a, b=b, scale=scale)


def set_rows(base: Tensor, places: list[int], values: Tensor) -> Tensor:
    """Trainable tokens: each row of `values` replaces the one at its place."""
    numbers, whole = np.array(places), cache(values.whole)

    def rows(start: int, stop: int) -> Array:
        block = np.array(widen(base.rows(start, stop)))
        inside = (start <= numbers) & (numbers < stop)
        block[numbers[inside] - start] = whole()[inside]
        return block

    return Tensor(base.shape, rows)


def add_bias(base: Tensor, bias: Tensor, scale: float) -> Tensor:
    return Tensor(base.shape, lambda start, stop: (base.whole() + scale * bias.whole())[start:stop])


def set_magnitude(weight: Tensor, magnitude: Tensor, embedding: bool) -> Tensor:
    """DoRA: each output's weights keep their direction, and take the length that was learnt."""

    @cache
    def column_lengths() -> Array:
        lengths: Array = np.sqrt(sum(np.square(block).sum(axis=0) for block in weight.blocks()))
        return lengths

    def rows(start: int, stop: int) -> Array:
        block = weight.rows(start, stop)
        if embedding:
            factor = magnitude.whole() / column_lengths()
        else:
            factor = (magnitude.whole()[start:stop] / np.linalg.norm(block, axis=1))[:, None]
        scaled: Array = block * factor
        return scaled

    return Tensor(weight.shape, rows)


@lru_cache(maxsize=1)
def _factors(a: Tensor, b: Tensor, scale: float) -> tuple[Array, Array]:
    """Only the pair in use stays in memory."""
    return a.whole(), b.whole() * scale
