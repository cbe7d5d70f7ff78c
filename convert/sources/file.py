"""A GGUF file on disk, whole or split."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

from convert.errors import UserError
from convert.files.limits import MAX_TEMPLATE_BYTES, read_text
from convert.model import ModelSpec, Watcher
from convert.sources import gguf_names, modelfile, paths, selection
from convert.sources.interface import Found, Stored

_MAGIC = b"GGUF"


def find(spec: ModelSpec, watcher: Watcher) -> Found | None:
    path = paths.existing(spec.source)
    if path is None:
        return None
    if is_gguf(path):
        return read(path, _prompts_beside(path))
    if selection.suffix(path.name) in selection.PICKLES:
        raise selection.refuse_pickle(f"{path} looks like pickled weights")
    raise UserError(
        f"{path} is neither a GGUF file nor part of a safetensors model with its config.json.",
        "Name a GGUF file, or a folder as transformers or PEFT saved it.",
    )


def is_gguf(path: Path) -> bool:
    """By its name, so that a damaged one is told what is wrong with it, or by its first bytes."""
    return path.is_file() and (gguf_names.is_gguf(path.name) or begins_as_gguf(path))


def begins_as_gguf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read(path: Path, neighbours: Iterable[str] = ()) -> Found:
    """The model that a file is, or is a part of. Most of its neighbours did not come with it."""
    parts = [path.with_name(name) for name in gguf_names.parts(path.name)]
    sizes = {part.name: part.stat().st_size for part in parts if part.is_file()}
    sizes |= dict.fromkeys(neighbours, 0)
    return selection.gguf(str(parts[0]), path.parent, sizes, path.name)


def _prompts_beside(path: Path) -> Iterator[str]:
    """Among several models, only the Modelfiles that name this one, and the hub's two files."""
    with contextlib.suppress(OSError, UserError):
        names, ours = paths.sizes(path.parent), gguf_names.family(path.name)
        alone = {gguf_names.family(name) for name in gguf_names.models(names)} <= {ours}
        for name in filter(selection.holds_prompts, names):
            named = modelfile.is_modelfile(name) and _may_make(path.parent / name, ours)
            if alone or named or name.lower() in ("system", "template"):
                yield name


def _may_make(path: Path, family: str) -> bool:
    try:
        made = modelfile.parse(read_text(path, "a Modelfile", MAX_TEMPLATE_BYTES))
    except UserError:
        return bool(path.stat().st_size)
    # A Windows path knows both separators.
    names = (PureWindowsPath(name).name for name in (made.weights, made.adapter))
    return family in map(gguf_names.family, names)


def stored_in(folder: Path, publisher: str, depth: int = 1) -> Iterator[Stored]:
    """The whole GGUF models in a folder of a store."""
    with contextlib.suppress(OSError, UserError):
        for name in gguf_names.firsts(paths.sizes(folder, depth)):
            path = folder / name
            with contextlib.suppress(OSError, UserError):
                yield Stored(publisher + path.stem, read(path.parent.resolve() / path.name))
