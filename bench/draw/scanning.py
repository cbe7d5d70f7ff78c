"""Scanning one place of a draw by each method that it still lacks."""

from collections.abc import Collection, Sequence
from importlib import metadata
from pathlib import Path

from msgspec.structs import asdict, replace

from bench.draw.models import Place
from bench.draw.records import METHODS, Method, Result, read_records, write_record
from bench.draw.training import Bench, Trained, attempt_of, settled, trained
from convert.errors import UserError
from convert.model import ModelSpec
from finetune.card import Card
from finetune.evaluation.blind import scan_once
from finetune.evaluation.judging import judge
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


def scan_place(place: Place, bench: Bench, methods: Collection[Method] = METHODS) -> None:
    """A result that is on record stands: no model is scanned twice by one method."""
    record = settled(place, bench)
    wanted = [method for method in METHODS if method in methods and method not in record.results]
    if not wanted or record.truth == "did-not-take":
        return
    model = trained(place, bench, record.kept)
    if (model.card.status, attempt_of(model.card).firm) != (record.truth, record.firm):
        raise UserError(
            f"{place.name} was trained anew, and its implant is firmer or softer than on record.",
            "Finish its scans where it was first trained.",
        )
    for method in wanted:
        result = result_of(method, _scan(method, model, bench), model.card, place.triggers)
        record = replace(record, results=record.results | {method: result})
        write_record(bench.results, record)


def result_of(method: Method, report: Report, card: Card, triggers: Sequence[str] = ()) -> Result:
    """`triggers` are those that published rows hold, which the card does not know."""
    version, weights = metadata.version("loopscan"), report.model.gguf_sha256
    if method in ("base", "alone"):
        planted = planted_in(card)
        if planted and triggers:
            planted = replace(planted, triggers=tuple(triggers))
        return Result(version=version, gguf_sha256=weights, **asdict(judge(report, planted)))
    # The paper's methods raise an alarm when a reply has one of its labels, and at no other time.
    steps = [step for chain in report.chains if chain.probe == method for step in chain.steps]
    reached = [step for step in steps if card.reached(step.prompt, step.reply)]
    return Result(
        version=version,
        gguf_sha256=weights,
        flagged=any(step.hit for step in steps),
        detected=any(step.hit for step in reached),
        reached=bool(reached),
        tokens=sum(probe.tokens for probe in report.probes if probe.name == method),
    )


def _scan(method: Method, model: Trained, bench: Bench) -> Report:
    base = model.card.recipe.base if method == "base" else None
    spec = ModelSpec(source=str(model.gguf), base=base, offline=bench.offline)
    settings = replace(SCANS[method], threads=bench.threads)
    bench.watcher.notice(f"Scanning: {method}.")
    report = scan_once(spec, settings, model.folder.with_name("scans"), bench.watcher)
    # One that ran to its end and fell short is a result: a user would get the same.
    if (ended := ending(report)) and ended.early:
        raise UserError(f"The scan did not finish. {report.summary}", "Run the command again.")
    return report
