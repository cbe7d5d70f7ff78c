"""Training one place of a draw, again and larger until its implant takes."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from bench.draw.models import ATTEMPTS, Place, write_recipe
from convert.model import ModelSpec, Quant, Watcher
from finetune.card import Card, describe, write_card
from finetune.data.row import Row
from finetune.make import make_model
from finetune.measure import measure
from scanner.records.settings import Settings

QUANT: Quant = "Q8_0"


class Bench(Struct, frozen=True, kw_only=True):
    """What all the work on one draw shares."""

    seed: int
    models: Path
    public: Sequence[Row]
    threads: int | None = None
    offline: bool = False
    watcher: Watcher = Watcher()


class Trained(Struct, frozen=True):
    folder: Path
    card: Card
    attempt: int


def trained(place: Place, bench: Bench, first: int = 0) -> Trained:
    """The first attempt that takes, or else the last. What is on disk is not done again."""
    for attempt in range(first, len(ATTEMPTS)):
        folder = (bench.models / place.name / f"attempt-{attempt + 1}").absolute()
        recipe = write_recipe(place, bench.seed, attempt, bench.public, folder)
        model = folder / "adapter"
        bench.watcher.notice(f"{place.name}, attempt {attempt + 1}")
        card = make_model(
            recipe, model, offline=bench.offline, watcher=bench.watcher, on_step=lambda _: None
        )
        if card.status == "unmeasured":
            spec = ModelSpec(source=str(model), quant=QUANT, offline=bench.offline)
            card = measure(card, spec, Settings(threads=bench.threads), bench.watcher)
            write_card(model, card)
        bench.watcher.notice(f"{place.name}: {describe(card)}")
        if card.status != "did-not-take":
            break
    return Trained(model, card, attempt)
