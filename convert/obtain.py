"""Turn what the user named into a GGUF on disk."""

from pathlib import Path

from msgspec import Struct

from convert.model import ModelInfo, ModelSpec, Prepared, Watcher


class Preview(Struct, frozen=True, kw_only=True):
    """What obtaining a model would take. A size is None when the hub does not give it."""

    download_bytes: int | None  # still to be fetched
    gguf_bytes: int | None
    quantization: str | None
    fits_disk: bool
    fits_memory: bool
    sentence: str


def obtain(spec: ModelSpec, watcher: Watcher) -> Prepared:
    raise NotImplementedError


def export(spec: ModelSpec, out: Path, watcher: Watcher) -> ModelInfo:
    raise NotImplementedError


def preview(spec: ModelSpec) -> Preview:
    raise NotImplementedError
