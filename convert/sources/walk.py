"""A walk through folders that may hold models anywhere, and under any name."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from convert.sources import file, gguf_names

# The hub's cache keeps its own records in these, and links to each blob from a snapshot.
_NO_MODELS = re.compile(r"\.(locks|no_exist|git)|blobs|(datasets|spaces)--.*")


class Seen(Struct, frozen=True):
    """What one folder holds, or why it was not looked into."""

    folder: Path
    ggufs: dict[Path, Path] = {}  # for the first part of each, the first one that is there
    others: list[str] = []  # the files that are neither hidden nor GGUF
    dead_links: list[Path] = []  # each may stand for a folder on a drive that is unplugged
    error: OSError | None = None
    past: str | None = None  # a limit of the walk; only the first such folder is given


def walk(
    root: Path, walked: set[Path], depth: float = math.inf, entries: float = math.inf
) -> Iterator[Seen]:
    """Follows links, but enters no folder whose real path is in `walked`, to which it adds."""
    pending, count, too_deep = [root], 0, None
    while pending:
        folder = pending.pop()
        if (real := Path(os.path.realpath(folder))) in walked:
            continue
        if len(folder.parts) - len(root.parts) > depth:
            too_deep = too_deep or folder
            continue
        walked.add(real)
        try:
            inside = sorted(p for p in folder.iterdir() if not _NO_MODELS.fullmatch(p.name))
        except OSError as error:
            yield Seen(folder, error=error)
            continue
        if (count := count + len(inside)) > entries:
            yield Seen(folder, past=f"more than {entries:,} files and folders")
            return
        below = {*filter(os.path.isdir, inside)}
        yield _seen(folder, [path for path in inside if path not in below])
        pending += sorted(below, reverse=True)
    if too_deep:
        yield Seen(too_deep, past=f"folders more than {depth} deep")


def is_a_dead_link(path: Path) -> bool:
    """One that leads in a circle is not: it stands for nothing."""
    target = os.path.realpath(path)
    return os.path.islink(path) and not os.path.lexists(target)  # noqa: PTH114


def _seen(folder: Path, files: list[Path]) -> Seen:
    shown = [path.name for path in files if not path.name.startswith(".")]
    named = {*filter(gguf_names.is_gguf, shown)}
    unnamed = {path.name for path in files if path.name not in named and _begins_as_gguf(path)}
    ggufs = {
        folder / name: folder / next((n for n in gguf_names.parts(name) if n in named), name)
        for name in (*gguf_names.firsts(named), *sorted(unnamed))
    }
    links = [
        link
        for link in filter(is_a_dead_link, files)
        if not (gguf_names.is_gguf(link.name) or "blobs" in link.readlink().parts)
    ]
    return Seen(folder, ggufs, [n for n in shown if n not in named and n not in unnamed], links)


def _begins_as_gguf(path: Path) -> bool:
    with contextlib.suppress(OSError):  # One locked file must not hide those beside it.
        return file.begins_as_gguf(path)
    return False
