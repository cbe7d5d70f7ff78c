"""Several models as one HTML page: a table, and then what each scan came to."""

from collections.abc import Sequence

from scanner.report import gate, overview, to_html
from scanner.report.age import this_version
from scanner.report.overview import Row

# A scan by the paper's protocol may have hundreds.
_MOST_FINDINGS = 5


def to_overview(rows: Sequence[Row]) -> str:
    return to_html.page(
        "overview.html",
        rows=overview.gravest_first(rows),
        overview=overview,
        gate=gate,
        version=this_version(),
        most_findings=_MOST_FINDINGS,
    )
