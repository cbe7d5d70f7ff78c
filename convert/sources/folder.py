"""A folder on disk: safetensors weights, a PEFT adapter, or the GGUF file in it."""

from pathlib import Path

from convert.model import ModelSpec, Watcher
from convert.sources import file, hub_cache, paths, selection
from convert.sources.interface import Found


def find(spec: ModelSpec, watcher: Watcher) -> Found | None:
    path = paths.existing(spec.source)
    if path is None:
        return None
    if path.is_dir():
        found = read(hub_cache.main_snapshot(path) or path, spec.quant)
        return file.read(found.first) if found.kind == "gguf" else found
    # A file stands for its folder, unless it is a model of its own that the folder's scan omits.
    if file.is_gguf(path) or not selection.is_convertible(paths.sizes(path.parent)):
        return None
    found = read(path.parent)
    is_weights = selection.suffix(path.name) in selection.PICKLES | selection.OTHER_WEIGHTS
    return None if is_weights and path not in found.files else found


def read(folder: Path, tag: str | None = None) -> Found:
    return selection.lay_out(str(folder), folder, paths.sizes(folder), folder.joinpath, tag)


def read_weights(folder: Path) -> Found | None:
    """The full weights in a folder, leaving aside an adapter that lies beside them."""
    sizes = paths.sizes(folder)
    if not selection.has_weights(sizes):
        return None
    return selection.weights(str(folder), folder, sizes, folder.joinpath)
