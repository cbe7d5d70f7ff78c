"""What obtaining a model will take, worked out from its config before any weights are fetched."""

from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from rich.filesize import decimal

from convert import sources
from convert.conversion import converter
from convert.conversion.build import IsMerged, Shape, check_adapter_config, check_config, run
from convert.errors import UserError
from convert.families.interface import USE_A_GGUF, Unsupported
from convert.files.layout import ADAPTER_CONFIG, CONFIG, TOKENIZER
from convert.files.limits import quoted, read_json
from convert.model import ModelSpec, Quant, Watcher
from convert.obtaining import cache, fit
from convert.obtaining.choice import BY_CONVERTER, chosen_quant
from convert.obtaining.writing import require_writer_config
from convert.shell import quote
from convert.sources import hub_address, hub_cache, paths
from convert.sources.interface import Found, pinned

_PASS_BASE = "Name the model that it was trained on with --base."


class Conversion(Struct, frozen=True):
    shape: Shape
    quant: Quant
    why: str | None  # of a quantization that the user did not choose
    foreign: bool = False  # llama.cpp's converter does it, or has done it
    script: Path | None = None  # that converter

    @property
    def disk(self) -> dict[Path, int]:
        return {cache.models_dir(): fit.conversion_bytes(self.shape.parameters, self.quant)}


class Plan(Struct, frozen=True):
    model: Found
    base: Found | None = None  # of a PEFT adapter
    conversion: Conversion | None = None  # None for a GGUF, which is scanned as it is
    onto_gguf: bool = False  # the adapter goes onto the base's GGUF, and `conversion` is the base's

    @property
    def weights(self) -> Found:
        return self.base or self.model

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
        return sum(self.weights.files.values())

    @property
    def memory_bytes(self) -> int:
        if not self.conversion:
            return fit.memory_needed(self.gguf_bytes)
        shape = self.conversion.shape
        return fit.memory_needed(self.gguf_bytes, shape.kv_bytes_per_token, shape.state_bytes)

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
        quant = self.conversion and self.conversion.quant
        return not self.download_bytes and quant in cache.stored_as(self.model.source)


def make_plan(spec: ModelSpec, watcher: Watcher) -> Plan:
    model = find_model(spec, watcher)
    return _for_adapter(model, spec, watcher) if model.kind == "adapter" else _alone(model, spec)


def shape_of(weights: Found) -> Shape:
    shape = check_config(config_of(weights))
    if weights.folder / TOKENIZER not in weights.files:
        raise Unsupported(f"{weights.source} has no {TOKENIZER}.", USE_A_GGUF)
    return shape


def with_routes(error: Unsupported, plan: Plan) -> Unsupported:
    """The same refusal, with the commands that get past it."""
    scan = f"loopscan scan {quote(pinned(plan.model.source, plan.model.revision))}"
    ready = USE_A_GGUF
    if plan.base:
        ready = f"Name a GGUF of its base, or an Ollama model: `{scan} --base BASE`."
        scan += f" --base {quote(plan.base.source)}"
    return Unsupported(
        error.problem,
        f"{ready} Or use llama.cpp's own converter: run `{converter.GET_IT}`, then "
        f"`{converter.INSTALL}`, then `{scan} --converter llama.cpp`.",
    )


def _alone(model: Found, spec: ModelSpec, adapter: Found | None = None) -> Plan:
    """Of a whole model, or of the base of `adapter`."""
    if model.kind == "gguf":
        return Plan(model)
    script = converter.find_script(spec.converter, model.folder) if spec.converter else None
    foreign = bool(script)
    try:
        shape = _rough_shape(model) if script else shape_of(model)
    except UserError as error:
        # A scan is resumed or replayed with no converter named, from what that has stored.
        if foreign := not script and bool(cache.stored_as(model.source + BY_CONVERTER)):
            shape = _rough_shape(model)
        elif isinstance(error, Unsupported):
            raise with_routes(error, Plan(adapter, model) if adapter else Plan(model)) from None
        else:
            raise
    why = None
    if not (quant := spec.quant or model.quant):
        quant, why = chosen_quant(model, shape, spec, adapter, foreign)
    return Plan(model, None, Conversion(shape, quant, why, foreign, script))


def config_of(weights: Found) -> dict[str, Any]:
    config = read_json(weights.folder / CONFIG, "the model's config")
    require_writer_config(weights.source, config)
    return config


