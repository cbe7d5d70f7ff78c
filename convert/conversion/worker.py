"""The child's side of `convert.conversion.build`: convert, then quantize."""

import errno
import os
import threading
from collections.abc import Callable
from pathlib import Path

from convert.children.parent import Parent
from convert.conversion.build import (
    MEMORY_CAP_BYTES,
    BasePart,
    Convert,
    IsMerged,
    OntoGguf,
    discard,
    intermediate_of,
)
from convert.conversion.checkpoint import convert_checkpoint, convert_part
from convert.conversion.merged import holds_adapter
from convert.conversion.onto_gguf import write_part
from convert.errors import UserError
from convert.families.interface import Unsupported
from convert.files.limits import megabytes, over_limit
from convert.model import Progress, half_of

# Both passes fill one bar of this many steps.
_STEPS = 1000
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run(parent: Parent) -> None:
    """Sends `Progress` as it goes, and then its answer, or why the model is `Unsupported`."""
    job = parent.receive(Convert | OntoGguf | BasePart | IsMerged)
    if isinstance(job, IsMerged):
        parent.send(holds_adapter(_path(job.base), _path(job.adapter)))
        return
    out = _path(job.out)
    whole = threading.Event()
    parent.when_gone(lambda: None if whole.is_set() else discard(out))
    try:
        if isinstance(job, Convert):
            _convert(job, out, parent)
        elif isinstance(job, BasePart):
            convert_part(_path(job.model), job.name, out, _reporter(parent, "saving", 0, _STEPS))
        else:
            base, report = list(map(_path, job.base)), _reporter(parent, "adding", 0, _STEPS)
            write_part(job.part, base, _path(job.adapter), out, report)
    except Unsupported as error:
        parent.send(error.problem)
        return
    except MemoryError:
        raise over_limit("The model", f"{megabytes(MEMORY_CAP_BYTES)} to convert") from None
    except OSError as error:
        raise _disk_error(error, out) from None
    whole.set()
    parent.send(True)


def _convert(job: Convert, out: Path, parent: Parent) -> None:
    half = intermediate_of(out)
    kind = half_of(job.quant)
    middle = 0 if not job.model else _STEPS if job.quant == kind else _STEPS // 2
    if job.model:
        adapter = _path(job.adapter) if job.adapter else None
        report = _reporter(parent, "merging and converting" if adapter else "converting", 0, middle)
        convert_checkpoint(_path(job.model), adapter, half, report, kind)
    if job.quant == kind:
        half.replace(out)
        return
    from convert.conversion.quantize import quantize  # Only this pass needs llama.cpp loaded.

    quantize(half, out, job.quant, _reporter(parent, f"quantizing to {job.quant}", middle, _STEPS))
    half.unlink()


def _reporter(parent: Parent, detail: str, first: int, last: int) -> Callable[[int, int], None]:
    """Reports a pass as the steps from `first` to `last`, each once."""
    sent = -1

    def report(done: int, total: int) -> None:
        nonlocal sent
        if (step := first + (last - first) * done // total) != sent:
            sent = step
            parent.send(Progress("convert", step, _STEPS, detail))

    return report


def _path(name: bytes) -> Path:
    return Path(os.fsdecode(name))


def _disk_error(error: OSError, out: Path) -> UserError:
    if error.errno in _NO_ROOM:
        return UserError(
            f"The disk that holds {out.parent} has no room for the converted model.",
            "Free some space, or set LOOPSCAN_HOME to a folder on another disk.",
        )
    return UserError(
        f"The conversion could not use {error.filename or out}: {error.strerror}.",
        "Check that path and its permissions, and try again.",
    )
