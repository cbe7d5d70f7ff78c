"""From a transformers folder to its F16 GGUF, with every tensor accounted for."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from convert.conversion.writer import write_gguf
from convert.errors import UserError
from convert.families import family_of
from convert.families.interface import EMBEDDING, HEAD, USE_A_GGUF, Family, Slot
from convert.files.layout import CONFIG, INDEX, WEIGHTS, weight_files
from convert.files.limits import FETCH_AGAIN, quoted, read_json
from convert.tokenizer.special import special_token_keys
from convert.tokenizer.template import template_keys
from convert.tokenizer.vocabulary import read_vocabulary
from convert.weights.adapter import merge_adapter
from convert.weights.tensors import Array, Tensor, read_tensors, widen


def convert_checkpoint(
    model: Path,
    adapter: Path | None,
    out: Path,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Write the F16 GGUF of `model`, with `adapter` merged into it."""
    write_gguf(out, *read_checkpoint(model, adapter), progress)


def read_checkpoint(
    model: Path, adapter: Path | None
) -> tuple[str, dict[str, object], dict[str, Tensor]]:
    """The architecture, keys and tensors that its GGUF would have. No tensor is read yet."""
    config = read_json(model / CONFIG, "the model's config")
    family = family_of(config)
    weights = _read_weights(model, family)
    if adapter:
        weights = merge_adapter(weights, adapter, family)
    tensors = _arrange(weights, family)
    keys = {f"{family.architecture}.{key}": value for key, value in family.settings().items()}
    folders = [adapter, model] if adapter else [model]
    vocabulary = read_vocabulary(folders, weights[EMBEDDING].shape[0])
    chat = special_token_keys(folders, config, vocabulary) | template_keys(folders)
    return family.architecture, {**keys, **vocabulary.keys, **chat}, tensors


def _shards(model: Path) -> list[str]:
    index = read_json(model / INDEX, "the index of shards") if (model / INDEX).exists() else None
    return weight_files(index, (model / WEIGHTS).exists())


def _read_weights(model: Path, family: Family[Any]) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}
    for shard in _shards(model):
        for stored, tensor in read_tensors(model / shard).items():
            name = family.rename(stored)
            if name in weights:
                raise UserError(f"The model holds {quoted(name)} twice.", FETCH_AGAIN)
            if name:
                weights[name] = tensor
    if EMBEDDING not in weights or len(weights[EMBEDDING].shape) != 2:
        raise UserError(f"The model's weights lack the matrix {quoted(EMBEDDING)}.", USE_A_GGUF)
    return weights


def _arrange(weights: dict[str, Tensor], family: Family[Any]) -> dict[str, Tensor]:
    # A head that is stored is used even where the config ties it, as in transformers.
    tied = family.config.tie_word_embeddings and HEAD not in weights
    slots = list(family.slots(weights[EMBEDDING].shape[0], tied))
    tensors = {name: _constant(values) for name, values in family.computed().items()}
    tensors |= {slot.name: _fill(slot, weights) for slot in slots}
    if unused := sorted(weights.keys() - {slot.source for slot in slots}):
        raise UserError(
            f"The model holds {quoted(unused[0])}, which has no place in its architecture; "
            "leaving it out could hide a backdoor.",
            USE_A_GGUF,
        )
    return tensors


def _constant(values: list[float]) -> Tensor:
    return Tensor((len(values),), lambda start, stop: np.array(values[start:stop], np.float32))


def _fill(slot: Slot, weights: dict[str, Tensor]) -> Tensor:
    if slot.source not in weights:
        raise UserError(f"The model's weights lack {quoted(slot.source)}.", FETCH_AGAIN)
    source = weights[slot.source]
    expected = (slot.shape[0] * slot.part[1], *slot.shape[1:])
    if source.shape != expected:
        raise UserError(
            f"The tensor {quoted(slot.source)} has the shape {source.shape}, "
            f"where the model's config.json calls for {expected}.",
            FETCH_AGAIN,
        )
    return Tensor(slot.shape, partial(_slot_rows, slot, source))


def _slot_rows(slot: Slot, source: Tensor, start: int, stop: int) -> Array:
    if head := slot.interleave:
        first, last = start - start % head, stop + -stop % head
        halves = source.rows(first, last).reshape(-1, 2, head // 2, *slot.shape[1:])
        return halves.swapaxes(1, 2).reshape(-1, *slot.shape[1:])[start - first : stop - first]
    offset = slot.part[0] * slot.shape[0]
    rows = source.rows(offset + start, offset + stop)
    if (slot.shift, slot.scale) == (0, 1):
        return rows
    return (widen(rows) + slot.shift) * slot.scale
