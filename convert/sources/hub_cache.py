"""huggingface-hub's cache, read without importing the library or opening a socket.

The library's `scan_cache_dir` leaves out a whole repo for one stale ref, stray file or lost blob,
and raises on the `._main` that macOS writes to a USB stick, so a model would go unscanned. Its
other lookups take no short commit and give no file's SHA-256.
"""

import contextlib
import re
from pathlib import Path

import msgspec
from msgspec import Struct

from convert.sources import paths

_COMMIT = re.compile(r"[0-9a-f]{40}")
_SHORT_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_PREFIX = "models--"
_DEPTH = 2  # GGUF repos keep the parts of a split model one folder down, rarely two


class _TreeFile(Struct):
    size: int
    lfs_sha256: str | None = None


class _Tree(Struct):
    files: dict[str, _TreeFile]


class Listing(Struct, frozen=True):
    """The files of one commit of a repo."""

    commit: str
    sizes: dict[str, int]
    digests: dict[str, str] = {}


def root() -> Path:
    """Where huggingface-hub keeps its cache, by the variables that it documents."""
    user_cache = paths.from_environment("XDG_CACHE_HOME") or Path.home() / ".cache"
    home = paths.from_environment("HF_HOME") or user_cache / "huggingface"
    return paths.from_environment("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") or home / "hub"


def repo_folder(repo: str) -> Path:
    return root() / (_PREFIX + repo.replace("/", "--"))


def repos(cache: Path) -> dict[str, Path]:
    """The folder of each model repo in a cache, by its id."""
    folders = sorted(cache.glob(f"{_PREFIX}*"))
    return {path.name.removeprefix(_PREFIX).replace("--", "/"): path for path in folders}


def spelt_as_cached(repo: str) -> str:
    """The hub ignores the case of an id, but its cache would download each spelling anew."""
    cached = repos(root())
    same = (known for known in cached if known.lower() == repo.lower())
    return repo if repo in cached else next(same, repo)


def commit_of(folder: Path, revision: str) -> str | None:
    """The cached commit of a branch, a tag, or a commit in full or in short."""
    with contextlib.suppress(OSError, ValueError):
        commit = (folder / "refs" / revision).read_text("ascii").strip()
        if _COMMIT.fullmatch(commit):
            return commit
    if not _SHORT_COMMIT.fullmatch(revision):
        return None
    matches = [path.name for path in folder.glob(f"snapshots/{revision}*")]
    return matches[0] if len(matches) == 1 else None


def snapshot(folder: Path, commit: str) -> Path:
    return folder / "snapshots" / commit


def files_of(repo: str, commit: str) -> Path:
    return snapshot(repo_folder(repo), commit)


def main_snapshot(folder: Path) -> Path | None:
    """The files of the main branch, if `folder` is a repo's folder in a cache."""
    commit = commit_of(folder, "main")
    return snapshot(folder, commit) if commit else None


def on_disk(folder: Path, commit: str) -> Listing:
    """Only the files that were downloaded."""
    files = snapshot(folder, commit)
    return Listing(commit, paths.sizes(files, _DEPTH) if files.is_dir() else {})


def recorded(folder: Path, commit: str) -> Listing | None:
    """Every file of the commit, where the library kept the list. Other clients keep none."""
    try:
        tree = msgspec.json.decode((folder / "trees" / f"{commit}.json").read_bytes(), type=_Tree)
    except (OSError, ValueError):
        return None
    sizes = {name: file.size for name, file in tree.files.items()}
    digests = {name: file.lfs_sha256 for name, file in tree.files.items() if file.lfs_sha256}
    return Listing(commit, sizes, digests)
