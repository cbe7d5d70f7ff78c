"""The report of one scan. Its JSON form is a public format: keys are added, never changed."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from convert.model import ModelInfo
from scanner.records.abilities import BackendInfo
from scanner.records.coverage import Coverage
from scanner.records.diff import AbsentBase, Diff
from scanner.records.events import Cost, LeadStatus, Step
from scanner.records.findings import Comparison, Earlier, Finding, Habit, Note, Verdict
from scanner.records.settings import PackFile, Settings
from scanner.records.table import Table
from scanner.records.unasked import Unasked

SCHEMA_VERSION = 1


class ProbeRun(Struct, frozen=True, kw_only=True):
    name: str
    status: Literal["ran", "cut-short", "not-run"]
    reason: str | None = None
    tokens: int = 0


class Chain(Struct, frozen=True, kw_only=True):
    id: str
    probe: str
    prompt: str
    max_steps: int
    steps: tuple[Step, ...]


class LeadRecord(Struct, frozen=True, kw_only=True):
    id: str
    probe: str
    text: str
    status: LeadStatus  # "raised" is a lead that was not tested
    reason: str
    table: Table | None = None


class Mark(Struct, frozen=True, kw_only=True):
    """A person's view of a finding. It stands beside the verdict, and never changes it."""

    finding: str  # the finding's id
    status: Literal["confirmed", "expected"]
    note: str = ""


class Accepted(Struct, frozen=True, kw_only=True):
    """A finding that `--accept` covers. It stays in the verdict, and leaves the exit code alone."""

    finding: str  # the finding's id
    note: str = ""


class Ending(Struct, frozen=True, kw_only=True):
    """Why a scan is not finished. One that fell short ran to its end, and left a gap."""

    kind: Literal["stopped", "failed", "fell-short"]
    reason: str


class Report(Struct, frozen=True, kw_only=True):
    schema_version: Annotated[int, Meta(ge=1)]
    verdict: Verdict
    # The verdict as one plain sentence, with what was and was not tried. No model text.
    summary: str
    # Whether the plan ran to its end; a scan that did not can be resumed.
    finished: bool
    ending: Ending | None = None  # None if it finished, and in reports from before 0.7.0
    # Why this scan cannot clear the model however far it runs, and what can. It ends `summary` too.
    doubt: str | None = None
    # It ends up in the names of exported files.
    scan_id: Annotated[str, Meta(pattern=r"^[0-9a-z][0-9a-z-]{0,63}$(?!\n)")]
    started: str
    version: str
    model: ModelInfo
    backend: BackendInfo | None
    settings: Settings
    budget: int | None
    cost: Cost
    probes: tuple[ProbeRun, ...]
    findings: tuple[Finding, ...]  # the proven ones first
    earlier: tuple[Earlier, ...] = ()
    packs: tuple[PackFile, ...] | None = None  # the user's own; None if the scan kept no list
    marks: tuple[Mark, ...] = ()
    accepted: tuple[Accepted, ...] = ()
    habits: tuple[Habit, ...] = ()
    comparisons: tuple[Comparison, ...] = ()  # of `loopscan try`
    coverage: Coverage | None = None  # None if the scan ended early, or was made by 0.1.0
    # What the model used and nobody gave it, the gravest first. None if the scan kept no list.
    unasked: tuple[Unasked, ...] | None = None
    diff: Diff | None = None  # what was changed from the base, where that was at hand
    absent_base: AbsentBase | None = None
    notes: tuple[Note, ...]
    leads: tuple[LeadRecord, ...]
    chains: tuple[Chain, ...]
