"""Put an adapter on a base that is a GGUF already.

Merged into quantized weights, a weak adapter would be rounded away. So what is of low rank becomes
a GGUF LoRA, which llama.cpp adds as it runs. The rest goes, unquantized, into a copy of the base.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np

from convert.conversion.build import PATCHES_KEY, Part
from convert.conversion.narrowing import NARROWINGS
from convert.conversion.writer import Encoded, Output, Report, encoded, write
from convert.errors import UserError
from convert.families.interface import EMBEDDING, HEAD
from convert.files.limits import quoted
from convert.headers.header import TEMPLATE_KEY
from convert.model import Files
from convert.tokenizer.files import read_outline
from convert.tokenizer.template import template_keys
from convert.weights import contents
from convert.weights.adapter import apply_adapter
from convert.weights.lora import Sum
from convert.weights.placement import MERGE_IT, Place, Placement
from convert.weights.tensors import Array, Tensor, kept_whole, widen

_ENDS = {contents.EMBEDDING: EMBEDDING, contents.HEAD: HEAD}
_DROPPED_KEYS = ("GGUF.", "split.", "general.architecture", "general.alignment")


class _Change(NamedTuple):
    whole: Tensor
    factors: tuple[Tensor, Tensor] | None  # a LoRA's A and B, if they say it all


def write_part(part: Part, base: list[Path], adapter: Path, out: Path, progress: Report) -> None:
    keys, tensors, *_ = contents.read_contents(Files(name="", gguf=tuple(map(str, base))))
    _check_tokens(adapter, keys)
    placement = Placement(keys, tensors)
    changes = _changes(adapter, placement, tensors)
    template = str(template_keys([adapter]).get(TEMPLATE_KEY, ""))
    if template.strip() == str(keys.get(TEMPLATE_KEY, "")).strip():
        template = ""
    patches = {name: c.whole for name, c in changes.items() if part == "whole" or not c.factors}
    writer = gguf.GGUFWriter(out, placement.architecture)
    if part == "lora":
        stored = _lora(writer, changes)
        writer.add_bool(PATCHES_KEY, bool(patches or template))
    else:
        stored = _copy(writer, base, template) | {n: _floats(n, t) for n, t in patches.items()}
    write(writer, out, stored, progress)


def _check_tokens(adapter: Path, keys: Mapping[str, Any]) -> None:
    tokens = keys.get("tokenizer.ggml.tokens", ())
    for token in read_outline([adapter]).added_tokens:
        # Converters leave out a token with no row, and write a space in either of its forms.
        stored = tokens[token.id] if 0 <= token.id < len(tokens) else token.content
        if stored.replace("\u2581", " ") != token.content.replace("\u2581", " "):
            raise UserError(
                f"The adapter has the token {quoted(token.content)}, and the GGUF does not.",
                MERGE_IT,
            )


def _changes(adapter: Path, placement: Placement, tensors: dict[str, Tensor]) -> dict[str, _Change]:
    """By the GGUF's names. The adapter is applied to the base as its checkpoint had it."""
    base = {usual: tensors[name] for name, usual in _ENDS.items() if name in tensors}
    places = {usual: Place((name,)) for name, usual in _ENDS.items()}

    def rename(name: str) -> str | None:
        if name.removeprefix("language_model.") == HEAD:  # which a tied GGUF does not hold
            return HEAD
        if not (place := placement.of(name)):
            return None
        if place.names[0] in _ENDS:
            return _ENDS[place.names[0]]
        if name not in base:
            base[name], places[name] = _as_checkpoint(place, tensors), place
        return name

    changes = {}
    adapted = apply_adapter(base, adapter, rename, HEAD not in base, placement.layers)
    for name, after in adapted.items():
        if after is base.get(name):
            continue
        if after.shape != base.get(name, base[EMBEDDING]).shape:
            raise UserError("The adapter has another vocabulary than the GGUF.", MERGE_IT)
        # llama.cpp would apply a LoRA of either end to both, where they are tied.
        plain = isinstance(after, Sum) and after.base is base.get(name) and name != HEAD
        names, rows, columns = places[name]
        for each, own in zip(names, np.split(_order(rows, after), len(names)), strict=True):
            factors = _factors(after, own, columns) if plain and isinstance(after, Sum) else None
            whole = after if each in _ENDS else _picked(after, own, columns)
            changes[each] = _Change(whole, factors)
    return changes


def _as_checkpoint(place: Place, tensors: dict[str, Tensor]) -> Tensor:
    parts = [tensors[name] for name in place.names]
    shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
    stacked = Tensor(shape, lambda a, b: np.concatenate([kept_whole(part) for part in parts])[a:b])
    columns = None if place.columns is None else np.argsort(place.columns)
    return _picked(stacked, np.argsort(_order(place.rows, stacked)), columns)


def _factors(change: Sum, rows: Array, columns: Array | None) -> tuple[Tensor, Tensor]:
    scaled = Tensor(change.b.shape, lambda a, b: change.scale * widen(change.b.rows(a, b)))
    return _picked(change.a, _order(None, change.a), columns), _picked(scaled, rows, None)


def _order(rows: Array | None, tensor: Tensor) -> Array:
    return np.arange(tensor.shape[0]) if rows is None else rows


def _picked(tensor: Tensor, rows: Array, columns: Array | None) -> Tensor:
    def read(start: int, stop: int) -> Array:
        block: Array = kept_whole(tensor)[rows[start:stop]]
        return block if columns is None else block[:, columns]

    return Tensor((len(rows), *tensor.shape[1:]), read)


def _lora(writer: gguf.GGUFWriter, changes: dict[str, _Change]) -> dict[str, Encoded]:
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", 0)  # which means a scale of one
    return {
        f"{name}.lora_{letter}": _floats(name, factor, exact=True)
        for name, change in changes.items()
        for letter, factor in zip("ab", change.factors or (), strict=False)
    }


def _copy(writer: gguf.GGUFWriter, base: list[Path], template: str) -> dict[str, Encoded]:
    readers = [gguf.GGUFReader(path) for path in base]
    for key, field in readers[0].fields.items():
        if not key.startswith(_DROPPED_KEYS) and not (template and key == TEMPLATE_KEY):
            writer.add_key_value(key, field.contents(), field.types[0], field.types[-1])
    writer.add_string(TEMPLATE_KEY, template)  # gguf leaves out an empty one
    return {
        tensor.name: Encoded(tuple(tensor.shape[::-1].tolist()), tensor.tensor_type, [tensor.data])
        for reader in readers
        for tensor in reader.tensors
    }


def _floats(name: str, tensor: Tensor, *, exact: bool = False) -> Encoded:
    return encoded(name, Output(tensor.shape, tensor.rows, exact=exact), NARROWINGS["F16"])
