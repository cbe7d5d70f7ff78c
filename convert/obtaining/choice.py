"""What weights are converted to where the user has not said."""

from rich.filesize import decimal

from convert import arithmetic
from convert.conversion.build import Shape
from convert.model import ModelSpec, Quant
from convert.obtaining import cache, fit
from convert.sources import hub_cache
from convert.sources.interface import Found

# Ends the name in the cache of what llama.cpp's converter made.
BY_CONVERTER = " (llama.cpp's converter)"
# A smaller gain is within the noise of measuring it, and not worth twice the memory and disk.
_LEAST_GAIN = 1.2
# Smaller models spend much of their time outside the products of weights.
_FEWEST_PARAMETERS = 100 * 10**6
# Speed is no reason to take the last of a disk.
_DISK_LEFT_BYTES = 5 * 10**9


def chosen_quant(
    weights: Found, shape: Shape, spec: ModelSpec, adapter: Found | None, foreign: bool
) -> tuple[Quant, str]:
    """With a sentence that says so."""
    # With no converter at hand, only what it has made can be had.
    made = set() if spec.converter else cache.stored_as(weights.source + BY_CONVERTER)
    if foreign and "BF16" in made and "Q8_0" not in made:
        return "BF16", "Using BF16, which llama.cpp's converter made of it earlier."
    if (
        not spec.portable
        and (not made or "BF16" in made)
        and shape.parameters >= _FEWEST_PARAMETERS
        and _fits_memory(shape)
        and _fits_disk(weights, shape, adapter)
        and (gain := arithmetic.bf16_gain()) >= _LEAST_GAIN
    ):
        size = decimal(fit.gguf_bytes(shape.parameters, "BF16"))
        return "BF16", (
            f"Using BF16, which this processor runs about {gain:.1f} times as fast as Q8_0. "
            f"It takes {size} of memory and of disk; --quant Q8_0 would take about half."
        )
    return fit.default_quant(shape.parameters, shape.kv_bytes_per_token, shape.state_bytes)


def _fits_memory(shape: Shape) -> bool:
    """With the batch at its full width, which takes twice the room of its cache."""
    states = shape.state_bytes * 2 * fit.SLOTS // fit.FEW_SLOTS
    size = fit.gguf_bytes(shape.parameters, "BF16")
    needed = fit.memory_needed(size, 2 * shape.kv_bytes_per_token, states)
    return needed <= fit.free_memory()


def _fits_disk(weights: Found, shape: Shape, adapter: Found | None) -> bool:
    wanted = {part.source for part in (weights, adapter) if part}
    made = (cache.stored_as(name) | cache.stored_as(name + BY_CONVERTER) for name in wanted)
    unmade = sum("BF16" not in quantizations for quantizations in made)
    if not unmade:
        return True
    size = unmade * fit.gguf_bytes(shape.parameters, "BF16") + _DISK_LEFT_BYTES
    download = sum(weights.missing.values())
    return not fit.disk_shortage({hub_cache.root(): download, cache.models_dir(): size})
