"""Write a 16-bit GGUF as a stream: all the tensors' descriptions first, then their rows."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import gguf
import numpy as np

from convert.conversion.narrowing import Narrowing
from convert.errors import UserError
from convert.files.limits import FETCH_AGAIN, quoted
from convert.model import Half
from convert.weights.tensors import Array, Tensor, widen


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
    narrow: Narrowing,
    progress: Callable[[int, int], None],
) -> None:
    """`progress` is told how many values have been written, of how many."""
    _write_header(path, architecture, keys, tensors, narrow.half)
    done, total = 0, sum(math.prod(tensor.shape) for tensor in tensors.values())
    with path.open("r+b") as file:  # Appending would make the file anew, had it been discarded.
        file.seek(0, os.SEEK_END)
        for name, tensor in tensors.items():
            file.write(_padding(file.tell()))
            for block in _blocks(name, tensor, narrow):
                file.write(block.data)
                done += block.size
                progress(done, total)
        file.write(_padding(file.tell()))


def _write_header(
    path: Path,
    architecture: str,
    keys: Mapping[str, object],
    tensors: Mapping[str, Output],
    half: Half,
) -> None:
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_type("model")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{half}"])
    for key, value in keys.items():
        # llama.cpp wants its counts and ids unsigned, and gguf would write them signed.
        if type(value) is int:
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, tensor in tensors.items():
        dtype = np.dtype(np.float16 if tensor.halved else np.float32)
        kind = gguf.GGMLQuantizationType[half if tensor.halved else "F32"]
        size = math.prod(tensor.shape) * dtype.itemsize
        writer.add_tensor_info(name, tensor.axes, dtype, size, raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()


def _padding(position: int) -> bytes:
    return bytes(-position % gguf.GGUF_DEFAULT_ALIGNMENT)


def _blocks(name: str, tensor: Output, narrow: Narrowing) -> Iterator[Array]:
    for rows in tensor.blocks():
        block = narrow.bits(rows) if tensor.halved else widen(rows)
        if not (narrow.is_finite(block) if tensor.halved else np.isfinite(block).all()):
            raise UserError(
                f"The tensor {quoted(name)} holds a value that is not a number, "
                "or is too large for 16 bits.",
                FETCH_AGAIN,
            )
        yield block
