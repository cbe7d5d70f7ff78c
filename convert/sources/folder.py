"""A folder on disk: safetensors weights, a PEFT adapter, or the GGUF file in it."""

import re
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from convert.files.layout import ADAPTER_CONFIG, CONFIG
from convert.model import ModelSpec, Watcher
from convert.sources import file, gguf_names, hub_cache, paths, selection
from convert.sources.interface import Found

_DEPTH = 1  # further templates, code and the parts of a split GGUF lie one folder down
_CHECKPOINT = re.compile(r"(checkpoint|epoch|(global_)?step)[-_]?\d+")


def find(spec: ModelSpec, watcher: Watcher) -> Found | None:
    path = paths.existing(spec.source)
    if path is None:
        return None
    if not path.is_dir():
        return None if file.is_gguf(path) else _around(path)
    folder = hub_cache.main_snapshot(path) or path
    sizes = paths.sizes(folder, _DEPTH)
    if last := selection.checkpoint(str(folder), sizes):
        watcher.notice(selection.LAST_SAVED.format(folder, last))
        folder, sizes = folder / last, paths.sizes(folder / last, _DEPTH)
    in_a_run = last or _CHECKPOINT.fullmatch(folder.name)
    above = selection.around(folder.parent, paths.sizes(folder.parent)) if in_a_run else ()
    tag = spec.quant if len(gguf_names.models(sizes)) > 1 else None
    found = selection.lay_out(str(folder), folder, sizes, folder.joinpath, tag)
    extras = found.extras + above
    return replace(file.read(found.first) if found.kind == "gguf" else found, extras=extras)


def may_be_a_model(folder: Path) -> bool:
    """By the names in it alone. `find` looks at every file two folders down."""
    marks = (CONFIG, ADAPTER_CONFIG, "snapshots")
    names = (path.name for path in islice(folder.iterdir(), paths.MAX_FILES))
    return any(n in marks or gguf_names.is_gguf(n) or _CHECKPOINT.fullmatch(n) for n in names)


def _around(path: Path) -> Found | None:
    folder = path.parent
    if not selection.is_convertible(paths.sizes(folder)):
        return None
    sizes = paths.sizes(folder, _DEPTH)
    return selection.by_file(str(folder), folder, sizes, folder.joinpath, path.name, str(path))
