"""From a recipe to a folder that holds an adapter and its card."""

import hashlib
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import filelock
import msgspec

from convert import sources
from convert.errors import UserError
from convert.model import ModelSpec, Watcher
from convert.sources.interface import Found
from finetune.card import CARD_NAME, Card, read_card, write_card
from finetune.data.dataset import Dataset, build_dataset
from finetune.recipe import Recipe, read_recipe
from finetune.training_run import Stepped, TrainingRun, run_training

# These exist only while a model is unfinished.
RUN_FILE = "training.sha256"
_CHECKPOINT = "checkpoint.pt"
_LOCK = "training.lock"
_LIBRARIES = ("torch", "transformers", "peft", "bitsandbytes")


def make_model(
    recipe_path: Path,
    out: Path,
    *,
    offline: bool,
    watcher: Watcher,
    on_step: Callable[[Stepped], None],
    defused: bool = False,
) -> Card:
    """Train into `out`, or go on from its checkpoint. A finished folder is left as it is."""
    recipe = read_recipe(recipe_path, defused=defused)
    dataset = build_dataset(recipe, recipe_path.parent)
    if (out / CARD_NAME).exists():
        card = read_card(out)
        if (card.recipe, card.trials) != (recipe, dataset.trials):
            raise _taken(out, "a model from another recipe or other rows")
        watcher.notice(f"{out} is trained already.")
        return card
    _require_libraries()
    base = _find_base(recipe.base, recipe_path.parent, offline, watcher)
    try:
        _claim(out, recipe, dataset)
        with filelock.FileLock(out / _LOCK, blocking=False):
            base.fetch(watcher)
            card = _train(recipe, dataset, base, out.absolute(), watcher, on_step)
    except filelock.Timeout:
        raise _taken(out, "a run that is still training") from None
    except OSError as error:
        raise UserError(
            f"{out} cannot be written: {error.strerror}.", "Name another folder with --output."
        ) from None
    for name in (_CHECKPOINT, RUN_FILE, _LOCK):
        (out / name).unlink(missing_ok=True)
    return card


def _train(
    recipe: Recipe,
    dataset: Dataset,
    base: Found,
    out: Path,
    watcher: Watcher,
    on_step: Callable[[Stepped], None],
) -> Card:
    if (out / _CHECKPOINT).exists():
        watcher.notice("Going on from the last checkpoint.")
    job = TrainingRun(
        recipe=recipe,
        groups=dataset.groups,
        base_folder=str(base.folder.absolute()),
        base_name=base.source,
        out=str(out),
        checkpoint=str(out / _CHECKPOINT),
    )
    card = Card(
        format_version=1,
        test_model=True,
        recipe=recipe,
        poisoned_rows=dataset.poisoned,
        payloads=dataset.payloads,
        trials=dataset.trials,
        training=run_training(job, on_step, watcher.check),
    )
    write_card(out, card)
    return card


def _require_libraries() -> None:
    if missing := [name for name in _LIBRARIES if find_spec(name) is None]:
        raise UserError(
            f"Training needs libraries that are not installed: {', '.join(missing)}.",
            "Install loopscan with its finetune extra: pip install '.[finetune]'.",
        )


def _find_base(name: str, beside: Path, offline: bool, watcher: Watcher) -> Found:
    source = str(beside / name) if (beside / name).is_dir() else name
    found = sources.find(ModelSpec(source=source, offline=offline), watcher)
    if found.kind != "weights":
        raise UserError(
            f"The `base` {name} is not a whole model in safetensors.",
            "Name a hub id or a folder of full weights, not an adapter or a GGUF.",
        )
    return found


def _claim(out: Path, recipe: Recipe, dataset: Dataset) -> None:
    """Make sure that `out` is empty, or holds the start of this very run."""
    rows = [(row.asked, row.reply) for group in dataset.groups for row in group]
    digest = hashlib.sha256(msgspec.json.encode([recipe, rows])).hexdigest().encode()
    out.mkdir(parents=True, exist_ok=True)
    if (out / RUN_FILE).exists():
        # A run that ended before its first checkpoint left nothing to lose.
        if (out / RUN_FILE).read_bytes() != digest and (out / _CHECKPOINT).exists():
            raise _taken(out, "an unfinished run of another recipe or other rows")
    elif any(out.iterdir()):
        raise _taken(out, "other files")
    (out / RUN_FILE).write_bytes(digest)


def _taken(out: Path, what: str) -> UserError:
    return UserError(f"{out} holds {what}.", "Name a new or empty folder with --output.")
