"""The models that are already on this machine, in the stores of other programs."""

from pathlib import Path

from msgspec import Struct


class StoredModel(Struct, frozen=True, kw_only=True):
    source: str  # what `obtain` accepts, and what it reports as `ModelInfo.source`
    name: str
    store: str
    bytes: int
    quantization: str | None
    fits_memory: bool


def list_models() -> list[StoredModel]:
    raise NotImplementedError


def store_paths() -> list[tuple[str, Path]]:
    """The name of each store with each folder where it is looked for, existing or not."""
    raise NotImplementedError
