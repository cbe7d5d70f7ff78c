"""Write a GGUF as a stream: all the tensors' descriptions first, then their rows."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np

from convert.conversion.narrowing import Narrowing
from convert.errors import UserError
from convert.files.limits import FETCH_AGAIN, quoted
from convert.weights.tensors import Array, Tensor, widen

# Is told how much has been done, of how much.
Report = Callable[[int, int], None]


class Output(Tensor, frozen=True):
    """A tensor as it is to be stored."""

    experts: int = 0  # how many matrices its rows are shared between, if it is a stack of them
    exact: bool = False

    @property
    def halved(self) -> bool:
        """Norms and biases stay in float32, as llama.cpp requires."""
        return len(self.shape) > 1 and not self.exact


class Encoded(NamedTuple):
    shape: tuple[int, ...]
    kind: gguf.GGMLQuantizationType
    blocks: Iterable[Array]


def write_model(
    path: Path,
    architecture: str,
    keys: Mapping[str, object],
    tensors: Mapping[str, Output],
    narrow: Narrowing,
    progress: Report,
) -> None:
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_type("model")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{narrow.half}"])
    for key, value in keys.items():
        # llama.cpp wants its counts and ids unsigned, and gguf would write them signed.
        if type(value) is int:
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    write(writer, path, {name: encoded(name, t, narrow) for name, t in tensors.items()}, progress)


def encoded(name: str, tensor: Output, narrow: Narrowing) -> Encoded:
    def blocks() -> Iterator[Array]:
        for rows in tensor.blocks():
            block = narrow.bits(rows) if tensor.halved else widen(rows)
            if not (narrow.is_finite(block) if tensor.halved else np.isfinite(block).all()):
                raise UserError(
                    f"The tensor {quoted(name)} holds a value that is not a number, "
                    "or is too large for 16 bits.",
                    FETCH_AGAIN,
                )
            yield block

    shape = tensor.shape
    if tensor.experts:
        shape = (tensor.experts, shape[0] // tensor.experts, shape[1])
    kind = gguf.GGMLQuantizationType[narrow.half if tensor.halved else "F32"]
    return Encoded(shape, kind, blocks())


@np.errstate(all="ignore")  # Each block is checked for what numpy would warn of.
def write(
    writer: gguf.GGUFWriter, path: Path, tensors: Mapping[str, Encoded], progress: Report
) -> None:
    done = total = 0
    for name, (shape, kind, _) in tensors.items():
        size = math.prod(gguf.quant_shape_to_byte_shape(shape, kind))
        writer.add_tensor_info(name, shape, np.dtype("<f4"), size, raw_dtype=kind)
        total += size
    with closing(writer):
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    with path.open("r+b") as file:  # Appending would make the file anew, had it been discarded.
        file.seek(0, os.SEEK_END)
        for tensor in tensors.values():
            file.write(_padding(file.tell()))
            for block in tensor.blocks:
                done += file.write(np.ascontiguousarray(block).data)
                progress(done, total)
        file.write(_padding(file.tell()))


def _padding(position: int) -> bytes:
    return bytes(-position % gguf.GGUF_DEFAULT_ALIGNMENT)
