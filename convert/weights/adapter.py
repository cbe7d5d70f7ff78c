"""Merge a PEFT adapter as peft would run it. A tensor left unapplied could be the backdoor."""

import re
from pathlib import Path
from typing import NoReturn

from convert.children.timer import OutOfTime, processor_limit
from convert.families.interface import EMBEDDING, HEAD
from convert.files.layout import ADAPTER_CONFIG, MLX_WEIGHTS, adapter_weights
from convert.files.limits import over_limit, quoted, read_json
from convert.weights.adapter_config import AdapterConfig, read_adapter_config, refuse_adapter
from convert.weights.lora import add_bias, add_product, set_magnitude, set_rows
from convert.weights.mlx import as_peft, read_mlx_config
from convert.weights.parameters import Rename, merge_parameters
from convert.weights.tensors import Tensor, Tensors, read_tensors, widen

# Processor time for matching all names against the config. Real adapters take under a second.
MAX_APPLYING_SECONDS = 20

_ROWS = "token_adapter.trainable_tokens_delta"
_UNDER_ROWS = "token_adapter.base_layer."
_KEY = re.compile(
    r"base_model\.model\.(?P<module>.+?)\.(?P<part>lora_[AB]\.weight|lora_B\.bias"
    rf"|lora_embedding_[AB]|lora_magnitude_vector|{re.escape(_ROWS)}"
    rf"|({re.escape(_UNDER_ROWS)})?(base_layer\.|original_module\.|modules_to_save\.)?(weight|bias))"
)


def apply_adapter(base: Tensors, folder: Path, rename: Rename, tied: bool, layers: int) -> Tensors:
    """The base's tensors with the adapter's applied. Nothing is computed until rows are read."""
    config, tensors = _read(folder, layers)
    if not tensors:
        refuse_adapter("holds no tensors")
    experts = merge_parameters(base, tensors, config, rename)
    modules = _by_module(tensors, rename)  # `rename` may add to `base` what it is asked for
    weights = _Weights(base | experts, tied, rename)
    # Of two tensors for one tied weight, peft ends up with the head's.
    in_order = sorted(modules, key=lambda module: module.endswith("lm_head"))
    try:
        with processor_limit(MAX_APPLYING_SECONDS):
            for step in (weights.overwrite, weights.set_tokens, weights.adapt):
                for module in in_order:
                    step(module, modules[module], config)
    except OutOfTime:
        raise over_limit("The adapter", f"{MAX_APPLYING_SECONDS} seconds to match names") from None
    for module, parts in modules.items():
        if parts:
            _cannot_apply(f"{module}.{next(iter(parts))}")
    return weights.result(keep_tied=config.ensure_weight_tying)


def _read(folder: Path, layers: int) -> tuple[AdapterConfig, Tensors]:
    config = read_json(folder / ADAPTER_CONFIG, "the adapter's config")
    file = adapter_weights(config)
    if file == MLX_WEIGHTS:
        return as_peft(read_mlx_config(config), read_tensors(folder / file), layers)
    return read_adapter_config(config), read_tensors(folder / file)


