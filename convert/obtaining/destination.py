"""The file that `loopscan convert` writes: whole or not at all, and never over an input."""

import contextlib
import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from convert.errors import UserError, os_errors
from convert.files.atomic import check_writable
from convert.files.layout import CARD, INDEX, SIDE_FILES, VOCABULARIES
from convert.model import Progress, Watcher
from convert.obtaining import fit
from convert.sources import file, paths, selection

_CHUNK_BYTES = 2**23
_MODELS_FILE = re.compile(
    "|".join([r".*config\.json", *map(re.escape, (*SIDE_FILES, *VOCABULARIES, INDEX, CARD))]), re.I
)
_CHOOSE_ANOTHER = "Give -o the name of a new file in a folder that you can write to."


def check(out: Path, inputs: Iterable[Path]) -> None:
    """Called first, so that a wrong path is known before minutes of work."""
    if out.exists() and not out.is_file():
        raise UserError(f"{out} is a folder or a device, not a file.", _CHOOSE_ANOTHER)
    if out.exists() and any(path.exists() and path.samefile(out) for path in inputs):
        raise UserError(f"{out} is one of the model's own files.", _CHOOSE_ANOTHER)
    with os_errors(f"{out} cannot be written", _CHOOSE_ANOTHER):
        check_writable(out)


def belongs_to_a_model(path: Path) -> bool:
    """Whether a report of that name would replace a file of some model, or be taken for one."""
    for place in (path.absolute(), Path(os.path.realpath(path))):
        if place.parent.name == "blobs" and place.exists():  # the hub's and Ollama's stores
            return True
        with contextlib.suppress(OSError, UserError):
            beside = paths.sizes(place.parent)
            if any(map(selection.names_weights, beside)) and _MODELS_FILE.fullmatch(place.name):
                return True
    return file.is_gguf(path)


def copy(gguf: Path, out: Path, watcher: Watcher, head: tuple[bytes, int] = (b"", 0)) -> None:
    """`head` takes the place of so many bytes at its start."""
    total = gguf.stat().st_size
    if shortage := fit.disk_shortage({out.parent: total}):
        raise UserError(shortage.problem, "Make room there, or give -o a path on another disk.")
    with written(out) as partial, gguf.open("rb") as source, partial.open("wb") as target:
        target.write(head[0])
        source.seek(head[1])
        while chunk := source.read(_CHUNK_BYTES):
            watcher.check()
            target.write(chunk)
            watcher.progress(Progress("convert", source.tell(), total, out.name))
        target.flush()
        os.fsync(target.fileno())


@contextlib.contextmanager
def written(out: Path) -> Iterator[Path]:
    """A file that becomes `out` once it is whole."""
    _remove_abandoned(out)
    partial = out.with_name(f".{out.name}.{os.getpid()}.partial")
    try:
        with os_errors(f"{out} cannot be written", _CHOOSE_ANOTHER):
            yield partial
            partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)


def _remove_abandoned(out: Path) -> None:
    """Remove the copies that killed runs left on their way to this file."""
    for partial in out.parent.glob(f".{glob.escape(out.name)}.*.partial"):
        with contextlib.suppress(OSError, ValueError):
            if not psutil.pid_exists(int(partial.suffixes[-2][1:])):
                partial.unlink()
