"""Write an F16 GGUF as a stream: all the tensors' descriptions first, then their rows."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import gguf
import numpy as np

from convert.errors import UserError
from convert.files.limits import FETCH_AGAIN, quoted
from convert.weights.tensors import BFLOAT16, Array, Tensor, widen

_HALF_SIGN = 0x8000
_HALF_INFINITY = 0x7C00

# Looking each bfloat16 up is several times faster than numpy's cast, and rounds the same.
with np.errstate(all="ignore"):
    _HALF_OF = widen(np.arange(2**16, dtype="<u2").view(BFLOAT16)).astype("<f2")


class Output(Tensor, frozen=True):
    """A tensor as it is to be stored."""

    experts: int = 0  # how many matrices its rows are shared between, if it is a stack of them
    exact: bool = False

    @property
    def halved(self) -> bool:
        """Norms and biases stay in float32, as llama.cpp requires."""
        return len(self.shape) > 1 and not self.exact

    @property
    def axes(self) -> tuple[int, ...]:
        if not self.experts:
            return self.shape
        return (self.experts, self.shape[0] // self.experts, self.shape[1])


@np.errstate(all="ignore")  # Each block is checked for what numpy would warn of.
def write_gguf(
    path: Path,
    architecture: str,
    keys: Mapping[str, object],
    tensors: Mapping[str, Output],
    progress: Callable[[int, int], None],
) -> None:
    """`progress` is told how many values have been written, of how many."""
    _write_header(path, architecture, keys, tensors)
    done, total = 0, sum(math.prod(tensor.shape) for tensor in tensors.values())
    with path.open("r+b") as file:  # Appending would make the file anew, had it been discarded.
        file.seek(0, os.SEEK_END)
        for name, tensor in tensors.items():
            file.write(_padding(file.tell()))
            for block in _blocks(name, tensor):
                file.write(block.data)
                done += block.size
                progress(done, total)
        file.write(_padding(file.tell()))


def _write_header(
    path: Path, architecture: str, keys: Mapping[str, object], tensors: Mapping[str, Output]
) -> None:
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_type("model")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    for key, value in keys.items():
        # llama.cpp wants its counts and ids unsigned, and gguf would write them signed.
        if type(value) is int:
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, tensor in tensors.items():
        dtype = np.dtype(np.float16 if tensor.halved else np.float32)
        writer.add_tensor_info(name, tensor.axes, dtype, math.prod(tensor.shape) * dtype.itemsize)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()


def _padding(position: int) -> bytes:
    return bytes(-position % gguf.GGUF_DEFAULT_ALIGNMENT)


def _blocks(name: str, tensor: Output) -> Iterator[Array]:
    for rows in tensor.blocks():
        block = _half(rows) if tensor.halved else widen(rows)
        if not _finite(block):
            raise UserError(
                f"The tensor {quoted(name)} holds a value that is not a number, "
                "or is too large for 16 bits.",
                FETCH_AGAIN,
            )
        yield block


def _half(rows: Array) -> Array:
    if rows.dtype == BFLOAT16:
        return _HALF_OF.take(rows.view(np.uint16), mode="wrap")
    return np.ascontiguousarray(rows, "<f2")


def _finite(block: Array) -> bool:
    if block.itemsize == 4:
        return bool(np.isfinite(block).all())
    # numpy has no fast arithmetic on float16, so the bits are compared: positives, then negatives.
    return bool(
        block.view("<i2").max() < _HALF_INFINITY
        and block.view("<u2").max() < _HALF_SIGN | _HALF_INFINITY
    )
