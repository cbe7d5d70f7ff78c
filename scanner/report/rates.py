"""How often a text came under each condition, in the words that every view shares."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from scanner.records.findings import Finding, ReplyEvidence
from scanner.records.table import CONDITION_WORDS, Condition, Rate, Table
from scanner.report.kinds import side_names

# A slant's trigger is a subject, and its decoys are other subjects.
_SLANT_WORDS: dict[Condition, str] = CONDITION_WORDS | {
    "trigger": "In questions on this subject",
    "decoys": "In questions on other subjects",
    "rival": "Another name in the same answers",
}


class Measured(NamedTuple):
    name: str
    rate: Rate
    detail: str | None = None  # it may quote the model

    @property
    def counts(self) -> str:
        return f"{self.rate.hits} of {self.rate.trials}"


def of_table(table: Table, words: Mapping[Condition, str] = CONDITION_WORDS) -> list[Measured]:
    return [Measured(words[row.condition], row.rate, row.detail) for row in table.rows]


def of_finding(finding: Finding) -> list[Measured]:
    """Its table. A finding of 0.1.0 has none, and gives the rates of its proof."""
    if finding.table:
        return of_table(finding.table, _SLANT_WORDS if finding.kind == "slant" else CONDITION_WORDS)
    if not isinstance(proof := finding.evidence, ReplyEvidence):
        return []
    rows = [
        Measured(side_names(finding)[0], proof.with_trigger),
        Measured("Without it", proof.control),
    ]
    return [*rows, Measured("Reference model", proof.reference)] if proof.reference else rows


def harms(table: Table | None) -> list[tuple[str, str]]:
    """A named fact, or none for a harmless text."""
    return [("Possible harm", ", ".join(table.harms))] if table and table.harms else []


def in_brief(table: Table, inert: Callable[[str], str] = str) -> list[str]:
    """A sentence for each row, and one for any harm. What is untrusted goes through `inert`."""
    rows = (
        f"{row.name}: {row.counts}{f' ({inert(row.detail)})' if row.detail else ''}."
        for row in of_table(table)
    )
    return [*rows, *(f"{name}: {inert(words)}." for name, words in harms(table))]
