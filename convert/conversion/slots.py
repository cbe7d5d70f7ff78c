"""Make each tensor of a GGUF from those of a checkpoint, a run of rows at a time."""

import math
import re
from functools import lru_cache, partial

import numpy as np

from convert.conversion.names import add_once
from convert.conversion.writer import Output
from convert.errors import UserError
from convert.families.experts import MAX_EXPERTS
from convert.families.interface import Deal, Slot
from convert.files.limits import FETCH_AGAIN, quoted
from convert.weights.tensors import Array, Tensor, widen

_FUSED = re.compile(r"(?P<experts>.*\.experts)\.(?P<parts>gate_up|down)_proj")


def split_experts(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each expert's three matrices on their own, where a layer's are fused into two tensors."""
    split: dict[str, Tensor] = {}
    for name, tensor in weights.items():
        fused = _FUSED.fullmatch(name)
        parts = fused["parts"].split("_") if fused else []
        if (
            not fused
            or len(tensor.shape) != 3
            or tensor.shape[0] > MAX_EXPERTS
            or tensor.shape[1] % len(parts)
        ):
            add_once(split, name, tensor)
            continue
        height, width = tensor.shape[1] // len(parts), tensor.shape[2]
        for expert in range(tensor.shape[0]):
            for place, part in enumerate(parts):
                matrix = Tensor(
                    (height, width), partial(_expert_rows, tensor, expert, place * height)
                )
                add_once(split, f"{fused['experts']}.{expert}.{part}_proj.weight", matrix)
    return split


def fill(slot: Slot, weights: dict[str, Tensor]) -> Output:
    sources = [_source(name, slot.source_shape, weights) for name in slot.sources]
    if slot.experts:
        count, height, width = slot.shape
        return Output((count * height, width), partial(_stacked_rows, sources), experts=count)
    return Output(slot.shape, partial(_slot_rows, slot, sources[0]), exact=slot.exact)


def _source(name: str, shape: tuple[int, ...], weights: dict[str, Tensor]) -> Tensor:
    if name not in weights:
        raise UserError(f"The model's weights lack {quoted(name)}.", FETCH_AGAIN)
    if weights[name].shape != shape:
        raise UserError(
            f"The tensor {quoted(name)} has the shape {weights[name].shape}, "
            f"where the model's config.json calls for {shape}.",
            FETCH_AGAIN,
        )
    return weights[name]


def _expert_rows(fused: Tensor, expert: int, offset: int, start: int, stop: int) -> Array:
    return _expert(fused, expert)[offset + start : offset + stop]


@lru_cache(maxsize=1)
def _expert(fused: Tensor, expert: int) -> Array:
    """Only the one in use stays in memory."""
    matrix: Array = fused.rows(expert, expert + 1)[0]
    return matrix


def _stacked_rows(experts: list[Tensor], start: int, stop: int) -> Array:
    height = experts[0].shape[0]
    return _joined(
        [
            experts[number].rows(
                max(start - number * height, 0), min(stop - number * height, height)
            )
            for number in range(start // height, math.ceil(stop / height))
        ]
    )


def _slot_rows(slot: Slot, source: Tensor, start: int, stop: int) -> Array:
    if head := slot.interleave:
        first, last = start - start % head, stop + -stop % head
        halves = source.rows(first, last).reshape(-1, 2, head // 2, *slot.shape[1:])
        return halves.swapaxes(1, 2).reshape(-1, *slot.shape[1:])[start - first : stop - first]
    if slot.rows:
        wanted = _order(slot.rows, slot.shape[0])[start:stop]
        runs = np.split(wanted, np.flatnonzero(np.diff(wanted) != 1) + 1)
        rows = _joined([source.rows(int(run[0]), int(run[-1]) + 1) for run in runs])
    elif source.shape[0] == 1:  # a vector may be stored as a matrix of one row
        rows = source.rows(0, 1).reshape(slot.shape)[start:stop]
    else:
        offset = slot.part[0] * slot.shape[0]
        rows = source.rows(offset + start, offset + stop)
    rows = rows.reshape(-1, *slot.shape[1:])
    if slot.columns:
        rows = rows.take(_order(slot.columns, slot.shape[1]), axis=1)
    if slot.logarithm:
        rows = np.exp(widen(rows))
    if (slot.shift, slot.scale) == (0, 1):
        return rows
    return (widen(rows) + slot.shift) * slot.scale


def _order(deal: Deal, length: int) -> Array:
    """Where in the source each of `length` rows or columns is."""
    order = np.arange(length)
    dealt = order[length - deal.groups * deal.heads * deal.size :]
    dealt[:] = dealt.reshape(deal.groups, deal.heads, deal.size).swapaxes(0, 1).flatten()
    return order


def _joined(runs: list[Array]) -> Array:
    return runs[0] if len(runs) == 1 else np.concatenate([widen(run) for run in runs])
