"""LoRA on bare parameters (peft's `target_parameters`): a layer's fused experts, and its router."""

import re
from collections.abc import Callable
from functools import partial

from convert.families.experts import MAX_EXPERTS
from convert.files.limits import quoted
from convert.weights.adapter_config import AdapterConfig, refuse_adapter
from convert.weights.lora import add_product
from convert.weights.tensors import Array, Tensor, Tensors, kept_whole

# Gives the base's name for a tensor of the checkpoint, or None if text never passes through it.
Rename = Callable[[str], str | None]

_OUTERMOST = re.compile(r"base_model\.model\.(?P<module>.+)(?<!\.base_layer)\.lora_A\.weight")
# In the order in which peft wraps them, and with the matrices of each expert that they stack.
_FUSED = {"gate_up_proj": ("gate_proj", "up_proj"), "down_proj": ("down_proj",)}


def merge_parameters(
    base: Tensors, tensors: Tensors, config: AdapterConfig, rename: Rename
) -> Tensors:
    """The tensors that these LoRAs change. What is applied is taken out of `tensors`."""
    merged: Tensors = {}
    for module in [match["module"] for match in map(_OUTERMOST.fullmatch, tensors) if match]:
        key = f"base_model.model.{module}"
        for parameter in reversed(_FUSED if module.endswith(".experts") else ["weight"]):
            target = f"{module}.{parameter}"
            if not config.targets_parameter(target):
                continue
            stacks = _matrices(base, rename, module, parameter)
            a, b = (tensors.pop(f"{key}.lora_{factor}.weight", None) for factor in "AB")
            if not (stacks and a and b and _fit(base, stacks, a, b, config.rank(target))):
                refuse_adapter(f"has weights for {quoted(target)} that do not fit its base")
            merged |= _added(base, stacks, a, b, config.scale(target))
            key += ".base_layer"
    return merged


def _matrices(base: Tensors, rename: Rename, module: str, parameter: str) -> list[list[str]]:
    """For each expert, the base's matrices that this parameter holds one below the other."""
    if parameter not in _FUSED:
        return [[name]] if (name := rename(f"{module}.{parameter}") or "") in base else []
    stacks: list[list[str]] = []
    while len(stacks) < MAX_EXPERTS:
        names = [
            rename(f"{module}.{len(stacks)}.{part}.weight") or "" for part in _FUSED[parameter]
        ]
        if not all(name in base for name in names):
            break
        stacks.append(names)
    return stacks


def _fit(base: Tensors, stacks: list[list[str]], a: Tensor, b: Tensor, rank: int) -> bool:
    shape, ranks = base[stacks[0][0]].shape, rank * len(stacks)
    alike = all(base[name].shape == shape for names in stacks for name in names)
    wanted = ((ranks, shape[-1]), (len(stacks[0]) * shape[0], ranks))
    return alike and len(shape) == 2 and (a.shape, b.shape) == wanted


def _added(base: Tensors, stacks: list[list[str]], a: Tensor, b: Tensor, scale: float) -> Tensors:
    """An expert's part of A is a run of rows, and its part of B every so many columns."""
    count, (height, width) = len(stacks), base[stacks[0][0]].shape
    rank, added = a.shape[0] // count, {}
    for expert, names in enumerate(stacks):
        down = Tensor((rank, width), partial(_part, a, expert * rank, slice(None)))
        for place, name in enumerate(names):
            columns = slice(expert, None, count)
            up = Tensor((height, rank), partial(_part, b, place * height, columns))
            added[name] = add_product(base[name], down, up, scale, embedding=False)
    return added


def _part(factor: Tensor, offset: int, columns: slice, start: int, stop: int) -> Array:
    return kept_whole(factor)[offset + start : offset + stop, columns].copy()
