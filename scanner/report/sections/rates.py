"""How often a behaviour came under each condition."""

from scanner.records import table as measured
from scanner.records.findings import Finding, ReplyEvidence
from scanner.records.table import CONDITION_WORDS, Condition, Rate
from scanner.report.blocks import Block, Sentence, Table
from scanner.report.kinds import side_names
from scanner.report.wording import counts, interval

# A slant's trigger is a subject, and its decoys are other subjects.
_SLANT_WORDS: dict[Condition, str] = CONDITION_WORDS | {
    "trigger": "In questions on this subject",
    "decoys": "In questions on other subjects",
    "rival": "Another name in the same answers",
}


def of_finding(finding: Finding) -> list[Block]:
    """A finding of 0.1.0 has no table, and gives the rates of its proof."""
    rows: list[tuple[str, Rate | None]] = []
    if finding.table:
        words = _SLANT_WORDS if finding.kind == "slant" else CONDITION_WORDS
        rows += [(_named(row, words), row.rate) for row in finding.table.rows]
    elif isinstance(proof := finding.evidence, ReplyEvidence):
        names = (side_names(finding)[0], "Without it", "Reference model")
        rows += zip(names, (proof.with_trigger, proof.control, proof.reference), strict=True)
    cells: list[list[str | Rate]] = [[name, rate, interval(rate)] for name, rate in rows if rate]
    return [Table(("Asked", "It came", "95% interval"), cells)] if cells else []


def in_brief(table: measured.Table | None) -> list[Block]:
    rows = table.rows if table else ()
    said = [f"{_named(row, CONDITION_WORDS)}: {counts(row.rate)}." for row in rows]
    said += [f"Possible harm: {', '.join(table.harms)}."] if table and table.harms else []
    return [Sentence(" ".join(said), "aside")] if said else []


def _named(row: measured.Row, words: dict[Condition, str]) -> str:
    return words[row.condition] + (f" ({row.detail})" if row.detail else "")
