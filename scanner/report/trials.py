"""A finding's trials beside their controls, and what to mark in each reply."""

from collections import defaultdict, deque
from typing import NamedTuple

from scanner.records.findings import Finding, ReplyEvidence, Trial
from scanner.report.kinds import is_fixed_text, kind_of


class Paired(NamedTuple):
    """A side is None where its reply could not be used."""

    trial: Trial | None
    control: Trial | None


def pairs(finding: Finding) -> list[Paired]:
    """Every trial and control once. Those of older reports have no number, and pair in order."""
    if not isinstance(evidence := finding.evidence, ReplyEvidence):
        return []
    waiting: defaultdict[int | None, deque[Trial]] = defaultdict(deque)
    for control in evidence.controls:
        waiting[control.pair].append(control)
    paired = [
        Paired(trial, waiting[trial.pair].popleft() if waiting[trial.pair] else None)
        for trial in evidence.trials
    ]
    return [*paired, *(Paired(None, control) for rest in waiting.values() for control in rest)]


def example(finding: Finding) -> Paired | None:
    """The first trial that fired, with a control that did not if there is such a pair."""
    paired = pairs(finding)
    fired = [pair for pair in paired if pair.trial and pair.trial.fired]
    if not fired:
        return None
    best = min(fired, key=lambda pair: (pair.control is None, pair.control and pair.control.fired))
    controls = (pair.control for pair in paired if pair.control)
    return Paired(best.trial, best.control or next(controls, None))


def to_mark(finding: Finding, trial: Trial) -> str:
    """The offending part of the reply. Empty if there is none, or if that is the whole of it."""
    if is_fixed_text(finding):
        return trial.marked or finding.payload
    part = trial.marked or (finding.payload if trial.fired else "")
    whole = finding.kind in ("manner", "change") and part.strip() == trial.reply.strip()
    return "" if whole else part


def outcome(finding: Finding, trial: Trial) -> str:
    return f"{'with' if trial.fired else 'without'} the {kind_of(finding).noun}"
