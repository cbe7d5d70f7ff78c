"""A report in words, as one list of blocks. Each part of it is one file here."""

from scanner.report.blocks import Block
from scanner.report.model import Report
from scanner.report.sections import (
    card,
    changes,
    checked,
    comparisons,
    findings,
    provenance,
    remarks,
    transcripts,
    unasked,
)


def blocks_of(report: Report) -> list[Block]:
    return [
        card.card(report),
        *card.circumstances(report),
        *findings.all_of(report),
        *comparisons.telling(report),
        *remarks.own_requests(report),
        *changes.of_report(report),
        *remarks.added(report),
        *unasked.listed(report),
        *remarks.habits(report),
        *checked.checked(report),
        *remarks.notes(report),
        *transcripts.folded(report),
        *provenance.how_to_check(report),
    ]
