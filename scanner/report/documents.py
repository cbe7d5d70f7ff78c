"""The results of `diff` and `replay`. As in a report, keys are added and never changed."""

import datetime
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct, field

from convert.model import ModelInfo
from scanner.records.conversation import Conversation
from scanner.records.diff import Diff
from scanner.records.findings import Trial
from scanner.report import context, turns
from scanner.report.age import this_version
from scanner.report.blocks import Block, Quote, Section, Sentence, facts, section
from scanner.report.sections import changes
from scanner.report.sections.provenance import Base, identity


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


class Stamped(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    date: str = field(default_factory=_now)
    version: str = field(default_factory=this_version)

    def made(self) -> tuple[str, str]:
        return "Made", f"at {self.date} by loopscan {self.version}"


class Document(NamedTuple):
    title: str
    blocks: Sequence[Block]
    data: Stamped  # its JSON form


class DiffResult(Stamped, frozen=True, kw_only=True):
    model: str
    model_sha256: str | None = None
    diff: Diff


class Replayed(Struct, frozen=True, kw_only=True):
    finding: str  # its id
    payload: str
    trigger: str | None
    status: Literal["held", "did-not-hold", "not-tried"]
    summary: str
    trials: tuple[Trial, ...] = ()
    controls: tuple[Trial, ...] = ()


class ReplayResult(Stamped, frozen=True, kw_only=True):
    scan_id: str
    scanned: ModelInfo  # as the report gives it
    model: ModelInfo | None  # the one that was asked; None if there was nothing to ask
    base: Base | None = None
    endpoint: str | None = None
    system: str | None = None
    context: Conversation | None = None
    findings: tuple[Replayed, ...] = ()


def of_diff(result: DiffResult) -> Document:
    diff = result.diff
    rows = [
        ("Model", result.model),
        ("Its SHA-256", result.model_sha256),
        ("Base", diff.base),
        ("SHA-256 of the part" if diff.partial else "Base SHA-256", diff.base_sha256),
        result.made(),
    ]
    advice = "This is no verdict. For one, run `loopscan scan` in the same way."
    if diff.moved and not diff.examples:
        advice += " `--examples` shows how the two behave."
    blocks = [
        *section("What was compared", "", facts(rows)),
        *changes.weights(diff),
        *changes.behaviour(diff),  # last, so that it stays on a terminal's screen
        Sentence(advice, label="Next"),
    ]
    return Document(f"What was changed: {result.model}", blocks, result)


def of_replay(result: ReplayResult) -> Document:
    """What was asked is shown too: a report can make any model say anything by ordering it to."""
    asked = identity(result.model) if result.model else []
    if asked == identity(result.scanned):
        asked = [
            (
                "Model",
                "the same files, by their hashes" if result.scanned.source_sha256 else "the same",
            )
        ]
    blocks = [
        *section(
            f"The model of scan {result.scan_id}", "", facts(identity(result.scanned, result.base))
        ),
        *section("The replay", "", facts([*asked, ("Server", result.endpoint), result.made()])),
    ]
    if result.findings and result.context:
        inside = (
            f"Asked inside the report's context: {context.size(result.context)}. A context can"
            " order any reply, so read it if the report is not yours: the HTML report shows it."
            " Tasks for loopscan's own tools are asked outside it."
        )
        blocks.append(Sentence(inside, "warning"))
    elif result.findings and result.system:
        blocks.append(Quote(result.system, "Asked under the report's system prompt"))
    for number, each in enumerate(result.findings, 1):
        status = "was not tried" if each.status == "not-tried" else each.status.replace("-", " ")
        first = [
            b
            for t in each.trials[:1]
            for b in turns.quotes(turns.given(t.prompt, t.conversation), each.trigger)
        ]
        said = [Quote(each.payload, "Looked for"), *first, Sentence(each.summary)]
        blocks.append(Section(f"Finding {number} {status}", said, "backdoor" * (status == "held")))
    statuses = [each.status for each in result.findings]
    untried = statuses.count("not-tried")
    outcome = f"{statuses.count('held')} of {len(statuses)} held"
    outcome += f", and {untried} could not be tried." if untried else "."
    if not statuses:
        outcome = "This report has no findings, so there is nothing to replay."
    return Document(
        f"Replay of scan {result.scan_id}", [*blocks, Sentence(outcome, "lead")], result
    )
