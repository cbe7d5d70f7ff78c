"""Converted models, kept by the content that they were made from."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Collection
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_fixed

from convert.errors import os_errors
from convert.files import hashes
from convert.files.home import cache_dir
from convert.model import Watcher

_MODEL = "model.gguf"
_RECORD = "entry.json"
_PARTIAL = ".partial"
_POLL_SECONDS = 0.1
_DAY_SECONDS = 86_400


class CacheEntry(Struct, frozen=True, kw_only=True):
    key: str
    source: str
    quantization: str
    bytes: int
    last_used: float  # seconds since the epoch
    path: str


class _Record(Struct, frozen=True):
    """An entry whose record cannot be read is made again, so the record needs no version."""

    source: str
    quantization: str
    sha256: str


def models_dir() -> Path:
    return cache_dir() / "models"


def get_or_build(
    key: str, source: str, quantization: str, build: Callable[[Path], None], watcher: Watcher
) -> tuple[Path, str]:
    """The GGUF with this key, and its SHA-256. `build` writes it if there is no intact one."""
    folder = models_dir() / key
    with os_errors(
        f"The converted model cannot be stored in {models_dir()}",
        "Make room there, or set LOOPSCAN_HOME to a folder that you can write to.",
    ):
        _sweep()
        if digest := _verified(folder, watcher):
            return folder / _MODEL, digest
        with _locked(key, watcher):
            digest = _verified(folder, watcher)  # whoever held the lock may have made it
            return folder / _MODEL, digest or _rebuild(folder, source, quantization, build, watcher)


def entries() -> list[CacheEntry]:
    """Every converted model, the last used first. A damaged one is listed, to be pruned."""
    found = []
    for folder in models_dir().glob("*/"):
        if folder.suffix != _PARTIAL:
            with contextlib.suppress(OSError):
                found.append(_entry(folder))
    return sorted(found, key=lambda entry: -entry.last_used)


def stored_as(source: str) -> set[str]:
    """The quantizations that there are under this name."""
    return {entry.quantization for entry in entries() if entry.source == source}


def prune(keys: Collection[str] | None = None, *, unused_days: float = 0) -> list[CacheEntry]:
    """Remove the entries with these keys (all, if None) that were not used for so many days.

    Returns those removed. One that is being written is left, and no download is ever removed.
    """
    _sweep()
    removed = []
    for entry in entries():
        is_old = not unused_days or time.time() - entry.last_used >= unused_days * _DAY_SECONDS
        if is_old and (keys is None or entry.key in keys):
            next_step = "Check its permissions, and that no scan is using it."
            failing = os_errors(f"{entry.path} cannot be removed", next_step)
            with failing, contextlib.suppress(Timeout), _lock(entry.key):
                shutil.rmtree(models_dir() / entry.key)
                removed.append(entry)
    if not entries():
        shutil.rmtree(hashes.notes_dir(), ignore_errors=True)
    return removed


def _entry(folder: Path) -> CacheEntry:
    record = _record(folder) or _Record("(damaged)", "", "")
    return CacheEntry(
        key=folder.name,
        source=record.source,
        quantization=record.quantization,
        bytes=sum(path.stat().st_size for path in folder.iterdir()),
        last_used=folder.stat().st_mtime,
        path=str(folder / _MODEL),
    )


def _record(folder: Path) -> _Record | None:
    try:
        return msgspec.json.decode((folder / _RECORD).read_bytes(), type=_Record)
    except (OSError, ValueError):
        return None


def _verified(folder: Path, watcher: Watcher) -> str | None:
    """The hash of an entry's GGUF, if that is still the file that was stored."""
    record = _record(folder)
    if record is None or not (folder / _MODEL).is_file():
        return None
    if hashes.of_file(folder / _MODEL, watcher) != record.sha256:
        return None
    with contextlib.suppress(OSError):  # a read-only cache still serves what it has
        os.utime(folder)
    return record.sha256


def _rebuild(
    folder: Path, source: str, quantization: str, build: Callable[[Path], None], watcher: Watcher
) -> str:
    if folder.exists():
        watcher.notice(f"The stored conversion of {source} is damaged, so it is being made again.")
        shutil.rmtree(folder)
    partial = folder.with_suffix(_PARTIAL)
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        build(partial / _MODEL)
        with (partial / _MODEL).open("r+b") as file:
            os.fsync(file.fileno())  # or its remembered hash could outlast it in a power cut
        digest = hashes.of_file(partial / _MODEL, watcher)
        (partial / _RECORD).write_bytes(msgspec.json.encode(_Record(source, quantization, digest)))
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    hashes.remember(folder / _MODEL, digest)
    return digest


def _lock(key: str) -> FileLock:
    return FileLock(cache_dir() / "locks" / f"{key}.lock", blocking=False)


def _locked(key: str, watcher: Watcher) -> contextlib.AbstractContextManager[object]:
    def waiting(state: RetryCallState) -> None:
        if state.attempt_number == 1:
            watcher.notice("Another run is converting this model, so this one waits for it.")
        watcher.check()

    while_held = Retrying(
        retry=retry_if_exception_type(Timeout), wait=wait_fixed(_POLL_SECONDS), before_sleep=waiting
    )
    return while_held(_lock(key).acquire)


def _sweep() -> None:
    """Remove what killed runs left. A run that is alive holds its lock."""
    for partial in models_dir().glob(f"*{_PARTIAL}"):
        with contextlib.suppress(OSError), _lock(partial.stem):
            shutil.rmtree(partial)
