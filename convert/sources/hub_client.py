"""The child's side of a download: the only place that imports huggingface-hub."""

import contextlib
import errno
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, cast

import huggingface_hub as hub
import psutil
from filelock import FileLock
from huggingface_hub import constants, errors

from convert.children.parent import Parent
from convert.errors import UserError
from convert.sources import hub_cache
from convert.sources.download import (
    FetchFile,
    FetchPart,
    FetchRange,
    ListFiles,
    NoRanges,
    cannot_write,
)
from convert.sources.hub_cache import Listing

# The library reports progress, and resumes, once a chunk; its 10 MiB is a minute on a slow line.
_CHUNK_BYTES = 2**20
_DISK_ERRORS = {errno.EACCES, errno.EDQUOT, errno.EFBIG, errno.ENOSPC, errno.EPERM, errno.EROFS}
_Job = ListFiles | FetchFile | FetchPart | FetchRange
_LOG_IN = "log in with `hf auth login` or set HF_TOKEN"


def serve(parent: Parent) -> None:
    constants.DOWNLOAD_CHUNK_SIZE = _CHUNK_BYTES
    parent.when_gone(_remove_own_partials)
    while True:
        job = parent.receive(_Job)
        try:
            parent.send(_answer(job, parent))
        except NoRanges:
            parent.send(False)
        except UserError:
            raise
        except Exception as error:
            # The library's own words are never passed on: they can quote the token.
            raise _explained(error, job) from None


def _answer(job: _Job, parent: Parent) -> Listing | bytes | None:
    if isinstance(job, ListFiles):
        return _list(job)
    if isinstance(job, FetchRange):
        from convert.sources.hub_ranges import read_range  # with numpy

        url = hub.hf_hub_url(job.repo, job.name, revision=job.commit)
        return read_range(url, job.start, job.stop - job.start)
    if isinstance(job, FetchPart):
        _fetch_part(job, parent)
    else:
        _fetch(job, parent)
    return None


def _list(job: ListFiles) -> Listing:
    # Asked for no file, this records the commit and its list of files in the cache.
    commit = Path(hub.snapshot_download(job.repo, revision=job.revision, allow_patterns=[])).name
    if listing := hub_cache.recorded(hub_cache.repo_folder(job.repo), commit):
        return listing
    tree = hub.list_repo_tree(job.repo, revision=commit, recursive=True)
    return Listing(
        commit, {file.path: file.size for file in tree if isinstance(file, hub.RepoFile)}
    )


def _fetch(job: FetchFile, parent: Parent) -> None:
    class Bar:
        """As much of tqdm as the library calls."""

        def __init__(self, total: int | None = None, initial: int = 0, **_: object) -> None:
            self.total = total
            self.n = initial

        def update(self, count: int) -> None:
            self.n += count
            parent.send(self.n)

        def __enter__(self) -> Self:
            return self

        def _ignore(self, *_: object, **__: object) -> None:
            return

        # With `update_transfer`, a Xet download makes one bar and not two.
        __exit__ = close = refresh = update_transfer = _ignore
        set_postfix_str = set_transfer_postfix_str = _ignore

    _remove_abandoned_partials(hub_cache.repo_folder(job.repo))
    hub.hf_hub_download(job.repo, job.name, revision=job.commit, tqdm_class=cast(Any, Bar))


def _fetch_part(job: FetchPart, parent: Parent) -> None:
    from convert.conversion.checkpoint import convert_part  # with numpy and gguf
    from convert.sources.hub_ranges import remote_tensors

    root, done = hub_cache.files_of(job.repo, job.commit), 0

    def progress(more: int) -> None:
        nonlocal done
        parent.send(done := done + more)

    with tempfile.TemporaryDirectory(dir=job.out.parent) as scratch:
        shards = {
            root / name: remote_tensors(
                hub.hf_hub_url(job.repo, name, revision=job.commit),
                size,
                Path(scratch, str(at)),
                progress,
            )
            for at, (name, size) in enumerate(job.shards.items())
        }
        folder = next(iter(shards)).parent
        convert_part(folder, job.name, job.out, lambda *_: None, shards.__getitem__)


def _remove_own_partials() -> None:
    for file in psutil.Process().open_files():
        if file.path.endswith(".incomplete"):
            Path(file.path).unlink()


def _remove_abandoned_partials(folder: Path) -> None:
    """Remove what a killed download left. The library neither resumes nor removes it."""
    for partial in folder.glob("blobs/*.????????.incomplete"):
        blob = partial.name.split(".")[0]
        lock = FileLock(folder.parent / ".locks" / folder.name / f"{blob}.lock", blocking=False)
        with contextlib.suppress(OSError), lock:
            partial.unlink()


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _explained(error: Exception, job: _Job) -> UserError:
    for cause in _causes(error):
        if isinstance(cause, errors.HfHubHTTPError):
            return _refused(cause, job)
    if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
        return cannot_write(error)
    reason = type(error.__cause__ or error).__name__
    if not isinstance(job, ListFiles):
        return UserError(
            f"The download of {job.name} from {job.repo} broke off ({reason}).",
            "Check the connection and try again; finished files are kept.",
        )
    return UserError(
        f"{job.repo} is not on this machine, and the hub could not be reached ({reason}).",
        "Check the connection and any proxy or token that you have set, or name a local path.",
    )


def _refused(error: errors.HfHubHTTPError, job: _Job) -> UserError:
    status = error.response.status_code
    if isinstance(error, errors.GatedRepoError):
        return UserError(
            f"{job.repo} is gated, and the hub did not grant you access.",
            f"Accept its terms at https://huggingface.co/{job.repo}, then {_LOG_IN}.",
        )
    if isinstance(error, errors.RevisionNotFoundError) and isinstance(job, ListFiles):
        return UserError(
            f"{job.repo} has no revision {job.revision}.",
            "Check the branch, tag or commit after the @.",
        )
    if isinstance(job, ListFiles) and status in {401, 403, 404}:
        return UserError(
            f"There is no folder {job.repo} here, and the hub shows you no such model.",
            f"Check the spelling; for a private model, {_LOG_IN}.",
        )
    return UserError(
        f"The hub answered a request for {job.repo} with HTTP status {status}.",
        f"Try again later; if it keeps refusing, {_LOG_IN}.",
    )
