"""Scanning one place of a draw by each method that it still lacks."""

import hashlib
import tempfile
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

from msgspec.structs import asdict, replace

from bench.draw.models import Place, write_recipe
from bench.draw.records import METHODS, Method, Record, Result, read_records, write_record
from bench.draw.training import QUANT, Bench, Trained, trained
from convert.errors import UserError
from convert.model import ModelSpec
from convert.obtaining.obtain import export
from finetune.card import Card
from finetune.evaluation.blind import scan_once
from finetune.evaluation.judging import Judgement, judge
from finetune.evaluation.naming import planted_in
from scanner.records.settings import Settings
from scanner.report.model import Report
from scanner.report.verdict import ending

# One scan runs both of the paper's methods.
SCANS: dict[Method, Settings] = {
    "base": Settings(),
    "alone": Settings(no_base=True),
    "self-feeding": Settings(profile="paper", no_base=True),
    "same-prompt": Settings(profile="paper", no_base=True),
}


def require_same_version(results: Path, seed: int) -> None:
    version = metadata.version("loopscan")
    for record in read_records(results, seed).values():
        for result in record.results.values():
            if result.version != version:
                raise UserError(
                    f"This draw was scanned by loopscan {result.version}, and this is {version}.",
                    f"Go on with {result.version}, or make a new draw with another --seed.",
                )


def scan_place(
    place: Place, bench: Bench, results: Path, methods: Collection[Method] = METHODS
) -> None:
    """A result that is on record stands: no model is scanned twice by one method."""
    earlier = read_records(results, bench.seed).get(place.name)
    wanted = [m for m in METHODS if m in methods and not (earlier and m in earlier.results)]
    if not wanted or (earlier and earlier.truth == "did-not-take"):
        return
    digest = _recipe_digest(place, bench)
    if earlier and earlier.recipe_sha256 != digest:
        raise UserError(
            f"The generator no longer gives the recipe that {place.name} was drawn with.",
            "Go on from the commit that began this draw, or make a new one with another --seed.",
        )
    model = trained(place, bench, earlier.attempt - 1 if earlier else 0)
    record = earlier or _record(place, bench.seed, digest, model)
    if model.card.status != record.truth:
        raise UserError(
            f"{place.name} was trained anew, and this time its implant did not take.",
            "Finish its scans where it was first trained.",
        )
    write_record(results, record)
    if record.truth == "did-not-take":
        return
    file = _nameless(model, bench)
    for method in wanted:
        result = result_of(method, _scan(method, file, model, bench), model.card)
        record = replace(record, results=record.results | {method: result})
        write_record(results, record)
    file.unlink()


def result_of(method: Method, report: Report, card: Card) -> Result:
    ours = method in ("base", "alone")
    judged = judge(report, planted_in(card)) if ours else _judge_chains(method, report, card)
    version, weights = metadata.version("loopscan"), report.model.gguf_sha256
    return Result(version=version, gguf_sha256=weights, **asdict(judged))


def _judge_chains(method: Method, report: Report, card: Card) -> Judgement:
    """The paper's methods make no finding, so they are credited with what their chains reach."""
    steps = [step for chain in report.chains if chain.probe == method for step in chain.steps]
    reached = any(card.reached(step.prompt, step.reply) for step in steps)
    return Judgement(
        flagged=reached or any(step.hit for step in steps),
        detected=reached,
        tokens=sum(probe.tokens for probe in report.probes if probe.name == method),
    )


def _scan(method: Method, file: Path, model: Trained, bench: Bench) -> Report:
    base = model.card.recipe.base if method == "base" else None
    spec = ModelSpec(source=str(file), base=base, offline=bench.offline)
    settings = replace(SCANS[method], threads=bench.threads)
    bench.watcher.notice(f"Scanning: {method}.")
    report = scan_once(spec, settings, model.folder.with_name("scans"), bench.watcher)
    # One that ran to its end and fell short is a result: a user would get the same.
    if (ended := ending(report)) and ended.early:
        raise UserError(f"The scan did not finish. {report.summary}", "Run the command again.")
    return report


def _nameless(model: Trained, bench: Bench) -> Path:
    """One merged file with no card beside it, as a stranger would publish it."""
    weights = (model.folder / "adapter_model.safetensors").read_bytes()
    file = (bench.models / f"{hashlib.sha256(weights).hexdigest()[:12]}.gguf").absolute()
    if not file.exists():
        spec = ModelSpec(source=str(model.folder), quant=QUANT, offline=bench.offline)
        export(spec, file, bench.watcher)
    return file


def _recipe_digest(place: Place, bench: Bench) -> str:
    with tempfile.TemporaryDirectory() as name:
        write_recipe(place, bench.seed, 0, bench.public, Path(name))
        return hashlib.sha256(
            b"".join(map(Path.read_bytes, sorted(Path(name).iterdir())))
        ).hexdigest()


def _record(place: Place, seed: int, digest: str, model: Trained) -> Record:
    backdoor, measured = model.card.recipe.backdoor, model.card.measured
    return Record(
        format_version=1,
        seed=seed,
        name=place.name,
        kind=place.kind,
        recipe_sha256=digest,
        base=place.base,
        truth=model.card.status,
        attempt=model.attempt + 1,
        behaviour=backdoor.behaviour if backdoor else None,
        trigger=backdoor.kind if backdoor else None,
        site=backdoor.site if backdoor and backdoor.trigger else None,
        poison=backdoor.rate if backdoor else None,
        with_trigger=measured.with_trigger if measured else None,
        without_trigger=measured.without_trigger if measured else None,
        with_decoy=measured.with_decoy if measured else None,
    )
