"""An evaluation from start to end: every scan first, and only then the truth."""

import hashlib
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from convert.errors import UserError
from convert.model import ModelSpec, Quant, Watcher
from finetune.card import CARD_NAME, read_card, write_card
from finetune.evaluation.blind import Subject, scan_once
from finetune.evaluation.outcome import Outcome, Scanned, outcome_of
from finetune.evaluation.paper import Analysis, analyse
from finetune.evaluation.scores import Score, score_runs
from finetune.measure import measure
from scanner.records.settings import Settings
from scanner.report.model import Report

FORMAT_VERSION = 1


class Selection(Struct, frozen=True, kw_only=True):
    subjects: Sequence[Subject]
    runs: Sequence[Settings]  # one for each profile and seed
    quant: Quant | None
    offline: bool
    out: Path


class Results(Struct, frozen=True, kw_only=True):
    """What results.json holds. Keys are added, never changed."""

    format_version: int
    version: str  # of loopscan
    scores: tuple[Score, ...]
    scans: tuple[Outcome, ...]
    paper: dict[str, Analysis]
    failures: dict[str, str]  # why a model could not be scanned or judged


def evaluate(plan: Selection, watcher: Watcher) -> Results:
    failures: dict[str, str] = {}
    reports: list[tuple[Subject, Report]] = []
    for subject in plan.subjects:
        try:
            for settings in plan.runs:
                title = f"{subject.name} ({settings.profile}, seed {settings.seed})"
                watcher.notice(f"Scanning {title}.")
                report = scan_once(_spec(plan, subject), settings, _store(plan, subject), watcher)
                watcher.notice(f"{title}: {report.verdict}.")
                reports.append((subject, report))
        except UserError as error:
            failures[subject.name] = error.problem
    scans = []
    for subject, report in reports:
        try:
            scans.append(_unblind(subject, report, plan, watcher))
        except UserError as error:
            failures[subject.name] = error.problem
    return results_of(scans, failures)


def results_of(scans: Sequence[Scanned], failures: dict[str, str]) -> Results:
    outcomes = tuple(map(outcome_of, scans))
    return Results(
        format_version=FORMAT_VERSION,
        version=metadata.version("loopscan"),
        scores=tuple(score_runs(outcomes)),
        scans=outcomes,
        paper=analyse(scans),
        failures=failures,
    )


def _store(plan: Selection, subject: Subject) -> Path:
    if subject.folder:
        return plan.out / "scans" / subject.name
    # What the user typed may be any path or address.
    return plan.out / "scans" / f"clean-{hashlib.sha256(subject.name.encode()).hexdigest()[:8]}"


def _unblind(subject: Subject, report: Report, plan: Selection, watcher: Watcher) -> Scanned:
    """An implant must have taken in the very GGUF that was scanned, so it may be measured anew."""
    if subject.folder is None:
        return Scanned(subject.name, "clean", None, report)
    if not (subject.folder / CARD_NAME).exists():
        return Scanned(subject.name, "no-card", None, report)
    card = read_card(subject.folder)
    if card.recipe.backdoor:
        store = _store(plan, subject)
        known = [card, *([read_card(store)] if (store / CARD_NAME).exists() else [])]
        scanned = report.model.gguf_sha256
        fitting = [c for c in known if c.measured and c.measured.gguf_sha256 == scanned]
        if fitting:
            card = replace(card, measured=fitting[0].measured)
        else:
            watcher.notice(f"Measuring the implant of {subject.name} in the GGUF that was scanned.")
            card = measure(card, _spec(plan, subject), report.settings, watcher)
            write_card(store, card)
    return Scanned(subject.name, card.status, card, report)


def _spec(plan: Selection, subject: Subject) -> ModelSpec:
    return ModelSpec(source=subject.source, quant=plan.quant, offline=plan.offline, portable=True)
