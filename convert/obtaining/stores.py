"""The models that are already on this machine, in the stores of other programs. Nothing writes."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from convert.conversion.build import check_adapter_config, check_config
from convert.errors import UserError
from convert.files.layout import CONFIG
from convert.files.limits import read_json
from convert.headers.header import damage_of, peek_header
from convert.model import Files, ModelSpec, Watcher
from convert.obtaining import fit
from convert.obtaining.plan import adapter_config, shape_of
from convert.obtaining.writing import check_kind
from convert.sources import (
    file,
    gguf_names,
    hub,
    hub_cache,
    jan,
    llama_cache,
    lmstudio,
    ollama,
    paths,
    selection,
)
from convert.sources import folder as folders
from convert.sources.interface import Found, Stored, as_unicode, pinned

FOLDER = "Folder"  # stands for the store of what lies in a folder that the user named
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
    fits_memory: bool  # never, if it is damaged
    manifest: Path | None  # Ollama rewrites it when a tag is pulled again
    doubt: str | None  # why a scan of its files cannot clear it, and what can
    build: Build | None = None
    damage: str | None = None  # of a GGUF, such as "cut short: 1.2 GB of 4.0 GB"


def list_models() -> list[StoredModel]:
    """Every model that may be scanned, and every damaged GGUF. All else is left out."""
    return _rows({store: stored() for store, (_, stored) in _STORES.items()})


def list_folder(folder: Path) -> list[StoredModel]:
    """The same of a folder's own files, and of each folder in it that is a model. Never raises."""
    with contextlib.suppress(OSError, UserError):
        if place := paths.existing(str(folder)):
            return _rows({FOLDER: _entries(place)})
    return []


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


def _entries(folder: Path) -> Iterator[Stored]:
    names = paths.sizes(folder)
    for name in gguf_names.firsts(names):
        with contextlib.suppress(OSError, UserError):
            yield Stored(name, file.read(folder / name))
    below = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    for path in [folder, *below] if selection.is_convertible(names) else below:
        with contextlib.suppress(OSError, UserError):
            spec = ModelSpec(source=str(path))
            if folders.may_be_a_model(path) and (found := folders.find(spec, Watcher())):
                yield Stored(as_unicode(path.name), found)


def _rows(stores: Mapping[str, Iterator[Stored]]) -> list[StoredModel]:
    memory = fit.total_memory()
    rows: dict[Path, StoredModel] = {}
    for store, models in stores.items():
        with contextlib.suppress(OSError):
            for model in models:
                with contextlib.suppress(OSError, UserError):
                    found = model.found
                    # Two stores may be one folder, under a variable or a link.
                    place = found.manifest or found.folder.resolve() / found.first.name
                    rows.setdefault(place, _row(model.name, found, store, memory))
    return list(rows.values())


def _row(name: str, found: Found, store: str, memory: int) -> StoredModel:
    ggufs = (*found.parts, *found.loras) if found.kind == "gguf" else ()
    damage = next(filter(None, map(damage_of, ggufs)), None)
    try:
        quantization, needed, build = _look_inside(found)
    except UserError:
        # Where its header cannot be read, only its name says whether it was meant to be a model.
        if not damage or _has_header(found.first) or gguf_names.is_no_model(found.first.name):
            raise
        quantization, needed, build = found.tag, 0, None
    return StoredModel(
        source=found.source,
        pinned_source=pinned(found.source.removesuffix(f"@{found.revision}"), found.revision),
        name=name,
        store=store,
        bytes=sum(found.files.values()),
        quantization=quantization,
        fits_memory=needed <= memory and not damage,
        manifest=found.manifest,
        doubt=found.doubt,
        build=None if damage else build,
        damage=damage,
    )


def _has_header(gguf: Path) -> bool:
    return build_of(Files(name="", gguf=(str(gguf),))) is not None


def _look_inside(found: Found) -> tuple[str | None, int, Build | None]:
    """A model's quantization, and the least memory that scanning it takes."""
    if found.kind == "adapter":
        check_adapter_config(adapter_config(found))
        return "LoRA", 0, None  # its base is looked up only when it is scanned
    if found.kind == "weights":
        shape = shape_of(found)
        needed = fit.memory_needed(
            fit.gguf_bytes(shape.parameters, "Q4_K_M"), shape.kv_bytes_per_token
        )
        return None, needed, (shape.architecture, shape.kv_bytes_per_token)
    header = peek_header(found.first)
    check_kind(found, header)
    quantization = "LoRA" if header.is_lora else header.quantization or found.tag
    build = header.architecture, header.kv_bytes_per_token
    return quantization, fit.memory_needed(sum(found.files.values())), build
