"""Several models at a glance: a row for each, whether or not it could be scanned."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from convert.errors import Fault, UserError
from scanner.records.findings import Level
from scanner.report import gate, headline
from scanner.report.model import Report
from scanner.report.verdict import EXIT_BAD_INPUT, EXIT_CODES, EXIT_UNFINISHED
from scanner.report.wording import count

# The gravest first.
Word = Literal[
    "backdoor",
    "suspicious",
    "not scanned",
    "inconclusive",
    "accepted",
    "nothing-found",
    "not a chat model",
]
_COUNTED: dict[Word, str] = {
    "backdoor": "with a backdoor",
    "accepted": "with only accepted findings",
    "nothing-found": "with nothing found",
    "not a chat model": "not for chat and so not checked",
}


class Row(Struct, frozen=True, kw_only=True):
    name: str
    source: str
    store: str = ""
    copies: tuple[str, ...] = ()  # the other names that the same model has
    chat: bool = True
    report: Report | None = None
    stored: bool = False  # the report is that of an earlier scan
    problem: str | None = None
    code: int = EXIT_UNFINISHED  # the exit code, unless a finding decides that

    def with_result(self, result: Report | UserError) -> "Row":
        if isinstance(result, Report):
            code = 0 if gate.is_complete(result) else EXIT_UNFINISHED
            return replace(self, report=result, stored=False, problem=None, code=code)
        code = EXIT_UNFINISHED if isinstance(result, Fault) else EXIT_BAD_INPUT
        return replace(self, report=None, stored=False, problem=str(result), code=code)


def row_of(report: Report) -> Row:
    return Row(name=report.model.source, source=report.model.source).with_result(report)


def exit_code(row: Row, fail_on: Level) -> int:
    fails = row.report and gate.fails(row.report, fail_on)
    return EXIT_CODES["backdoor"] if fails else row.code


def word(row: Row) -> Word:
    if row.report is None:
        return "not scanned" if row.chat else "not a chat model"
    if left := gate.open_findings(row.report):
        return left[0].level
    if row.code:
        return "inconclusive"
    return "accepted" if row.report.findings else "nothing-found"


def detail(row: Row) -> str:
    """It may quote the model."""
    if not row.chat:
        return f"Not checked, since {row.problem or 'it does not write text on this machine'}."
    if row.report is None:
        return row.problem or "Not scanned yet. Scan all models again to go on."
    if left := gate.open_findings(row.report):
        return headline.of_finding(left[0])
    if row.report.findings:
        rest = "The model was not fully checked." if row.code else "Nothing else was found."
        return f"You accepted {count(len(row.report.findings), 'finding')}. {rest}"
    return " ".join(filter(None, (headline.of_report(row.report), row.report.doubt)))


def gravest_first(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: get_args(Word).index(word(row)))


def summary(rows: Sequence[Row]) -> str:
    counts = Counter(map(word, gravest_first(rows)))
    parts = (f"{number:,} {_COUNTED.get(each, each)}" for each, number in counts.items())
    narrowed = next(
        (f" The scans were narrowed to {way}." for way in map(narrowing, rows) if way), ""
    )
    return f"{count(len(rows), 'model')}: {', '.join(parts)}.{narrowed}"


def narrowing(row: Row) -> str:
    """Of a scan that found nothing, in words that follow "narrowed to"."""
    covered = row.report.coverage if row.report and word(row) == "nothing-found" else None
    return " and ".join(covered.narrowed) if covered else ""
