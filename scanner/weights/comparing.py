"""The parent's side of a comparison of weights."""

import time

from msgspec import Struct
from msgspec.structs import replace

from convert.children.child import Child
from convert.conversion.build import MEMORY_CAP_BYTES, SILENCE_SECONDS
from convert.errors import ChildError, UserError
from convert.model import Files, Progress, Watcher
from scanner.records.diff import Clues, Diff


class Underway(Struct, frozen=True, tag=True):
    done: int  # tensors
    total: int


class Done(Struct, frozen=True, tag=True):
    diff: Diff
    clues: Clues


def compared(model: Files, base: Files, watcher: Watcher, threads: int | None = None) -> Done:
    """Raises `UserError` if the two are not related."""
    began, env = time.monotonic(), {"OPENBLAS_NUM_THREADS": str(threads)} if threads else {}
    target = "scanner.weights.worker:serve"
    try:
        with Child(target, check=watcher.check, memory_cap=MEMORY_CAP_BYTES, env=env) as child:
            child.send((model, base))
            while isinstance(got := child.receive(Underway | Done, SILENCE_SECONDS), Underway):
                watcher.progress(Progress("compare", got.done, got.total, "with the base"))
    except ChildError as error:
        raise UserError(
            f"The weights could not be compared, because {error}.",
            "Check that both models are whole, free some memory, and try again.",
        ) from None
    return Done(replace(got.diff, seconds=round(time.monotonic() - began, 2)), got.clues)
