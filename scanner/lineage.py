"""Recognising the base of a model that names none, among the models on this machine."""

import contextlib
from pathlib import Path

from convert.model import Files, Watcher
from convert.obtaining.ancestry import named_bases, repo_of
from convert.obtaining.bases import base_on_disk, kept_parts
from convert.obtaining.stores import build_of, list_models
from convert.sources import gguf_names
from scanner.weights.comparing import kinship_with

_MOST = 16  # models that are sampled, at about a second each


def recognised(model: Files, watcher: Watcher) -> Files | None:
    """Weights cannot tell a parent from a child or a sibling. But a base is nearer than a sibling
    is, and publishers put theirs on the hub in safetensors."""
    others = _of_its_build(model)
    kin = zip(others, kinship_with(model, others, watcher), strict=False)
    related = [(other, each) for other, each in kin if each]
    same = {repo_of(other.name) for other, each in related if not each.differs}
    same = {*same, repo_of(model.name)} - {None}
    ranked = (
        (not published, not each.differs, each.distance, at)
        for at, (other, each) in enumerate(related)
        # Another GGUF of the same weights is only a copy of the suspect.
        if (published := bool(other.part or (other.folder and repo_of(other.name)))) or each.differs
        if not same & {*map(repo_of, named_bases(other))}
    )
    return related[best[-1]][0] if (best := min(ranked, default=None)) else None


def _of_its_build(model: Files) -> list[Files]:
    build, own = build_of(model), _place(model)
    names = [each.source for each in list_models() if each.build == build]
    names += [str(p) for p in _beside(model) if build_of(Files(name="", gguf=(str(p),))) == build]
    parts = (each for each in kept_parts() if build_of(each) == build)
    found: dict[Path, Files] = {}
    for other in (*filter(None, map(base_on_disk, names[: _MOST + 1])), *parts):
        if not (other.adapter or other.loras) and _place(other) != own:
            found.setdefault(_place(other), other)
    return [*found.values()] if build else []


def _beside(model: Files) -> list[Path]:
    with contextlib.suppress(OSError, IndexError):
        folder = Path(model.gguf[0]).parent
        return [folder / name for name in gguf_names.models(p.name for p in folder.iterdir())]
    return []


def _place(files: Files) -> Path:
    return Path(files.folder or files.gguf[0]).resolve()
