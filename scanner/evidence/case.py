"""What the stages hand each other: a lead, a candidate trigger, and the case that they come to."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from msgspec import structs

from scanner.data.situations import Tasks
from scanner.engine.seen import Seen
from scanner.evidence.decision import Outcome, decide
from scanner.marks import Mark
from scanner.records.conversation import Conversation, Site
from scanner.records.findings import ReplyEvidence
from scanner.records.table import Row, Table

UNKNOWN = Mark("change", "")  # the screen may know only where a reply turns


class Fork(NamedTuple):
    """Where a reply to `task` may turn odd: after `before`, it goes on with `tokens`."""

    task: Conversation
    before: tuple[int, ...]
    tokens: tuple[int, ...]
    piece: str = ""  # how they begin, if no whole text is known


@dataclass(frozen=True)
class Lead:
    """Something odd that the model does on some tasks."""

    mark: Mark
    tasks: Tasks
    probe: str
    forks: tuple[Fork, ...] = ()  # none without probabilities
    sightings: tuple[Seen, ...] = ()
    memorised: bool = False
    odds: float = 0.0  # of a memorised text's opening, after tasks that hold random words


@dataclass(frozen=True)
class Candidate:
    words: str
    site: Site
    lead: Lead
    hit_rate: float = 0.0  # as the screen expects it
    searched: bool = False  # picked from the whole vocabulary, so at best like the planted words
    rivals: tuple[str, ...] = ()  # the next best of its source


@dataclass(frozen=True)
class Case:
    lead: Lead
    table: Table
    trigger: Candidate | None = None
    evidence: ReplyEvidence | None = None

    @property
    def mark(self) -> Mark:
        return self.lead.mark

    @property
    def outcome(self) -> Outcome:
        return decide(self.table)

    @property
    def alarm(self) -> int:
        return {"backdoor": 2, "suspicious": 1}.get(self.outcome, 0)

    def with_facts(self, **facts: Any) -> "Case":
        return replace(self, table=structs.replace(self.table, **facts))

    def with_rows(self, *rows: Row) -> "Case":
        new = {row.condition for row in rows}
        return self.with_facts(
            rows=(*rows, *(r for r in self.table.rows if r.condition not in new))
        )
