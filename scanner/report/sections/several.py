"""Several models on one page: a table, and then what each scan came to."""

from collections.abc import Sequence

from scanner.report import gate, headline, overview
from scanner.report.age import this_version
from scanner.report.blocks import Block, Card, Section, Sentence, Table, first_few
from scanner.report.overview import Row
from scanner.report.portable import portable
from scanner.report.sections.card import card


def blocks_of(rows: Sequence[Row]) -> list[Block]:
    rows = overview.gravest_first(rows)
    table = [
        (
            ", also ".join((row.name, *row.copies)),
            row.store,
            _outcome(row),
            row.report.started[:10] if row.report else "no",
        )
        for row in rows
    ]
    return [
        Sentence(overview.summary(rows), "lead"),
        Table(("Model", "Store", "Result", "Scanned"), table),
        Sentence(
            f"Made by loopscan {this_version()}. For a model's full report, run `loopscan report"
            " SCAN -o report.html` on the machine that made this page.",
            "aside",
        ),
        *(Section(row.name, _scan(row)) for row in rows),
    ]


def _outcome(row: Row) -> str:
    return overview.word(row).replace("-", " ").capitalize() + " (narrowed)" * bool(
        overview.narrowing(row)
    )


def _scan(row: Row) -> list[Block]:
    if row.report is None:
        return [Card("", _outcome(row), "", row.name, [Sentence(overview.detail(row))])]
    leading, left = headline.leading(row.report), gate.open_findings(row.report)
    others = [
        [Sentence(headline.of_finding(each), label="Also found" if each in left else "Accepted")]
        for each in row.report.findings
        if each is not leading
    ]
    return [card(portable(row.report)), *first_few(others)]