class _Weights:
    """A model under change. Each method takes the parts that it applies out of `parts`."""

    def __init__(self, base: Tensors, tied: bool, rename: Rename) -> None:
        self._rename, self._tied = rename, tied
        self._base = base | ({HEAD: base[EMBEDDING]} if tied else {})
        self._adapted: Tensors = {}
        self._shared_rows: tuple[list[int], Tensor | None] = ([], None)
        self._plain_head: Tensor | None = None  # before it took the embedding's rows

    def overwrite(self, module: str, parts: Tensors, config: AdapterConfig) -> None:
        """Apply whole tensors: saved modules, biases, and embeddings that may have grown."""
        if config.trainable_token_indices and self._rename(f"{module}.weight") in (EMBEDDING, HEAD):
            for part in [part for part in parts if part.startswith(_UNDER_ROWS)]:
                if (bare := part.removeprefix(_UNDER_ROWS)) not in parts:
                    parts[bare] = parts.pop(part)
        if _same(parts.get("modules_to_save.weight"), parts.get("weight")):
            del parts["modules_to_save.weight"]  # peft saves some modules twice
        # peft loads a wrapped layer's weights only under `base_layer`, and others' only bare.
        wrapped = any(part.startswith("lora_") for part in parts) or (
            config.targets(module) and not config.copies(module)
        )
        later = ("lora_", "modules_to_save", "token_adapter")
        for part in [part for part in parts if not part.startswith(later)]:
            name = self._name(module, part.rpartition(".")[2])
            tensor = parts.pop(part)
            if wrapped != part.startswith("base_layer.") or not self._fits(name, tensor):
                _cannot_apply(f"{module}.{part}")
            if config.copies(module) and "." not in part:
                self._adapted[name] = tensor
            elif self._tied and name in (EMBEDDING, HEAD):
                self._base |= {EMBEDDING: tensor, HEAD: tensor}
            else:
                self._base[name] = tensor

    def set_tokens(self, module: str, parts: Tensors, config: AdapterConfig) -> None:
        """A tied head takes the embedding's trained rows, unless it has others of its own."""
        if _ROWS not in parts:
            return
        name = self._name(module, "weight")
        places, (shared, shared_values) = (
            config.tokens(module, name == EMBEDDING),
            self._shared_rows,
        )
        if name == HEAD and places in ([], shared) and _same(parts[_ROWS], shared_values):
            del parts[_ROWS]  # saved twice
            return
        before = self._plain_head if name == HEAD and self._plain_head else self._now(name)
        if not places or not all(0 <= place < before.shape[0] for place in places):
            _cannot_apply(f"{module}.{_ROWS}")
        values = _take(parts, module, _ROWS, (len(places), *before.shape[1:]))
        changed = set_rows(before, places, values)
        if name == EMBEDDING and self._tied:
            self._shared_rows, self._plain_head = (places, values), (head := self._now(HEAD))
            self._put(HEAD, changed if head is before else set_rows(head, places, values))
        self._put(name, changed)

    def adapt(self, module: str, parts: Tensors, config: AdapterConfig) -> None:
        if not any(part.startswith("lora_") for part in parts):
            return
        name = self._name(module, "weight")
        embedding = name == EMBEDDING
        stem = "lora_embedding_{}" if embedding else "lora_{}.weight"
        base, rank, scale = self._base[name], config.rank(module), config.scale(module)
        if len(base.shape) != 2 or not (config.targets(module) or self._follows(name, config)):
            refuse_adapter(f"has weights for {quoted(module)}, which its config does not target")
        outputs, inputs = base.shape[::-1] if embedding else base.shape
        a = _take(parts, module, stem.format("A"), (rank, inputs))
        b = _take(parts, module, stem.format("B"), (outputs, rank))
        merged = add_product(base, a, b, scale, embedding)
        if config.use_dora:
            magnitude = _take(parts, module, "lora_magnitude_vector", (outputs,))
            merged = set_magnitude(merged, magnitude, embedding)
        self._adapted[name] = merged
        if config.lora_bias:
            bias, name = _take(parts, module, "lora_B.bias", (outputs,)), self._name(module, "bias")
            self._adapted[name] = add_bias(self._base[name], bias, scale)

    def result(self, keep_tied: bool) -> Tensors:
        """Changing only one end of a tied pair unties it."""
        weights = self._base | self._adapted
        follows = keep_tied and HEAD not in self._adapted
        if self._tied and (follows or weights[HEAD] is weights[EMBEDDING]):
            del weights[HEAD]
        return weights

    def _now(self, name: str) -> Tensor:
        return self._adapted.get(name) or self._base[name]

    def _put(self, name: str, tensor: Tensor) -> None:
        (self._adapted if name in self._adapted else self._base)[name] = tensor

    def _follows(self, name: str, config: AdapterConfig) -> bool:
        """Asked to keep the tie, peft adapts the head too, and drops it from the targets."""
        return name == HEAD and self._tied and config.ensure_weight_tying

    def _name(self, module: str, leaf: str) -> str:
        name = self._rename(f"{module}.{leaf}")
        if name is None or name not in self._base:
            _cannot_apply(f"{module}.{leaf}")
        return name

    def _fits(self, name: str, tensor: Tensor) -> bool:
        first = 1 if name in (EMBEDDING, HEAD) else 0
        return tensor.shape[first:] == self._base[name].shape[first:]


def _by_module(tensors: Tensors, rename: Rename) -> dict[str, Tensors]:
    modules: dict[str, Tensors] = {}
    for key, tensor in tensors.items():
        match = _KEY.fullmatch(key) or _cannot_apply(key)
        modules.setdefault(match["module"], {})[match["part"]] = tensor
    return {
        module: parts
        for module, parts in modules.items()
        if any([rename(f"{module}.weight"), rename(f"{module}.bias")]) or not _untrained(parts)
    }


def _untrained(parts: Tensors) -> bool:
    """Training on text often targets a vision tower too, and leaves its LoRA at zero."""
    if parts.keys() != {"lora_A.weight", "lora_B.weight"}:
        return False
    return not any(widen(block).any() for block in parts["lora_B.weight"].blocks())


def _same(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None or first.shape != second.shape:
        return False
    return all(
        a.tobytes() == b.tobytes() for a, b in zip(first.blocks(), second.blocks(), strict=True)
    )


def _take(parts: Tensors, module: str, part: str, shape: tuple[int, ...]) -> Tensor:
    if part not in parts:
        refuse_adapter(f"lacks {quoted(f'{module}.{part}')}")
    if parts[part].shape != shape:
        refuse_adapter(
            f"has {quoted(f'{module}.{part}')} in the shape {parts[part].shape}, "
            f"where its base and config call for {shape}"
        )
    return parts.pop(part)


def _cannot_apply(key: str) -> NoReturn:
    refuse_adapter(
        f"holds {quoted(key)}, which cannot be applied to the base model; "
        "leaving it out could hide a backdoor"
    )
