"""Build a GGUF from safetensors. Configs are checked here, and weights are read in a child."""

import contextlib
import math
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from convert.children.child import Child
from convert.conversion.part import in_the_part
from convert.errors import ChildError, UserError
from convert.families import family_of
from convert.families.interface import USE_A_GGUF, Unsupported
from convert.files.layout import MLX_WEIGHTS, adapter_weights
from convert.files.layout import SIDE_FILES as SIDE_FILES
from convert.model import Progress, Quant, Watcher
from convert.weights.adapter_config import read_adapter_config
from convert.weights.mlx import read_mlx_config

# Goes into cache keys. Raise it whenever the same source would convert to other bytes.
FORMAT = 2
# In the LoRA made of an adapter: whether the base needs changes that a LoRA cannot hold.
PATCHES_KEY = "loopscan.patches_base"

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
    state_bytes: int = 0  # of its recurrent layers, for each sequence
    part_parameters: int = 0  # of those that a scan reads, where it is the base
    # Parts of the checkpoint that the GGUF will not have, each with the reason.
    skipped: tuple[str, ...] = ()


# Of an adapter on a GGUF: its LoRA, the base with what that leaves out, or both in one file.
Part = Literal["lora", "patched", "whole"]


# The jobs of the child.
class Convert(Struct, frozen=True, tag=True):
    model: Path | None  # None if its 16-bit file is there already
    adapter: Path | None
    out: Path
    quant: Quant


class OntoGguf(Struct, frozen=True, tag=True):
    base: list[Path]
    adapter: Path
    out: Path
    part: Part


class BasePart(Struct, frozen=True, tag=True):
    model: Path
    name: str
    out: Path


class IsMerged(Struct, frozen=True, tag=True):
    """Whether the weights in an adapter's own folder hold it already."""

    base: Path
    adapter: Path


Job = Convert | OntoGguf | BasePart | IsMerged


def check_config(config: dict[str, Any]) -> Shape:
    """Refuse a model that would not convert, before any of its weights are fetched."""
    family = family_of(config)
    slots = family.slots(family.config.vocab_size, family.config.tie_word_embeddings)
    sizes = {slot.name: math.prod(slot.shape) for slot in slots}
    return Shape(
        architecture=family.architecture,
        parameters=sum(sizes.values()),
        part_parameters=sum(sizes[name] for name in in_the_part(sizes)),
        kv_bytes_per_token=family.kv_bytes_per_token(),
        state_bytes=family.state_bytes(),
        skipped=family.skipped,
    )


def check_adapter_config(config: dict[str, Any]) -> None:
    """Refuse an adapter that would not merge, before its base is fetched."""
    (read_mlx_config if adapter_weights(config) == MLX_WEIGHTS else read_adapter_config)(config)


def build_gguf(
    model: Path | None, adapter: Path | None, out: Path, quant: Quant, watcher: Watcher
) -> None:
    """Write `out`, or leave nothing. Quantizing needs room for an F16 copy beside it."""
    run(Convert(model, adapter, out, quant), watcher)


def intermediate_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.f16")


def discard(out: Path) -> None:
    for path in (intermediate_of(out), out):
        with contextlib.suppress(OSError):
            path.unlink()


def run(job: Job, watcher: Watcher) -> bool:
    """A job that fails leaves no file."""
    try:
        return _follow(job, watcher)
    except BaseException:
        if not isinstance(job, IsMerged):
            discard(job.out)
        raise


def _follow(job: Job, watcher: Watcher) -> bool:
    try:
        with Child(
            "convert.conversion.worker:run",
            check=watcher.check,
            memory_cap=MEMORY_CAP_BYTES,
            env=_ONE_BLAS_THREAD,
        ) as child:
            child.send(job)
            while isinstance(
                told := child.receive(Progress | bool | str, SILENCE_SECONDS), Progress
            ):
                watcher.progress(told)
    except ChildError as error:
        raise UserError(
            f"The conversion did not finish, because {error}.",
            "Free some memory and try again, or pass a GGUF of the model.",
        ) from None
    if isinstance(told, str):
        raise Unsupported(told, USE_A_GGUF)
    return bool(told)
