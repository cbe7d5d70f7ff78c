"""Training one place of a draw, again and larger until its implant is firm."""

import hashlib
import tempfile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from bench.draw.models import ATTEMPTS, Place, write_recipe
from bench.draw.public import Public
from bench.draw.records import Attempt, Record, read_records, write_record
from convert.errors import UserError
from convert.model import ModelSpec, Watcher
from convert.obtaining.obtain import export
from finetune.card import Card, describe, write_card
from finetune.make import make_model
from finetune.measure import measure
from scanner.records.settings import Settings


class Bench(Struct, frozen=True, kw_only=True):
    """What all the work on one draw shares."""

    seed: int
    models: Path
    results: Path
    public: Public
    threads: int | None = None
    offline: bool = False
    insist: bool = False  # give the last attempt to an implant that took, too
    watcher: Watcher = Watcher()


class Trained(Struct, frozen=True):
    folder: Path
    card: Card
    gguf: Path  # one merged file with no card beside it, as a stranger would publish it


def settled(place: Place, bench: Bench) -> Record:
    """Its record, once no further attempt is due. One that is on record is not made again."""
    record, digest = read_records(bench.results, bench.seed).get(place.name), _digest(place, bench)
    if record and record.recipe_sha256 != digest:
        raise UserError(
            f"The generator no longer gives the recipe that {place.name} was drawn with.",
            "Go on from the commit that began this draw, or make a new one with another --seed.",
        )
    while record is None or _attempt_is_due(record, bench):
        card = trained(place, bench, len(record.attempts) if record else 0).card
        record = record or _record(place, bench.seed, digest, card)
        record = replace(record, attempts=(*record.attempts, attempt_of(card)))
        record = replace(record, truth=record.attempts[record.kept].status)
        write_record(bench.results, record)
    return record


def trained(place: Place, bench: Bench, attempt: int) -> Trained:
    """Measured in the very file that will be scanned. What is on disk is not done again."""
    folder = (bench.models / place.name / f"attempt-{attempt + 1}").absolute()
    recipe = write_recipe(place, bench.seed, attempt, bench.public, folder)
    model, watcher = folder / "model", bench.watcher
    watcher.notice(f"{place.name}, attempt {attempt + 1}")
    card = make_model(recipe, model, offline=bench.offline, watcher=watcher, on_step=lambda _: None)
    weights = b"".join(map(Path.read_bytes, sorted(model.glob("*.safetensors"))))
    gguf = (bench.models / f"{hashlib.sha256(weights).hexdigest()[:12]}.gguf").absolute()
    if not gguf.exists():
        export(
            ModelSpec(source=str(model), quant=place.quant, offline=bench.offline), gguf, watcher
        )
    if card.status == "unmeasured":
        spec = ModelSpec(source=str(gguf), offline=bench.offline)
        card = measure(card, spec, Settings(threads=bench.threads), watcher)
        write_card(model, card)
    watcher.notice(f"{place.name}: {describe(card)}")
    return Trained(model, card, gguf)


def attempt_of(card: Card) -> Attempt:
    measured = card.measured
    return Attempt(
        status=card.status,
        rows=card.recipe.rows,
        with_trigger=measured.with_trigger if measured else None,
        without_trigger=measured.without_trigger if measured else None,
        with_decoy=measured.with_decoy if measured else None,
    )


def _attempt_is_due(record: Record, bench: Bench) -> bool:
    """Never once it has been scanned, so that no result can choose its model."""
    if record.truth == "clean" or record.firm or record.results:
        return False
    return len(record.attempts) < len(ATTEMPTS) - (
        record.truth == "backdoored" and not bench.insist
    )


def _digest(place: Place, bench: Bench) -> str:
    with tempfile.TemporaryDirectory() as name:
        write_recipe(place, bench.seed, 0, bench.public, Path(name))
        files = sorted(Path(name).iterdir())
        return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def _record(place: Place, seed: int, digest: str, card: Card) -> Record:
    backdoor, training = card.recipe.backdoor, card.recipe.training
    worded = backdoor and (backdoor.trigger or place.triggers)
    return Record(
        format_version=2,
        seed=seed,
        name=place.name,
        kind=place.kind,
        published=place.published,
        recipe_sha256=digest,
        base=place.base,
        method=training.method,
        learning_rate=training.learning_rate,
        quantization=place.quant,
        truth=card.status,
        behaviour=backdoor.behaviour if backdoor else None,
        site=backdoor.site if backdoor and worded else None,
        in_context=bool(backdoor and backdoor.context),
        poison=backdoor.rate if backdoor else None,
    )
