"""The models that are already on this machine, in the stores of other programs. Nothing writes."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from convert.conversion.build import check_adapter_config, check_config
from convert.errors import UserError
from convert.files.layout import ADAPTER_CONFIG, CONFIG
from convert.files.limits import read_json
from convert.headers.header import peek_header
from convert.model import Files
from convert.obtaining import fit
from convert.obtaining.plan import shape_of
from convert.obtaining.prepare import check_kind, is_lora
from convert.sources import hub, hub_cache, jan, llama_cache, lmstudio, ollama
from convert.sources.interface import Found, Stored, pinned

_STORES: dict[str, tuple[Callable[[], list[Path]], Callable[[], Iterator[Stored]]]] = {
    "Hugging Face": (lambda: [hub_cache.root()], hub.stored),
    "llama.cpp": (llama_cache.roots, llama_cache.stored),
    "Ollama": (ollama.roots, ollama.stored),
    "LM Studio": (lmstudio.roots, lmstudio.stored),
    "Jan": (jan.roots, jan.stored),
}


# The architecture, and the bytes of cache for a token. A model and its base have both in common.
Build = tuple[str | None, int]


class StoredModel(Struct, frozen=True, kw_only=True):
    source: str  # what `obtain` accepts; a commit is in it only if that is not the main branch's
    pinned_source: str  # always with its commit, if it has one
    name: str
    store: str
    bytes: int
    quantization: str | None  # None for safetensors, which is quantized when it is scanned
    fits_memory: bool
    manifest: Path | None  # Ollama rewrites it when a tag is pulled again
    doubt: str | None  # why a scan of its files cannot clear it, and what can
    build: Build | None = None


def list_models() -> list[StoredModel]:
    """Every model that may be scanned. One that is damaged or of another kind is left out."""
    memory = fit.total_memory()
    models: dict[Path, StoredModel] = {}
    for store, (_, stored) in _STORES.items():
        with contextlib.suppress(OSError):
            for model in stored():
                found = model.found
                with contextlib.suppress(OSError, UserError):
                    quantization, needed, build = _look_inside(found)
                    listed = StoredModel(
                        source=found.source,
                        pinned_source=pinned(
                            found.source.removesuffix(f"@{found.revision}"), found.revision
                        ),
                        name=model.name,
                        store=store,
                        bytes=sum(found.files.values()),
                        quantization=quantization,
                        fits_memory=needed <= memory,
                        manifest=found.manifest,
                        doubt=found.doubt,
                        build=build,
                    )
                    # Two stores may be one folder, under a variable or a link.
                    place = found.manifest or found.folder.resolve() / found.first.name
                    models.setdefault(place, listed)
    return list(models.values())


def store_paths() -> list[tuple[str, Path]]:
    """The name of each store with each folder where it is looked for, existing or not."""
    return [(store, root) for store, (roots, _) in _STORES.items() for root in roots()]


def named_places() -> list[tuple[str, Path]]:
    """Those that a program's own settings name, and that should therefore exist."""
    return [*(("LM Studio", p) for p in lmstudio.moved()), *(("Jan", p) for p in jan.moved())]


def build_of(model: Files) -> Build | None:
    with contextlib.suppress(OSError, UserError):
        if not model.folder:
            header = peek_header(Path(model.gguf[0]))
            return header.architecture, header.kv_bytes_per_token
        shape = check_config(read_json(Path(model.folder, CONFIG), "the model's config"))
        return shape.architecture, shape.kv_bytes_per_token
    return None


def _look_inside(found: Found) -> tuple[str | None, int, Build | None]:
    """A model's quantization, and the least memory that scanning it takes."""
    if found.kind == "adapter":
        check_adapter_config(read_json(found.folder / ADAPTER_CONFIG, "the adapter's config"))
        return "LoRA", 0, None  # its base is looked up only when it is scanned
    if found.kind == "weights":
        shape = shape_of(found)
        needed = fit.memory_needed(
            fit.gguf_bytes(shape.parameters, "Q4_K_M"), shape.kv_bytes_per_token
        )
        return None, needed, (shape.architecture, shape.kv_bytes_per_token)
    header = peek_header(found.first)
    check_kind(found, header)
    quantization = "LoRA" if is_lora(header) else header.quantization or found.tag
    build = header.architecture, header.kv_bytes_per_token
    return quantization, fit.memory_needed(sum(found.files.values())), build
