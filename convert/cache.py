"""Converted models, kept by the content that they were made from."""

from collections.abc import Collection

from msgspec import Struct


class CacheEntry(Struct, frozen=True, kw_only=True):
    key: str
    source: str
    quantization: str
    bytes: int
    last_used: float  # seconds since the epoch
    path: str


def entries() -> list[CacheEntry]:
    """Every converted model, the last used first."""
    raise NotImplementedError


def prune(keys: Collection[str] | None = None, *, unused_days: float = 0) -> list[CacheEntry]:
    """Remove the entries with these keys (all, if None) that were not used for so many days."""
    raise NotImplementedError
