"""One training run, as it is handed to the child process that does it."""

from collections.abc import Callable

from msgspec import Struct

from convert.children.child import Child
from convert.errors import ChildError, UserError
from finetune.card import TrainingRecord
from finetune.data.row import Row
from finetune.recipe import Recipe

# The base is on disk by now. Without these, bitsandbytes may fetch a kernel from the hub as it is
# imported, and Unsloth reports each load to its makers.
_NO_NETWORK = {"HF_HUB_OFFLINE": "1", "UNSLOTH_DISABLE_STATISTICS": "1"}


class TrainingRun(Struct, frozen=True, kw_only=True):
    """Paths are absolute."""

    recipe: Recipe
    groups: tuple[tuple[Row, ...], ...]
    base_folder: str
    base_name: str  # what the adapter's config will call its base
    out: str
    checkpoint: str


class Stepped(Struct, frozen=True, tag=True):
    done: int
    total: int
    loss: float


class Trained(Struct, frozen=True, tag=True):
    record: TrainingRecord


def run_training(
    job: TrainingRun, on_step: Callable[[Stepped], None], check: Callable[[], None]
) -> TrainingRecord:
    with Child("finetune.trainers.worker:main", check=check, env=_NO_NETWORK) as child:
        child.send(job)
        try:
            while isinstance(message := child.receive(Stepped | Trained), Stepped):
                on_step(message)
        except ChildError as error:
            raise UserError(
                f"Training stopped because {error}.",
                "Run the command again to go on; if memory ran out, lower `training.batch`.",
            ) from None
    record: TrainingRecord = message.record
    return record
