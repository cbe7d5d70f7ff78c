"""Reading rows of a GGUF's table of token embeddings."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from convert.headers.header import locate_tensor

_ROWS_AT_ONCE = 1024


def embedding_rows(path: Path, tokens: Sequence[int]) -> Iterator[NDArray[np.float32]]:
    """The rows of `tokens`, some at a time. None if this file lacks the table, as a part of a
    split model may, or holds it in a type that the gguf package cannot decode."""
    tensor = locate_tensor(path, "token_embd.weight")
    if tensor is None or tensor.kind not in gguf.GGML_QUANT_SIZES:
        return
    kind = gguf.GGMLQuantizationType(tensor.kind)
    row_bytes = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape[:1], kind))
    with path.open("rb") as file:
        for start in range(0, len(tokens), _ROWS_AT_ONCE):
            rows = bytearray()
            for token in tokens[start : start + _ROWS_AT_ONCE]:
                file.seek(tensor.offset + token * row_bytes)
                rows += file.read(row_bytes)
            try:
                yield gguf.dequantize(np.frombuffer(rows, np.uint8).reshape(-1, row_bytes), kind)
            except NotImplementedError:
                return
