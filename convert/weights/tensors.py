"""Safetensors files, read a run of rows at a time.

The safetensors library maps the file and returns whole tensors, and both count as memory in use.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from convert.errors import UserError
from convert.families.config import Size
from convert.families.interface import USE_A_GGUF
from convert.files.limits import (
    FETCH_AGAIN,
    MAX_JSON_BYTES,
    NO_PICKLES,
    as_struct,
    decode_json,
    file_size,
    megabytes,
    quoted,
)

Array = NDArray[Any]

# Values handled at once: small enough that a block and its copies stay in the processor's cache.
BLOCK_VALUES = 2**18

# numpy has no bfloat16, and importing ml_dtypes takes longer than casting a small model. These are
# opaque bytes, so that any arithmetic but `widen` fails.
BFLOAT16: np.dtype[Any] = np.dtype("V2")
DTYPES: dict[str, np.dtype[Any]] = {
    "BF16": BFLOAT16,
    "F16": np.dtype("<f2"),
    "F32": np.dtype("<f4"),
    "F64": np.dtype("<f8"),
}
_LENGTH_BYTES = 8


class Tensor(msgspec.Struct, frozen=True):
    """`rows(start, stop)` reads or computes that run of the first axis, in any float type."""

    shape: tuple[int, ...]
    rows: Callable[[int, int], Array]
    kind: int | None = None  # ggml's type, if it is read from a GGUF

    def whole(self) -> Array:
        return widen(self.rows(0, self.shape[0]))

    def transposed(self) -> "Tensor":
        """Of a small matrix: it is read whole."""
        return Tensor(self.shape[::-1], lambda start, stop: self.whole().T[start:stop])

    def blocks(self) -> Iterator[Array]:
        step = max(1, BLOCK_VALUES // math.prod(self.shape[1:]))
        for start in range(0, self.shape[0], step):
            yield self.rows(start, min(start + step, self.shape[0]))

    def picked(self, wanted: Sequence[int]) -> Iterator[Array]:
        """Those rows as float32, some at a time. `wanted` is in rising order."""
        places, start = np.asarray(wanted), 0
        for block in self.blocks():
            inside = places[(start <= places) & (places < start + len(block))] - start
            start += len(block)
            if len(inside):
                yield widen(block[inside])


Tensors = dict[str, Tensor]


class Entry(msgspec.Struct, frozen=True):
    dtype: str
    shape: Annotated[tuple[Size, ...], msgspec.Meta(max_length=8)]
    data_offsets: tuple[int, int]


def widen(rows: Array) -> Array:
    """As float32, of which a bfloat16 is the upper half."""
    if rows.dtype == BFLOAT16:
        bits: Array = rows.view("<u2").astype("<u4") << 16
        return bits.view("<f4")
    return rows.astype("<f4", copy=False)


@lru_cache(maxsize=2)
def kept_whole(tensor: Tensor) -> Array:
    """Only the pair in use stays in memory."""
    return tensor.whole()


def read_tensors(path: Path) -> dict[str, Tensor]:
    """The tensors of one file, checked against its size but not yet read."""
    size = file_size(path, "the weights file")
    with path.open("rb") as file:
        start, entries = read_entries(lambda _, n: file.read(n), size, f"The weights file ({path})")
    return {
        name: Tensor(entry.shape or (1,), partial(read_rows, path, start, entry))
        for name, entry in entries.items()
    }


def read_entries(
    read: Callable[[int, int], bytes], size: int, subject: str
) -> tuple[int, dict[str, Entry]]:
    """With where their data begins. `read` takes an offset and a length, and is called in order."""
    length = int.from_bytes(read(0, _LENGTH_BYTES), "little")
    if length > MAX_JSON_BYTES:
        raise UserError(
            f"{subject} is not safetensors, or its header is larger than the limit of "
            f"{megabytes(MAX_JSON_BYTES)}.",
            NO_PICKLES,
        )
    start = _LENGTH_BYTES + length
    if start > size:
        raise UserError(f"{subject} is cut short.", FETCH_AGAIN)
    header = decode_json(read(_LENGTH_BYTES, length), subject, dict[str, Any])
    header.pop("__metadata__", None)
    entries = as_struct(header, subject, dict[str, Entry])
    _check_layout(entries, size - start, subject)
    return start, entries


def _check_layout(entries: dict[str, Entry], room: int, subject: str) -> None:
    """Tensors must lie end to end: shared bytes would let a small file fill the disk."""
    position = 0
    for name, entry in sorted(entries.items(), key=lambda item: item[1].data_offsets):
        if entry.dtype not in DTYPES:
            raise UserError(
                f"{subject} holds {quoted(name)} as {quoted(entry.dtype)}, "
                "and loopscan converts only full-precision weights.",
                USE_A_GGUF,
            )
        end = position + math.prod(entry.shape) * DTYPES[entry.dtype].itemsize
        if entry.data_offsets != (position, end):
            raise UserError(f"{subject} is damaged at {quoted(name)}.", FETCH_AGAIN)
        position = end
    if position > room:
        raise UserError(f"{subject} is cut short.", FETCH_AGAIN)


def read_rows(path: Path, data_start: int, entry: Entry, start: int, stop: int) -> Array:
    dtype = DTYPES[entry.dtype]
    row_bytes = math.prod(entry.shape[1:]) * dtype.itemsize
    raw = np.empty((stop - start) * row_bytes, np.uint8)
    with path.open("rb") as file:
        file.seek(data_start + entry.data_offsets[0] + start * row_bytes)
        if file.readinto(raw.data) != raw.size:
            raise UserError(f"The weights file ({path}) changed while it was read.", FETCH_AGAIN)
    return raw.view(dtype).reshape(stop - start, *entry.shape[1:])
