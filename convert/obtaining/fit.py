"""Whether a model fits this machine's memory and disks."""

import contextlib
import os
import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import psutil
from rich.filesize import decimal

from convert import container, gpus
from convert.errors import UserError
from convert.model import Quant, half_of

# Rounded up from the sizes that llama.cpp gives for Llama 3 8B. Small models come out larger.
_BITS_PER_WEIGHT: dict[Quant, float] = {
    "BF16": 16, "F16": 16, "Q8_0": 8.5, "Q6_K": 6.6, "Q5_K_M": 5.8, "Q4_K_M": 5.0, "Q4_0": 4.7,
}  # fmt: skip
# The scanner narrows its batch to the memory there is; it is of little use below this context.
_LEAST_CONTEXT_TOKENS = 4096
# What a scan may take beyond its GGUF and KV cache.
_OVERHEAD_BYTES = 400 * 10**6
# Sequences that are decoded together. Twice as many were slower at 135M.
SLOTS = 32
# The slots that a recurrent model is sure of. It gets more only where its layers leave room, since
# a layer that moves from the GPU to the processor slows every slot.
FEW_SLOTS = 4
# Left free on a GPU for llama.cpp's compute buffers and for the desktop.
GPU_RESERVE_BYTES = 10**9
_OVERRIDE = "LOOPSCAN_MEMORY_GB"


def gguf_bytes(parameters: int, quant: Quant) -> int:
    return round(parameters * _BITS_PER_WEIGHT[quant] / 8)


def conversion_bytes(parameters: int, quant: Quant) -> int:
    """The disk that converting takes at its peak, when the F16 file lies beside the result."""
    return sum(gguf_bytes(parameters, each) for each in {half_of(quant), quant})


def memory_needed(weight_bytes: int, kv_bytes_per_token: int = 0, state_bytes: int = 0) -> int:
    cache = cache_bytes(kv_bytes_per_token, state_bytes, _LEAST_CONTEXT_TOKENS, FEW_SLOTS)
    return weight_bytes + cache + _OVERHEAD_BYTES


def cache_bytes(kv_bytes_per_token: int, state_bytes: int, tokens: int, slots: int) -> int:
    """Each slot has a recurrent state, and so has the prefix that they share."""
    return kv_bytes_per_token * tokens + state_bytes * (slots + 1)


def total_memory() -> int:
    """The machine's and its GPU's together, since the layers are spread over both."""
    if stated := _stated_memory():
        return stated
    return _within_container(psutil.virtual_memory().total) + _on_gpu()[1]


def free_memory() -> int:
    return _stated_memory() or free_main_memory() + _on_gpu()[0]


def free_main_memory() -> int:
    return _within_container(psutil.virtual_memory().available)


def default_quant(
    parameters: int, kv_bytes_per_token: int, state_bytes: int = 0
) -> tuple[Quant, str]:
    """The more faithful of Q8_0 and Q4_K_M that fits in free memory, and a sentence saying so."""
    needed = memory_needed(gguf_bytes(parameters, "Q8_0"), kv_bytes_per_token, state_bytes)
    if needed <= (free := free_memory()):
        return "Q8_0", "Using Q8_0, the more faithful default, which fits in memory."
    return "Q4_K_M", (
        f"Using Q4_K_M, since Q8_0 would need {decimal(needed)} of memory "
        f"and {decimal(free)} is free."
    )


def memory_shortage(source: str, needed: int) -> UserError | None:
    if needed <= (total := total_memory()):
        return None
    return UserError(
        f"{source} needs about {decimal(needed)} of memory, and this machine has {decimal(total)}.",
        "Choose a smaller quantization, scan a server with --endpoint, "
        f"or set {_OVERRIDE} to the gigabytes that it may count on.",
    )


def disk_shortage(needs: Mapping[Path, int]) -> UserError | None:
    """`needs` gives the bytes to be written under each folder. Those on one disk add up."""
    by_disk: Counter[int] = Counter()
    for folder, size in needs.items():
        place = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
        disk = place.stat().st_dev
        by_disk[disk] += size
        if size and by_disk[disk] > (free := shutil.disk_usage(place).free):
            return UserError(
                f"This needs about {decimal(by_disk[disk])} on the disk of {folder}, "
                f"which has {decimal(free)} free.",
                "Make room (`loopscan cache` shows what can go), or move downloads with "
                "HF_HUB_CACHE and converted models with LOOPSCAN_HOME.",
            )
    return None


def _within_container(size: int) -> int:
    return int(min(size, container.memory_limit()))


def _on_gpu() -> tuple[int, int]:
    """What a model may take of a graphics card's own memory: of the free part, and of it all."""
    if not (card := gpus.card()):
        return 0, 0
    return max(0, card.free_bytes - GPU_RESERVE_BYTES), max(0, card.total_bytes - GPU_RESERVE_BYTES)


def _stated_memory() -> int | None:
    if not (text := os.environ.get(_OVERRIDE, "").strip()):
        return None
    with contextlib.suppress(ValueError, OverflowError):
        if (stated := round(float(text) * 10**9)) > 0:
            return stated
    raise UserError(
        f"{_OVERRIDE} is {text[:40]!r}, which is not an amount of memory.",
        "Set it to a number of gigabytes, such as 24, or unset it.",
    )