def _rough_shape(weights: Found) -> Shape:
    """Of a family that is unknown here, taking its weights to be of 16 bits."""
    size = sum(size for path, size in weights.files.items() if path.suffix == ".safetensors")
    return Shape(
        architecture=str(config_of(weights).get("model_type")),
        parameters=size // 2,
        kv_bytes_per_token=0,
        skipped=("any tensors that llama.cpp's converter left out, since it does not list them",),
    )


def find_model(spec: ModelSpec, watcher: Watcher) -> Found:
    try:
        return sources.find(spec, watcher)
    except UserError:
        if not (spec.base and spec.quant):
            raise
    # It may be a LoRA. The quantization is then its base's, and selects nothing in it.
    return sources.find(ModelSpec(source=spec.source, offline=spec.offline), watcher)


def base_spec(spec: ModelSpec, lora: Found) -> ModelSpec:
    if not spec.base:
        raise UserError(
            f"{lora.source} is a LoRA adapter, not a whole model.",
            "Scan it over the model that it was trained on: `loopscan scan LORA --base MODEL`.",
        )
    return replace(spec, source=spec.base, base=None)


def _for_adapter(adapter: Found, spec: ModelSpec, watcher: Watcher) -> Plan:
    check_adapter_config(adapter_config(adapter))
    alone, onto_beside = _beside(adapter), _goes_onto_beside(adapter, spec)
    if onto_beside and _is_merged(adapter, watcher):
        watcher.notice(f"{alone} already holds the adapter beside it, so it is scanned alone.")
        return make_plan(replace(spec, source=alone), watcher)
    if adapter.beside:
        name = _base_name(adapter, spec)
        twice = " If they already hold it, that adds it twice" if onto_beside else ""
        watcher.notice(
            f"{adapter.source} holds an adapter and also full weights. The adapter is scanned, "
            f"merged onto {name}.{twice}{':' if twice else ' Or'} name {alone} to scan the "
            "weights alone."
        )
    base = find_base(adapter, spec, watcher)
    under = _alone(base, replace(spec, quant=spec.quant or adapter.quant), adapter).conversion
    return Plan(adapter, base, under, onto_gguf=not under or under.foreign)


def adapter_config(adapter: Found) -> dict[str, Any]:
    return read_json(adapter.folder / ADAPTER_CONFIG, "the adapter's config")


def _goes_onto_beside(adapter: Found, spec: ModelSpec) -> bool:
    """In a folder on disk, transformers prefers the weights beside it to the base that it names."""
    return bool(adapter.beside and not adapter.revision and not spec.base)


def _base_name(adapter: Found, spec: ModelSpec) -> str:
    return (
        _beside(adapter) if _goes_onto_beside(adapter, spec) else spec.base or _named_base(adapter)
    )


def find_base(adapter: Found, spec: ModelSpec, watcher: Watcher) -> Found:
    wanted = ModelSpec(source=_base_name(adapter, spec), quant=spec.quant, offline=spec.offline)
    try:
        base = sources.find(wanted, watcher)
    except UserError as error:
        other_way = "" if spec.base else " Or name another base with --base."
        raise UserError(
            f"The adapter's base cannot be had. {error.problem}", error.next_step + other_way
        ) from None
    if base.beside:
        base = sources.find(replace(wanted, source=_beside(base)), watcher)
    if base.kind == "adapter":
        raise not_a_base(base)
    return base


def not_a_base(adapter: Found) -> UserError:
    return UserError(f"An adapter cannot go onto {adapter.source}, another adapter.", _PASS_BASE)


def _is_merged(adapter: Found, watcher: Watcher) -> bool:
    """False where that cannot be told, since the base that it names is not on this machine."""
    try:
        named = ModelSpec(source=_named_base(adapter), offline=True)
        base = sources.find(named, Watcher(check=watcher.check))
        return base.kind == "weights" and run(IsMerged(base.folder, adapter.folder), watcher)
    except UserError:
        return False


def _beside(adapter: Found) -> str:
    """The name of the full weights that lie beside an adapter."""
    joint = ":" if adapter.revision and ":" not in adapter.source else "/"
    return pinned(f"{adapter.source}{joint}{adapter.beside}", adapter.revision)


def _named_base(adapter: Found) -> str:
    """The adapter's author wrote its config, so only a folder or a hub id in it is followed."""
    config = adapter_config(adapter)
    name = config.get("base_model_name_or_path") or config.get("model")  # PEFT's, or MLX's
    revision = config.get("revision")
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
    # With a revision, it cannot be taken for a name in Ollama's store.
    revision = revision if isinstance(revision, str) and revision else "main"
    return name if "@" in name else pinned(name, revision)
