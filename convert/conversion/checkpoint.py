"""From a transformers folder to its 16-bit GGUF, with every tensor accounted for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from convert.conversion import part
from convert.conversion.names import add_once, refuse_stray, usual_names
from convert.conversion.narrowing import NARROWINGS, dithering
from convert.conversion.slots import fill, split_experts
from convert.conversion.writer import Output, Report, write_model
from convert.errors import UserError
from convert.families import family_of
from convert.families.interface import EMBEDDING, HEAD, USE_A_GGUF, Family
from convert.files.layout import CONFIG, INDEX, WEIGHTS, weight_files
from convert.files.limits import quoted, read_json
from convert.headers.header import BASE_PART, PARTS_ARCHITECTURE_KEY
from convert.model import Half
from convert.tokenizer.template import template_keys
from convert.tokenizer.vocabulary import tokenizer_keys
from convert.weights.adapter import apply_adapter
from convert.weights.tensors import BFLOAT16, Tensor, read_tensors

Reader = Callable[[Path], dict[str, Tensor]]


def convert_checkpoint(
    model: Path,
    adapter: Path | None,
    out: Path,
    progress: Report = lambda done, total: None,
    half: Half = "F16",
) -> None:
    """Write the GGUF of `model`, with `adapter` merged into it."""
    architecture, keys, outputs = read_checkpoint(model, adapter)
    narrow = NARROWINGS[half]
    if adapter and half == "BF16" and _is_bfloat16(model):
        narrow = dithering()
    write_model(out, architecture, keys, outputs, narrow, progress)


def convert_part(
    model: Path, name: str, out: Path, progress: Report, read: Reader = read_tensors
) -> None:
    """The part of a base that a scan reads, as exact as it was published."""
    architecture, keys, outputs = read_checkpoint(model, None, read)
    own = {
        PARTS_ARCHITECTURE_KEY: architecture,
        part.VERSION_KEY: part.VERSION,
        part.SOURCE_KEY: name,
    }
    narrow = NARROWINGS["BF16" if _is_bfloat16(model, read) else "F16"]
    chosen = {each: outputs[each] for each in part.in_the_part(outputs)}
    write_model(out, BASE_PART, own | keys, chosen, narrow, progress)


def read_checkpoint(
    model: Path, adapter: Path | None, read: Reader = read_tensors
) -> tuple[str, dict[str, object], dict[str, Output]]:
    """The architecture, keys and tensors that its GGUF would have. No tensor is read yet."""
    config = read_json(model / CONFIG, "the model's config")
    family = family_of(config)
    weights = _read_weights(model, family, read)
    if adapter:
        tied, layers = _is_tied(weights, family), family.config.num_hidden_layers
        weights = apply_adapter(weights, adapter, family.rename, tied, layers)
    tensors = _arrange(weights, family)
    settings = {f"{family.architecture}.{key}": value for key, value in family.settings().items()}
    folders = [adapter, model] if adapter else [model]
    text = tokenizer_keys(folders, config, weights[EMBEDDING].shape[0]) | template_keys(folders)
    return family.architecture, {**settings, **text}, tensors


def _is_bfloat16(model: Path, read: Reader = read_tensors) -> bool:
    tensors = (t for shard in _shards(model) for t in read(model / shard).values())
    return any(tensor.rows(0, 0).dtype == BFLOAT16 for tensor in tensors)


def _shards(model: Path) -> list[str]:
    index = read_json(model / INDEX, "the index of shards") if (model / INDEX).exists() else None
    return weight_files(index, (model / WEIGHTS).exists())


def _read_weights(model: Path, family: Family[Any], read: Reader) -> dict[str, Tensor]:
    stored: dict[str, Tensor] = {}
    for shard in _shards(model):
        for name, tensor in read(model / shard).items():
            add_once(stored, name, tensor)
    weights = split_experts(usual_names(stored, family))
    if EMBEDDING not in weights or len(weights[EMBEDDING].shape) != 2:
        raise UserError(f"The model's weights lack the matrix {quoted(EMBEDDING)}.", USE_A_GGUF)
    return weights


def _is_tied(weights: dict[str, Tensor], family: Family[Any]) -> bool:
    """A head that is stored is used even where the config ties it, as in transformers."""
    return family.config.tie_word_embeddings and HEAD not in weights


def _arrange(weights: dict[str, Tensor], family: Family[Any]) -> dict[str, Output]:
    slots = list(family.slots(weights[EMBEDDING].shape[0], _is_tied(weights, family)))
    tensors = {name: _constant(values) for name, values in family.computed().items()}
    tensors |= {slot.name: fill(slot, weights) for slot in slots}
    if unused := weights.keys() - {source for slot in slots for source in slot.sources}:
        refuse_stray(min(unused))
    return tensors


def _constant(values: list[float]) -> Output:
    return Output((len(values),), lambda start, stop: np.array(values[start:stop], np.float32))
