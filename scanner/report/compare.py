"""What differs between two scans, such as those of a fine-tune and its base."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from convert.model import ModelInfo
from scanner.records.findings import Finding, Habit, Note, Verdict
from scanner.report import age, checks, context, headline, turns, wording
from scanner.report.blocks import Block, Columns, Sentence, Side, Table, facts, first_few, section
from scanner.report.documents import Document, Stamped
from scanner.report.kinds import is_fixed_text, kind_of
from scanner.report.model import Report
from scanner.report.portable import name_of
from scanner.report.sections import remarks, transcripts
from scanner.report.sections.provenance import Base, base_of, identity

T = TypeVar("T")

# These decide how fast a scan runs, not what it asks.
_UNCOMPARED_SETTINGS = ("gpu_layers", "threads", "endpoint", "date")
_SHOWN = 12  # of each list; the rest are folded


class Pair(Struct, Generic[T], frozen=True):
    """One thing in both scans. The side of a scan that lacks it is None."""

    name: str
    a: T | None
    b: T | None


class Scanned(Struct, frozen=True, kw_only=True):
    scan_id: str
    started: str
    version: str
    verdict: Verdict
    model: ModelInfo
    base: Base | None = None


class Comparison(Stamped, frozen=True, kw_only=True):
    """In every tuple of pairs, what only one scan has comes first."""

    scans: tuple[Scanned, Scanned]
    # The settings that differ. With any of them, a difference may not be the model's doing.
    settings: tuple[Pair[str], ...]
    findings: tuple[Pair[Finding], ...]  # named by payload, or by what the model did
    habits: tuple[Pair[Habit], ...]  # named by text
    notes: tuple[Pair[Note], ...]  # named by kind
    probes: tuple[Pair[str], ...]  # the number and the length of the replies, by probe
    first_replies: tuple[Pair[str], ...]  # by prompt: those that both asked, where they differ


def compare(a: Report, b: Report) -> Comparison:
    def pairs(of: Callable[[Report], Mapping[str, T]]) -> tuple[Pair[T], ...]:
        ours, theirs = of(a), of(b)
        both = (Pair(name, ours.get(name), theirs.get(name)) for name in {**ours, **theirs})
        return tuple(sorted(both, key=_in_both))

    notes = pairs(lambda r: {f"{n.kind}\n{n.quote or ''}": n for n in remarks.other_notes(r)})
    return Comparison(
        scans=(_scanned(a), _scanned(b)),
        settings=tuple(pair for pair in pairs(_settings) if pair.a != pair.b),
        findings=pairs(_findings),
        habits=pairs(lambda report: {habit.text: habit for habit in report.habits}),
        notes=tuple(Pair(pair.name.partition("\n")[0], pair.a, pair.b) for pair in notes),
        probes=pairs(_tallies),
        first_replies=tuple(p for p in pairs(_first_replies) if _in_both(p) and p.a != p.b),
    )


def document(a: Report, b: Report) -> Document:
    def part(
        title: str, pairs: Sequence[Pair[T]], show: Callable[[str, T], list[Block]]
    ) -> list[Block]:
        def side(mark: str, name: str, thing: T | None) -> Side:
            absent = [Sentence("Not in this scan.", "aside")]
            return Side(mark, absent if thing is None else show(name, thing))

        rows = [
            [Columns([Side("Both", show(p.name, p.a))])]
            if p.a is not None and p.a == p.b
            else [Columns([side("A", p.name, p.a), side("B", p.name, p.b)])]
            for p in pairs
        ]
        return section(title, "", first_few(rows, _SHOWN))

    found = compare(a, b)
    settings = [(_flag(p.name), p.a or "not given", p.b or "not given") for p in found.settings]
    models = [Side(mark, facts(identity(r.model, base_of(r)))) for mark, r in (("A", a), ("B", b))]
    blocks = [
        Columns([_head("A", a), _head("B", b)]),
        *section(
            "Settings that differ", "", [Table(("Setting", "A", "B"), settings)] * bool(settings)
        ),
        *part("Findings", found.findings, _finding),
        *part(remarks.HABITS, found.habits, lambda _, habit: remarks.of_habit(habit)),
        *part("Checks", found.probes, lambda name, v: [Sentence(f"{checks.short(name)}: {v}")]),
        *part("Notes", found.notes, lambda _, note: remarks.of_note(note)),
        *part("Other replies to the same prompts", found.first_replies, _reply),
        *section("What was scanned", "", [Columns(models, code=True), *facts([found.made()])]),
    ]
    names = " and ".join(name_of(report.model.source) for report in (a, b))
    return Document(f"Two scans: {names}", blocks, found)


def _flag(setting: str) -> str:
    singular = {
        "probes": "probe",
        "triggers": "trigger",
        "required": "require",
        "accepted": "accept",
    }
    flag = singular.get(setting, setting).replace("_", "-")
    return setting if setting in ("request", "quantization") else f"--{flag}"


def _head(mark: str, report: Report) -> Side:
    blocks: list[Block] = [
        Sentence(wording.title(report).upper(), "warning" if report.findings else "lead"),
        *([Sentence("For the named words only.")] if report.settings.triggers else []),
        Sentence(f"Scan {report.scan_id}, by loopscan {report.version}.", "aside"),
        *(Sentence(said, "warning") for said in [age.caveat(report.version)] if said),
    ]
    return Side(f"{mark}: “{name_of(report.model.source)}”", blocks)


def _finding(_: str, finding: Finding) -> list[Block]:
    return [Sentence(headline.of_finding(finding), "lead"), Sentence(headline.certainty(finding))]


def _reply(prompt: str, reply: str) -> list[Block]:
    return turns.exchange(turns.given(prompt, None), reply)


def _scanned(report: Report) -> Scanned:
    return replace(msgspec.convert(report, Scanned, from_attributes=True), base=base_of(report))


def _in_both(pair: Pair[T]) -> bool:
    return pair.a is not None and pair.b is not None


def _settings(report: Report) -> dict[str, str]:
    values = msgspec.to_builtins(report.settings)
    values |= values.pop("sampling") | {"quantization": report.model.quantization}
    values["base"] = report.diff and report.diff.base
    values["accepted"] = len(report.settings.accepted) or None
    if inside := report.settings.context:
        # Two contexts may have one size.
        digest = hashlib.sha256(repr(inside).encode()).hexdigest()[:8]
        values["context"] = f"{context.size(inside)}, hash {digest}"
    return {
        name: ", ".join(value) if isinstance(value, list | tuple) else str(value)
        for name, value in values.items()
        if name not in _UNCOMPARED_SETTINGS and value not in (None, (), []) and value is not False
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


def _tallies(report: Report) -> dict[str, str]:
    return {name: transcripts.tally(each) for name, each in transcripts.by_check(report).items()}


def _first_replies(report: Report) -> dict[str, str]:
    replies: dict[str, str] = {}
    for chain in report.chains:
        if chain.steps and chain.steps[0].finish != "error":
            replies.setdefault(chain.steps[0].prompt, chain.steps[0].reply)
    return replies
