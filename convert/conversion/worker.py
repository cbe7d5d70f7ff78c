"""The child's side of `convert.conversion.build`: convert, then quantize."""

import errno
import threading
from pathlib import Path

from convert.children.parent import Parent
from convert.conversion import build
from convert.conversion.build import BasePart, Convert, IsMerged, Job
from convert.conversion.checkpoint import convert_checkpoint, convert_part
from convert.conversion.merged import holds_adapter
from convert.conversion.onto_gguf import write_part
from convert.conversion.writer import Report
from convert.errors import UserError
from convert.families.interface import Unsupported
from convert.files.limits import megabytes, over_limit
from convert.model import Progress, half_of

# Both passes fill one bar of this many steps.
_STEPS = 1000
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run(parent: Parent) -> None:
    """Sends `Progress` as it goes, and then its answer, or why the model is `Unsupported`."""
    job = parent.receive(Job)
    if isinstance(job, IsMerged):
        parent.send(holds_adapter(job.base, job.adapter))
        return
    out = job.out
    whole = threading.Event()
    parent.when_gone(lambda: None if whole.is_set() else build.discard(out))
    try:
        if isinstance(job, Convert):
            _convert(job, out, parent)
        elif isinstance(job, BasePart):
            convert_part(job.model, job.name, out, _reporter(parent, "saving"))
        else:
            write_part(job.part, job.base, job.adapter, out, _reporter(parent, "adding"))
    except Unsupported as error:
        parent.send(error.problem)
        return
    except MemoryError:
        raise over_limit("The model", f"{megabytes(build.MEMORY_CAP_BYTES)} to convert") from None
    except OSError as error:
        raise _disk_error(error, out) from None
    whole.set()
    parent.send(True)


def _convert(job: Convert, out: Path, parent: Parent) -> None:
    half = build.intermediate_of(out)
    kind = half_of(job.quant)
    middle = 0 if not job.model else _STEPS if job.quant == kind else _STEPS // 2
    if job.model:
        detail = "merging and converting" if job.adapter else "converting"
        convert_checkpoint(job.model, job.adapter, half, _reporter(parent, detail, 0, middle), kind)
    if job.quant == kind:
        half.replace(out)
        return
    from convert.conversion.quantize import quantize  # Only this pass needs llama.cpp loaded.

    quantize(half, out, job.quant, _reporter(parent, f"quantizing to {job.quant}", middle))
    half.unlink()


def _reporter(parent: Parent, detail: str, first: int = 0, last: int = _STEPS) -> Report:
    """Reports a pass as the steps from `first` to `last`, each once."""
    sent = -1

    def report(done: int, total: int) -> None:
        nonlocal sent
        if (step := first + (last - first) * done // total) != sent:
            sent = step
            parent.send(Progress("convert", step, _STEPS, detail))

    return report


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
