"""Talk to the hub through a child process, which can be stopped at once wherever it waits."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from msgspec import Struct

from convert.children.child import Child
from convert.errors import ChildError, UserError
from convert.files.atomic import check_writable
from convert.model import Progress
from convert.sources import hub_cache, paths
from convert.sources.hub_cache import Listing

# huggingface-hub waits for a listing without limit. A slow hub answers within a few seconds.
_LISTING_SECONDS = 90


class ListFiles(Struct, tag=True):
    repo: str
    revision: str


class FetchFile(Struct, tag=True):
    """Answered with the bytes so far, again and again, and with None when the file is whole."""

    repo: str
    commit: str
    name: str


class FetchPart(Struct, tag=True):
    """Answered in the same way, or with False if the server takes no ranges."""

    repo: str
    commit: str
    name: str  # of the base
    shards: dict[str, int]  # with their sizes
    out: Path


class FetchRange(Struct, tag=True):
    """Answered with those bytes, or with False."""

    repo: str
    commit: str
    name: str
    start: int
    stop: int


class NoRanges(Exception):
    """The server sends a file whole, or not at all."""


class Downloader:
    """Downloads from one repo into huggingface-hub's cache. Only the child sees the token."""

    def __init__(self, repo: str, check: Callable[[], None], commit: str = "") -> None:
        self._repo = repo
        self._commit = commit
        _check_writable(hub_cache.root())
        env = {"HF_HUB_CACHE": str(hub_cache.root()), "HF_HUB_DISABLE_TELEMETRY": "1"}
        # The child has another working folder, where a relative path would mean something else.
        for name in ("HF_HOME", "HF_TOKEN_PATH"):
            if path := paths.from_environment(name):
                env[name] = str(path)
        self._child = Child("convert.sources.hub_client:serve", check=check, env=env)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.close()

    def list_files(self, revision: str) -> Listing:
        """The files of a revision, whose commit later calls of `fetch` download from."""
        self._child.send(ListFiles(self._repo, revision))
        listing: Listing = self._receive(Listing, _LISTING_SECONDS)
        self._commit = listing.commit
        return listing

    def fetch(
        self, files: Mapping[Path, int], progress: Callable[[Progress], None] = lambda _: None
    ) -> None:
        """Download files, given by their paths in the cache and their sizes."""
        before, total = 0, sum(files.values())
        for path, size in files.items():
            name = self._name(path)
            self._child.send(FetchFile(self._repo, self._commit, name))
            done: int | None = 0
            while done is not None:
                progress(Progress("download", before + min(done, size), total or None, name))
                done = self._receive(int | None)
            before += size
        progress(Progress("download", total, total or None))

    def fetch_part(
        self,
        name: str,
        shards: Mapping[Path, int],
        size: int,
        out: Path,
        progress: Callable[[Progress], None],
    ) -> None:
        """Write the part of a base whose other files are in the cache. Raises `NoRanges`."""
        named = {self._name(path): length for path, length in shards.items()}
        self._child.send(FetchPart(self._repo, self._commit, name, named, out))
        while (done := self._ranged(int | None)) is not None:
            progress(Progress("download", min(done, size), size, "part of the base"))

    def fetch_range(self, path: Path, start: int, stop: int) -> bytes:
        """Some bytes of a file, which are not kept. Raises `NoRanges`."""
        self._child.send(FetchRange(self._repo, self._commit, self._name(path), start, stop))
        return bytes(self._ranged(bytes))

    def _name(self, path: Path) -> str:
        return path.relative_to(hub_cache.files_of(self._repo, self._commit)).as_posix()

    def _ranged(self, kind: Any) -> Any:
        if (answer := self._receive(kind | bool)) is False:
            raise NoRanges
        return answer

    def _receive(self, kind: Any, timeout: float | None = None) -> Any:
        try:
            return self._child.receive(kind, timeout)
        except ChildError as error:
            raise UserError(
                f"The download of {self._repo} failed: {error}.",
                "Check the connection and try again; finished files are kept.",
            ) from None


def _check_writable(cache: Path) -> None:
    try:
        cache.mkdir(parents=True, exist_ok=True)
        check_writable(cache / f".loopscan-{os.getpid()}")
    except OSError as error:
        raise cannot_write(error) from None


def cannot_write(error: OSError) -> UserError:
    return UserError(
        f"Downloads cannot be written to {hub_cache.root()}: {error.strerror}.",
        "Make room there, or set HF_HUB_CACHE to a folder that you can write to.",
    )
