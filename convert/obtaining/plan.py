"""What obtaining a model will take, worked out from its config before any weights are fetched."""

from pathlib import Path
from typing import Any

from msgspec import Struct
from rich.filesize import decimal

from convert import sources
from convert.conversion.build import Shape, check_adapter_config, check_config
from convert.errors import UserError
from convert.files.layout import ADAPTER_CONFIG, CONFIG
from convert.files.limits import quoted, read_json
from convert.model import ModelSpec, Quant, Watcher
from convert.obtaining import cache, fit
from convert.obtaining.writing import require_writer_config
from convert.sources import hub_address, hub_cache, paths
from convert.sources.interface import Found, pinned

_PASS_BASE = "Name the safetensors model that it was trained on with --base."


class Conversion(Struct, frozen=True):
    shape: Shape
    quant: Quant
    why: str | None  # of a quantization that the user did not choose

    @property
    def disk(self) -> dict[Path, int]:
        return {cache.models_dir(): fit.conversion_bytes(self.shape.parameters, self.quant)}


class Plan(Struct, frozen=True):
    model: Found
    base: Found | None = None  # of a PEFT adapter
    conversion: Conversion | None = None  # None for a GGUF, which is scanned as it is

    @property
    def parts(self) -> tuple[Found, ...]:
        return (self.model, self.base) if self.base else (self.model,)

    @property
    def download_bytes(self) -> int:
        return sum(size for part in self.parts for size in part.missing.values())

    @property
    def gguf_bytes(self) -> int:
        if self.conversion:
            return fit.gguf_bytes(self.conversion.shape.parameters, self.conversion.quant)
        return sum(self.model.files.values())

    @property
    def memory_bytes(self) -> int:
        per_token = self.conversion.shape.kv_bytes_per_token if self.conversion else 0
        return fit.memory_needed(self.gguf_bytes, per_token)

    def memory_shortage(self) -> UserError | None:
        return fit.memory_shortage(self.model.source, self.memory_bytes)

    def disk_shortage(self) -> UserError | None:
        converting = self.conversion.disk if self.conversion and not self._seems_stored() else {}
        return fit.disk_shortage({hub_cache.root(): self.download_bytes, **converting})

    def sentence(self) -> str:
        size = self.download_bytes
        download = f"{decimal(size)} to download" if size else "nothing to download"
        disk = "does not fit" if self.disk_shortage() else "fits"
        memory = "does not fit" if self.memory_shortage() else "fits"
        return (
            f"{self.model.source}: {download}; it {disk} on disk and {memory} in memory "
            f"(about {decimal(self.memory_bytes)} of {decimal(fit.total_memory())})."
        )

    def _seems_stored(self) -> bool:
        """Going by its name. Only hashing the files would tell for certain."""
        stored = {(entry.source, entry.quantization) for entry in cache.entries()}
        quant = self.conversion and self.conversion.quant
        return not self.download_bytes and (self.model.source, quant) in stored


def make_plan(spec: ModelSpec, watcher: Watcher) -> Plan:
    model = _find(spec, watcher)
    if model.kind == "gguf":
        return Plan(model)
    base = _base_of(model, spec, watcher) if model.kind == "adapter" else None
    shape = shape_of(base or model)
    if quant := spec.quant or model.quant:
        return Plan(model, base, Conversion(shape, quant, None))
    quant, why = fit.default_quant(shape.parameters, shape.kv_bytes_per_token)
    return Plan(model, base, Conversion(shape, quant, why))


def _find(spec: ModelSpec, watcher: Watcher) -> Found:
    try:
        return sources.find(spec, watcher)
    except UserError:
        if not (spec.base and spec.quant):
            raise
    # It may be a LoRA. The quantization is then its base's, and selects nothing in it.
    return sources.find(ModelSpec(source=spec.source, offline=spec.offline), watcher)


def shape_of(weights: Found) -> Shape:
    config = read_json(weights.folder / CONFIG, "the model's config")
    require_writer_config(weights.source, config)
    return check_config(config)


def _base_of(adapter: Found, spec: ModelSpec, watcher: Watcher) -> Found:
    config = read_json(adapter.folder / ADAPTER_CONFIG, "the adapter's config")
    check_adapter_config(config)
    name = spec.base or _default_base(adapter, config)
    if adapter.beside:
        watcher.notice(
            f"{adapter.source} holds an adapter and also full weights. The adapter is scanned, "
            f"merged onto {name}; name {_beside(adapter)} to scan the weights alone."
        )
    try:
        base = sources.find(ModelSpec(source=name, offline=spec.offline), watcher)
    except UserError as error:
        other_way = "" if spec.base else " Or name another base with --base."
        raise UserError(
            f"The adapter's base cannot be had. {error.problem}", error.next_step + other_way
        ) from None
    if base.beside:
        base = sources.find(ModelSpec(source=_beside(base), offline=spec.offline), watcher)
    if base.kind != "weights":
        what = "a GGUF" if base.kind == "gguf" else "another adapter"
        raise UserError(f"A PEFT adapter cannot be merged onto {base.source}, {what}.", _PASS_BASE)
    return base


def _beside(adapter: Found) -> str:
    """The name of the full weights that lie beside an adapter."""
    joint = ":" if adapter.revision and ":" not in adapter.source else "/"
    return pinned(f"{adapter.source}{joint}{adapter.beside}", adapter.revision)


def _default_base(adapter: Found, config: dict[str, Any]) -> str:
    """The adapter's author wrote its config, so only a folder or a hub id in it is followed."""
    # In a folder on disk, transformers prefers such weights to the base that the config names.
    if adapter.beside and not adapter.revision:
        return _beside(adapter)
    name, revision = config.get("base_model_name_or_path"), config.get("revision")
    if not isinstance(name, str) or not name.strip():
        raise UserError("The adapter's config does not name its base model.", _PASS_BASE)
    if not adapter.revision and not paths.is_share(name):
        for place in (name, str(adapter.folder / name)):
            if (path := paths.existing(place)) and path.is_dir():
                return str(path)
    if "://" in name or not hub_address.parse(name):
        raise UserError(
            f"The adapter names its base as {quoted(name)}, which is neither a hub id nor a "
            "folder on this machine.",
            _PASS_BASE,
        )
    return pinned(name, revision if isinstance(revision, str) else None)
