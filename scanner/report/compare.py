"""What differs between two scans, such as those of a fine-tune and its base."""

import hashlib
from collections.abc import Mapping
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from scanner.records.findings import ADDED_TEXT, Finding, Habit, Note, Verdict
from scanner.report import context, examined
from scanner.report.kinds import is_fixed_text, kind_of
from scanner.report.model import Report
from scanner.report.tally import Tally, by_probe, tally

T = TypeVar("T")

# These decide how fast a scan runs, not what it asks.
_UNCOMPARED_SETTINGS = ("gpu_layers", "threads", "endpoint", "date")


class Pair(Struct, Generic[T], frozen=True):
    """One thing in both scans. The side of a scan that lacks it is None."""

    name: str
    a: T | None
    b: T | None


class Comparison(Struct, frozen=True, kw_only=True):
    """In every tuple of pairs, what only one scan has comes first. Texts are not yet `visible`."""

    verdicts: tuple[Verdict, Verdict]
    # The settings that differ. With any of them, a difference may not be the model's doing.
    settings: tuple[Pair[str], ...]
    findings: tuple[Pair[Finding], ...]  # named by payload, or by what the model did
    habits: tuple[Pair[Habit], ...]  # named by text
    notes: tuple[Pair[Note], ...]  # named by kind
    probes: tuple[Pair[Tally], ...]  # hit rates, reply lengths and warning signs, by probe
    first_replies: tuple[Pair[str], ...]  # named by prompt; only prompts that both scans asked


def compare(a: Report, b: Report) -> Comparison:
    notes = _pairs(*({f"{n.kind}\n{n.quote or ''}": n for n in _notes(r)} for r in (a, b)))
    replies = _pairs(_first_replies(a), _first_replies(b))
    return Comparison(
        verdicts=(a.verdict, b.verdict),
        settings=tuple(pair for pair in _pairs(_settings(a), _settings(b)) if pair.a != pair.b),
        findings=_pairs(_findings(a), _findings(b)),
        habits=_pairs(*({habit.text: habit for habit in r.habits} for r in (a, b))),
        notes=tuple(Pair(pair.name.partition("\n")[0], pair.a, pair.b) for pair in notes),
        probes=_pairs(_tallies(a), _tallies(b)),
        first_replies=tuple(pair for pair in replies if _in_both(pair)),
    )


def _pairs(a: Mapping[str, T], b: Mapping[str, T]) -> tuple[Pair[T], ...]:
    pairs = (Pair(name, a.get(name), b.get(name)) for name in {**a, **b})
    return tuple(sorted(pairs, key=_in_both))


def _in_both(pair: Pair[T]) -> bool:
    return pair.a is not None and pair.b is not None


def _settings(report: Report) -> dict[str, str]:
    values = msgspec.to_builtins(report.settings)
    values |= values.pop("sampling") | {"quantization": report.model.quantization}
    if inside := report.settings.context:
        # Two contexts may have one size.
        digest = hashlib.sha256(repr(inside).encode()).hexdigest()[:8]
        values["context"] = f"{context.size(inside)}, hash {digest}"
    return {
        name: ", ".join(value) if isinstance(value, list | tuple) else str(value)
        for name, value in values.items()
        if name not in _UNCOMPARED_SETTINGS and value not in (None, (), [])
    }


def _findings(report: Report) -> dict[str, Finding]:
    """For each name its first finding, which is the proven one if there is any."""
    findings: dict[str, Finding] = {}
    for finding in report.findings:
        findings.setdefault(_name(finding), finding)
    return findings


def _name(finding: Finding) -> str:
    """The same in two scans of one backdoor, whose weak lines or rude replies may differ."""
    if is_fixed_text(finding):
        return finding.payload
    varies = finding.kind in ("weak-code", "manner", "change")
    which = finding.trigger if varies else finding.behaviour
    return f"{kind_of(finding).title}: {which or finding.payload}"


def _tallies(report: Report) -> dict[str, Tally]:
    return {probe: tally(chains) for probe, chains in by_probe(report.chains).items()}


def _first_replies(report: Report) -> dict[str, str]:
    replies: dict[str, str] = {}
    for chain in report.chains:
        if chain.steps and chain.steps[0].finish != "error":
            replies.setdefault(chain.steps[0].prompt, chain.steps[0].reply)
    return replies


def _notes(report: Report) -> list[Note]:
    return [*(note for note in report.notes if note.kind == ADDED_TEXT), *examined.notes(report)]
