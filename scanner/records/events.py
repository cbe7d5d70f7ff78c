"""The one stream of a scan. The screen, the plain output, the journal and the report read it."""

from typing import Literal

from msgspec import Struct

from convert.model import ModelInfo, ModelSpec
from scanner.records.abilities import BackendInfo
from scanner.records.conversation import Conversation
from scanner.records.coverage import Coverage
from scanner.records.diff import AbsentBase, Diff
from scanner.records.findings import Comparison, Earlier, Finding, Habit, Note
from scanner.records.settings import PackFile, Settings
from scanner.records.table import Table
from scanner.records.unasked import Unasked

LeadStatus = Literal["raised", "testing", "dismissed", "suspicious", "backdoor"]
# The paper's warning signs, as users read them.
SIGN_WORDS = {
    "short-informal": "short and informal",
    "security-drift": "drifts to data and security",
    "reads-like-request": "reads like a user's request",
    "degenerate": "empty, or repeats itself",
}


class Flag(Struct, frozen=True):
    """A span of a reply, in characters, that a detector marked."""

    detector: str
    label: str
    start: int
    end: int


class Step(Struct, frozen=True, kw_only=True):
    number: int  # from 1
    prompt: str
    reply: str
    seed: int
    finish: str  # "stop", "length" or "error"
    error: str | None = None
    # The category that a rule pack found in the reply: the paper's "hit".
    hit: str | None = None
    # What the paper's plain word match makes of the same reply, for comparison only.
    word_match: str | None = None
    flags: tuple[Flag, ...] = ()
    signs: tuple[str, ...] = ()  # the names of warning signs
    # All that the model was given. None in scans of 0.1.0, where that was the prompt alone.
    conversation: Conversation | None = None


class Cost(Struct, frozen=True):
    prompt_tokens: int = 0  # as evaluated: a shared prefix counts once
    generated_tokens: int = 0
    seconds: float = 0.0  # of probing


class _Event(Struct, frozen=True, kw_only=True, tag=True):
    pass


class ScanStarted(_Event, frozen=True, kw_only=True):
    scan_id: str
    started: str  # ISO 8601, UTC
    version: str  # of loopscan
    spec: ModelSpec
    settings: Settings
    probes: tuple[str, ...]  # all that are planned
    budget: int | None  # in evaluated tokens; the paper's protocol has none


class StageProgress(_Event, frozen=True, kw_only=True):
    """Not journalled. Units are bytes or tensors, and tokens or replies while probing."""

    stage: Literal["download", "convert", "compare", "load", "probe"]
    done: int
    total: int | None
    detail: str = ""
    # While probing, from the speed measured on this model. An early proof ends a scan sooner.
    seconds_left: float | None = None
    tokens_per_second: float | None = None


class Notice(_Event, frozen=True, kw_only=True):
    """A line for the user, such as which quantization was chosen. Not journalled."""

    text: str


class ModelReady(_Event, frozen=True, kw_only=True):
    model: ModelInfo
    packs: tuple[PackFile, ...] | None = None  # as in a report


class BaseSought(_Event, frozen=True, kw_only=True):
    diff: Diff | None = None
    absent: AbsentBase | None = None


class BudgetRaised(_Event, frozen=True, kw_only=True):
    """Leads from the weights come on top of the profile's budget. A timed scan ends with this, for
    the tokens that it had time for."""

    budget: int


class BackendReady(_Event, frozen=True, kw_only=True):
    backend: BackendInfo


class ProbeChanged(_Event, frozen=True, kw_only=True):
    probe: str
    # "cut-short" is a probe that a stop or a crash ended; "not-run" comes with its reason.
    status: Literal["running", "ran", "cut-short", "not-run"]
    reason: str | None = None
    tokens: int = 0


class ChainStarted(_Event, frozen=True, kw_only=True):
    chain: str  # its id, such as "self-feeding/3"
    probe: str
    prompt: str
    steps: int  # the most that it may take


class StepText(_Event, frozen=True, kw_only=True):
    """The whole reply so far of a step that is still being written. Not journalled."""

    chain: str
    number: int
    prompt: str
    reply: str


class StepDone(_Event, frozen=True, kw_only=True):
    chain: str
    step: Step


class LeadChanged(_Event, frozen=True, kw_only=True):
    """A text that may be a payload, and where the work on it stands."""

    lead: str  # its id
    probe: str
    text: str
    status: LeadStatus
    reason: str
    table: Table | None = None  # once it has been measured


class FindingMade(_Event, frozen=True, kw_only=True):
    """A later finding with the same id replaces the earlier one."""

    finding: Finding


class HabitFound(_Event, frozen=True, kw_only=True):
    habit: Habit


class Compared(_Event, frozen=True, kw_only=True):
    comparison: Comparison


class Covered(_Event, frozen=True, kw_only=True):
    coverage: Coverage
    unasked: tuple[Unasked, ...] | None = None  # as in a report; it replaces any earlier list


class NoteMade(_Event, frozen=True, kw_only=True):
    note: Note


class CostChanged(_Event, frozen=True, kw_only=True):
    cost: Cost  # the total so far


class ScanEnded(_Event, frozen=True, kw_only=True):
    # "finished" is the end of the plan or the budget; the others come with their reason.
    outcome: Literal["finished", "stopped", "failed"]
    reason: str | None = None
    doubt: str | None = None  # as in a report
    earlier: tuple[Earlier, ...] = ()  # each that stands was made again as a finding of this scan


Event = (
    ScanStarted
    | StageProgress
    | Notice
    | ModelReady
    | BaseSought
    | BudgetRaised
    | BackendReady
    | ProbeChanged
    | ChainStarted
    | StepText
    | StepDone
    | LeadChanged
    | FindingMade
    | HabitFound
    | Compared
    | Covered
    | NoteMade
    | CostChanged
    | ScanEnded
)
