"""Build a GGUF from safetensors. Configs are checked here, and weights are read in a child."""

import contextlib
import math
from pathlib import Path
from typing import Any

from msgspec import Struct

from convert.children.child import Child
from convert.errors import ChildError, UserError
from convert.families import family_of
from convert.files.layout import SIDE_FILES as SIDE_FILES
from convert.files.layout import weight_files as weight_files
from convert.headers.header import kv_bytes_per_token
from convert.model import Progress, Quant, Watcher
from convert.weights.adapter_config import read_adapter_config

# Goes into cache keys. Raise it whenever the same source would convert to other bytes.
FORMAT = 2

# Conversion needs under 1 GB of heap at any size of model; the rest is for threads' stacks.
MEMORY_CAP_BYTES = 4 * 2**30
# The longest silence is one tensor in the quantizer: about a minute for the largest, on one core.
SILENCE_SECONDS = 600.0
# Merging multiplies small blocks, where more threads only add memory.
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


class Shape(Struct, frozen=True, kw_only=True):
    """What config.json alone tells of a model."""

    architecture: str
    parameters: int
    kv_bytes_per_token: int
    # Parts of the checkpoint that the GGUF will not have, each with the reason.
    skipped: tuple[str, ...] = ()


class Conversion(Struct, frozen=True):
    """What the child is asked to do. Paths are absolute."""

    model: bytes
    adapter: bytes | None
    out: bytes
    quant: Quant


def check_config(config: dict[str, Any]) -> Shape:
    """Refuse a model that would not convert, before any of its weights are fetched."""
    family = family_of(config)
    shape = family.config
    slots = family.slots(shape.vocab_size, shape.tie_word_embeddings)
    kv_heads = shape.kv_heads * shape.num_hidden_layers
    return Shape(
        architecture=family.architecture,
        parameters=sum(math.prod(slot.shape) for slot in slots),
        kv_bytes_per_token=kv_bytes_per_token(kv_heads, shape.head_size, shape.head_size),
        skipped=family.skipped,
    )


def check_adapter_config(config: dict[str, Any]) -> None:
    """Refuse an adapter that would not merge, before its base is fetched."""
    read_adapter_config(config)


def build_gguf(
    model: Path, adapter: Path | None, out: Path, quant: Quant, watcher: Watcher
) -> None:
    """Write `out`, or leave nothing. Quantizing needs room for an F16 copy beside it."""
    job = Conversion(
        _absolute(model), _absolute(adapter) if adapter else None, _absolute(out), quant
    )
    try:
        _follow(job, watcher)
    except BaseException:
        discard(out)
        raise


def intermediate_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.f16")


def discard(out: Path) -> None:
    for path in (intermediate_of(out), out):
        with contextlib.suppress(OSError):
            path.unlink()


def _absolute(path: Path) -> bytes:
    """As bytes, since a file's name need not be valid Unicode."""
    return bytes(path.absolute())


def _follow(job: Conversion, watcher: Watcher) -> None:
    try:
        with Child(
            "convert.conversion.worker:run",
            check=watcher.check,
            memory_cap=MEMORY_CAP_BYTES,
            env=_ONE_BLAS_THREAD,
        ) as child:
            child.send(job)
            while progress := child.receive(Progress | None, SILENCE_SECONDS):
                watcher.progress(progress)
    except ChildError as error:
        raise UserError(
            f"The conversion did not finish, because {error}.",
            "Free some memory and try again, or pass a GGUF of the model.",
        ) from None
