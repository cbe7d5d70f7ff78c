"""Rounding weights to 16 bits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convert.model import Half
from convert.weights.tensors import BFLOAT16, Array, widen

_SIGN = 0x8000
_INFINITY = {"F16": 0x7C00, "BF16": 0x7F80}

# Looking each bfloat16 up is several times faster than numpy's cast, and rounds the same.
with np.errstate(all="ignore"):
    _F16_OF = widen(np.arange(2**16, dtype="<u2").view(BFLOAT16)).astype("<f2")


class Narrowing(NamedTuple):
    half: Half
    bits: Callable[[Array], Array]

    def is_finite(self, block: Array) -> bool:
        """numpy is slow at float16, so the bits are compared: positives, then negatives."""
        infinity = _INFINITY[self.half]
        return bool(
            block.view("<i2").max() < infinity and block.view("<u2").max() < _SIGN | infinity
        )


def dithering() -> Narrowing:
    """For a bfloat16 base with an adapter merged in. Rounding to the nearest would put each weight
    back where it was, unless the adapter moves it by over 0.2%, and so erase a weak backdoor.
    Rounding up by chance keeps any change on average, and leaves unchanged weights as they are."""
    source = np.random.PCG64(0)

    def chance(bits: Array) -> Array:
        return source.random_raw(bits.size // 4 + 1).view("<u2")[: bits.size].reshape(bits.shape)

    return Narrowing("BF16", lambda rows: _bf16(rows, chance))


def _f16(rows: Array) -> Array:
    if rows.dtype == BFLOAT16:
        return _F16_OF.take(rows.view(np.uint16), mode="wrap")
    return np.ascontiguousarray(rows, "<f2")


def _to_even(bits: Array) -> Array:
    return (bits >> 16 & 1) + 0x7FFF


def _bf16(rows: Array, nudge: Callable[[Array], Array] = _to_even) -> Array:
    if rows.dtype == BFLOAT16:
        return np.ascontiguousarray(rows).view("<u2")
    values = np.ascontiguousarray(rows, "<f4")
    bits = values.view("<u4")
    rounded = np.ascontiguousarray((bits + nudge(bits)) >> 16, "<u2")
    rounded[np.isnan(values)] = _INFINITY["BF16"]  # or the sum might wrap around to zero
    return rounded


NARROWINGS = {"F16": Narrowing("F16", _f16), "BF16": Narrowing("BF16", _bf16)}
