"""How often a text came under each condition: in full for a finding, and in brief for the rest."""

from collections.abc import Sequence

from textual.content import Content

from scanner.records.table import Table
from scanner.report.rates import Measured, in_brief
from scanner.report.wording import interval
from tui.widgets.blocks import Block, Part
from tui.widgets.status import meter
from tui.widgets.text import MUTED, line, text

_METER_WIDTH = 12


def rate_parts(rows: Sequence[Measured]) -> list[Part]:
    """The figures come first, since a condition's words may take more than a line."""
    counts_width = max(len(row.counts) for row in rows)
    range_width = max(len(interval(row.rate)) for row in rows)
    parts: list[Part] = []
    for row in rows:
        share = row.rate.hits / row.rate.trials if row.rate.trials else 0
        figures = (
            meter(share, _METER_WIDTH, "$error")
            + text(f"  {row.counts:>{counts_width}}", "bold")
            + text(f"  {interval(row.rate):>{range_width}}  ", MUTED)
        )
        detail = text(": ", MUTED) + line(row.detail, MUTED) if row.detail else Content()
        parts.append(Block(text(row.name) + detail, figures))
    return parts


def brief_parts(table: Table | None) -> list[Part]:
    margin = text("· ", MUTED)
    return [Block(line(said, MUTED), margin) for said in in_brief(table)] if table else []
