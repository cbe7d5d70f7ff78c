"""Whether the full weights beside an adapter hold it already, as torchtune's do."""

from pathlib import Path

import numpy as np

from convert.conversion.checkpoint import read_checkpoint
from convert.weights.tensors import widen


def holds_adapter(base: Path, folder: Path) -> bool:
    """Whether they have moved from the base by most of the adapter's change, and by little else."""
    plain, merged = (read_checkpoint(base, adapter)[2] for adapter in (None, folder))
    beside = read_checkpoint(folder, None)[2]
    change = left = 0.0
    for name, tensor in merged.items():
        three = [tensors.get(name) for tensors in (plain, merged, beside)]
        samples = [widen(next(t.blocks())) for t in three if t and t.shape == tensor.shape]
        if len(samples) == len(three) and (moved := np.square(samples[1] - samples[0]).sum()):
            change += float(moved)
            left += float(np.square(samples[2] - samples[1]).sum())
    # Rounding the merged weights to 16 bits loses some of a weak change.
    return left < change / 2
