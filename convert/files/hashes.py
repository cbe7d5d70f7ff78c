"""SHA-256 of files, remembered so that a rescan does not read gigabytes again."""

import contextlib
import hashlib
import os
import sys
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import msgspec

from convert.files.home import cache_dir
from convert.model import Progress, Watcher

_CHUNK_BYTES = 2**23
# Less is hashed in a second or two, which needs no progress bar.
_SHOW_FROM_BYTES = 2**30
# A smaller file is hashed in about the time that looking it up would take.
_REMEMBER_FROM_BYTES = 2**20
# File systems keep coarse times, FAT's two seconds. A file that changed more recently than this
# could change again and keep its stamp.
_SETTLED_SECONDS = 2.0
_FROM_1601_NS = 11_644_473_600 * 10**9

# The change time and inode catch a rewrite that keeps the size and puts the old date back.
_Stamp = tuple[int, int, int, int]


def notes_dir() -> Path:
    return cache_dir() / "hashes"


def of_file(path: Path, watcher: Watcher) -> str:
    return of_files([path], watcher)[path]


def of_files(paths: Collection[Path], watcher: Watcher) -> dict[Path, str]:
    total, done = sum(path.stat().st_size for path in paths), 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        watcher.check()
        if total > _SHOW_FROM_BYTES:
            watcher.progress(Progress("convert", done, total, "checksums"))

    return {path: _sha256(path, advance) for path in paths}


def _sha256(path: Path, advance: Callable[[int], None]) -> str:
    stamp = _stamp(path)
    with contextlib.suppress(OSError, ValueError):
        known, digest = msgspec.json.decode(_note(path).read_bytes(), type=tuple[_Stamp, str])
        if known == stamp:
            return digest
    running = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            running.update(chunk)
            advance(len(chunk))
    if _stamp(path) == stamp:
        remember(path, running.hexdigest())
    return running.hexdigest()


def remember(path: Path, digest: str) -> None:
    """Losing a note costs only time, so a failed or torn write is no error."""
    size, _, changed, _ = stamp = _stamp(path)
    if size >= _REMEMBER_FROM_BYTES and time.time() - changed / 1e9 > _SETTLED_SECONDS:
        with contextlib.suppress(OSError):
            notes_dir().mkdir(parents=True, exist_ok=True)
            _note(path).write_bytes(msgspec.json.encode((stamp, digest)))


def combined(digests: Mapping[Path, str]) -> str:
    """The hash of a single file, or of what `sha256sum` prints for several in order of name."""
    if len(digests) == 1:
        return next(iter(digests.values()))
    ordered = sorted((path.name, digest) for path, digest in digests.items())
    lines = "".join(f"{digest}  {name}\n" for name, digest in ordered)
    return hashlib.sha256(os.fsencode(lines)).hexdigest()


def _stamp(path: Path) -> _Stamp:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, _changed_ns(path), status.st_ino


def _changed_ns(path: Path) -> int:
    if sys.platform == "win32":  # where Python's `st_ctime` is the time of creation
        import ctypes
        import msvcrt

        # FILE_BASIC_INFO. Its times are tenths of a microsecond since 1601, and FAT leaves one out.
        basic = (ctypes.c_int64 * 5)()
        with path.open("rb") as file:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
            ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, 0, basic, 40)
        _, _, written, changed, _ = basic
        return int(max(written, changed)) * 100 - _FROM_1601_NS
    return path.stat().st_ctime_ns


def _note(path: Path) -> Path:
    return notes_dir() / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
