"""The parent's side of a comparison of weights."""

import contextlib
import time
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from convert import cores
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


class Run(Struct, frozen=True):
    gguf: str
    threads: int


class Kin(Struct, frozen=True):
    distance: float  # squared, over a sample, and as a share of the weights' own size
    differs: bool  # there, by more than rounding explains


def kinship_with(model: Files, others: Sequence[Files], watcher: Watcher) -> list[Kin | None]:
    """For each of the `others`, or as many as could be read. None for one that is not related."""
    found: list[Kin | None] = []
    if others:
        target = "scanner.weights.recognition:serve"
        with (
            contextlib.suppress(ChildError, UserError),
            Child(target, check=watcher.check, memory_cap=MEMORY_CAP_BYTES) as child,
        ):
            child.send((model, others))
            for done in range(len(others)):
                watcher.progress(Progress("compare", done, len(others), "looking for its base"))
                found.append(child.receive(Kin | None, SILENCE_SECONDS))
    return found


def compared(
    model: Files,
    base: Files,
    watcher: Watcher,
    threads: int | None = None,
    converted: Callable[[], str] | None = None,
) -> Done:
    """Raises `UserError` if the two are not related. Words are spelt by running either as a GGUF;
    `converted` is asked for one only if neither is one, and there is a change to read."""
    began, env = time.monotonic(), {"OPENBLAS_NUM_THREADS": str(threads)} if threads else {}
    target = "scanner.weights.worker:serve"
    try:
        with Child(target, check=watcher.check, memory_cap=MEMORY_CAP_BYTES, env=env) as child:
            child.send((model, base))
            while isinstance(got := child.receive(Underway | Done, SILENCE_SECONDS), Underway):
                watcher.progress(Progress("compare", got.done, got.total, "with the base"))
            # The words are only leads, so whatever goes wrong leaves what was read until then.
            with contextlib.suppress(ChildError, UserError):
                if got.diff.moved:
                    watcher.progress(Progress("compare", 0, None, "reading what changed"))
                    got = child.receive(Done, SILENCE_SECONDS)
                    if (
                        ggufs := model.gguf
                        or base.gguf * (not base.part)
                        or (converted and (converted(),))
                    ):
                        child.send(Run(ggufs[0], threads or cores.usable()))
                        got = child.receive(Done, SILENCE_SECONDS)
    except ChildError as error:
        raise UserError(
            f"The weights could not be compared, because {error}.",
            "Check that both models are whole, free some memory, and try again.",
        ) from None
    return Done(replace(got.diff, seconds=round(time.monotonic() - began, 2)), got.clues)
