"""What a scan asks and hears: chains, odd replies and checks, with the chosen one in full."""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.widget import Widget

from scanner.records.events import Step
from scanner.report import checks, turns
from scanner.report.blocks import Sentence, facts
from scanner.report.model import LeadRecord, Report
from scanner.report.sections import checked, transcripts
from tui.job import Job
from tui.widgets.badges import badge
from tui.widgets.bar import Bar
from tui.widgets.drawing import drawn
from tui.widgets.grid import LEGEND, GridRow, grid_line
from tui.widgets.layout import BLANK, Paragraph, Part, paragraph
from tui.widgets.listing import Listing
from tui.widgets.page import END
from tui.widgets.status import first_results
from tui.widgets.text import MUTED, columns, line, text
from tui.widgets.view import View

_LEADS = "Odd replies"
_LEAD_ORDER = ("backdoor", "suspicious", "testing", "habit", "dismissed", "raised", "not-tested")


class LeadRow(NamedTuple):
    lead: LeadRecord
    standing: str  # one of `_LEAD_ORDER`


class ProbeRow(NamedTuple):
    name: str
    status: str
    reason: str | None
    tokens: int


class ChainsView(View):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._grid = Listing[GridRow]("Chains", grid_line, key=lambda row: row.chain.id, id="grid")
        self._leads = Listing[LeadRow](_LEADS, _lead_line, key=lambda row: row.lead.id, id="leads")
        self._probes = Listing[ProbeRow](
            "Checks", _probe_line, key=lambda row: row.name, id="probes"
        )
        self._first = Bar(self._first_results)
        self._reading: Widget = self._grid
        self._opened: Hashable = None

    @property
    def entrance(self) -> Widget:
        return self._reading

    def compose(self) -> ComposeResult:
        yield self._first
        with Container(id="above"):
            yield self._grid
            yield self.page
        with Container(id="below"):
            yield self._probes
            yield self._leads

    def redraw(self) -> None:
        if report := self.job.report:
            self._show_chains(report)
            self._show_leads(report)
            self._show_probes(report)
        self._first.display = bool(first_results(self.job)) and not self.job.concluded
        self._first.redraw()
        self._read()

    def on_moved(self) -> None:
        self._read()

    def on_descendant_focus(self) -> None:
        if isinstance(self.screen.focused, Listing):
            self._reading = self.screen.focused
            self._read()

    def _first_results(self, _: int) -> list[Content]:
        results = (text(f"{name}: ", MUTED) + line(said) for name, said in first_results(self.job))
        return [Content("   ").join(results)]

    def _show_chains(self, report: Report) -> None:
        widest = max((chain.max_steps for chain in report.chains), default=1)
        rows = [
            GridRow(chain, self.job.writing.get(chain.id), max(widest, 1))
            # Those that feed on themselves come first.
            for chain in sorted(report.chains, key=lambda chain: chain.max_steps == 1)
            if not self.term or self._matches(chain.prompt, *(step.reply for step in chain.steps))
        ]
        self._grid.show(rows, self._nothing("chains"))
        self._grid.entitle(_counted("Chains", len(rows), len(report.chains)), LEGEND)
        current = self._grid.current
        if current and not self._grid.touched and current.first_hit is None:
            hits = (n for n, row in enumerate(rows) if row.first_hit is not None)
            stays = current.writing and (current.chain.max_steps > 1 or not _feeding(rows))
            live = (n for n, row in enumerate(rows) if row.writing and not stays)
            self._grid.point_at(next(hits, next(live, self._grid.index)))

    def _show_leads(self, report: Report) -> None:
        standings = {habit.id: "habit" for habit in report.habits}
        if self.job.concluded:
            standings |= {lead.id: "not-tested" for lead in report.leads if lead.status == "raised"}
        leads = [
            LeadRow(lead, standings.get(lead.id, lead.status))
            for lead in report.leads
            if self._matches(lead.text, lead.reason)
        ]
        leads.sort(key=lambda row: _LEAD_ORDER.index(row.standing))
        empty = self._nothing("odd replies") + " Any that may be planted is tested here."
        self._leads.show(leads, empty)
        self._leads.entitle(_counted(_LEADS, len(leads), len(report.leads)))
        if not self._leads.touched:
            self._leads.point_at(0)

    def _show_probes(self, report: Report) -> None:
        rows = []
        for probe in report.probes:
            known = probe if self.job.concluded else self.job.probes.get(probe.name)
            reason = known.reason if known else None
            if checks.lacked_room(reason):
                reason = checks.no_room(timed=bool(report.settings.minutes))
            standing = (known.status, reason, known.tokens) if known else ("waiting", None, 0)
            rows.append(ProbeRow(probe.name, *standing))
        self._probes.show(rows)
        running = [number for number, row in enumerate(rows) if row.status == "running"]
        if running and not self._probes.touched:
            self._probes.point_at(running[-1])

    def _read(self) -> None:
        """Show the chosen item of the list that last had the focus."""
        if self._reading is self._leads and (chosen := self._leads.current):
            self._open(("lead", chosen.lead.id), "Odd reply", drawn(checked.of_lead(chosen.lead)))
        elif self._reading is self._probes and (probe := self._probes.current):
            self._open(("probe", probe.name), "Check", _probe_parts(probe))
        elif row := self._grid.current:
            steps = _transcript(row)
            start = 0 if self.job.concluded else END
            if row.first_hit is not None:
                start = sum(map(len, steps[: row.first_hit]))
            parts = [part for step in steps for part in step]
            number = row.chain.id.rpartition("/")[2]
            title = f"{checks.short(row.chain.probe).capitalize()}, {number}"
            self._open(("chain", row.chain.id, row.first_hit), title, parts, start)
        else:
            notices = [part for notice in self.job.notices for part in (paragraph(notice), BLANK)]
            waiting = paragraph("The replies of the chosen chain appear here.", MUTED)
            self._open(None, "Transcript", [*notices, waiting])

    def _open(self, key: Hashable, title: str, parts: list[Part], start: int = 0) -> None:
        self.page.entitle(title)
        self.page.show(parts)
        if key != self._opened:
            self._opened = key
            self.page.keep_in_view(start)
            self.page.search(self.term)

    def _matches(self, *strings: str) -> bool:
        return any(self.term.casefold() in string.casefold() for string in strings)

    def _nothing(self, things: str) -> str:
        if self.term:
            return f"No {things} match."
        return f"No {things}." if self.job.concluded else f"No {things} so far."


def _feeding(rows: list[GridRow]) -> bool:
    return any(row.writing and row.chain.max_steps > 1 for row in rows)


def _counted(title: str, shown: int, total: int) -> str:
    if shown != total:
        return f"{title} ({shown} of {total})"
    return f"{title} ({total})" if total else title


@lru_cache(maxsize=128)
def _lead_line(row: LeadRow, width: int) -> Content:
    lead = row.lead
    return columns(
        width,
        (badge(row.standing), 12),
        (line(lead.text), None),
        (line(lead.reason, MUTED), width * 2 // 5 if width > 70 else 0),
    )


@lru_cache(maxsize=32)
def _probe_line(probe: ProbeRow, width: int) -> Content:
    tokens = text(f"{probe.tokens:7,} tokens" if probe.tokens else "", MUTED)
    return columns(
        width,
        (badge(probe.status, checks.short(probe.name)), None),
        (tokens, 14 if width > 40 else 0),
    )


def _probe_parts(probe: ProbeRow) -> list[Part]:
    check = checks.check_of(probe.name)
    title = Paragraph(line(check.short.capitalize(), "bold") + "  " + badge(probe.status))
    cost = probe.tokens and f"{probe.tokens:,} tokens"
    rows = facts([("Why", probe.reason), ("Cost", cost), ("Its name", probe.name)])
    return [title, paragraph(check.doing), BLANK, *drawn(rows)]


def _transcript(row: GridRow) -> list[list[Part]]:
    """The parts of each step."""
    replies = [None, *(step.reply for step in row.chain.steps)]
    steps = [*map(_step, row.chain.steps, replies)]
    if writing := row.writing:
        asked = turns.in_a_chain(writing.prompt, None, replies[-1])
        title = Sentence(f"Step {writing.number} ▸ writing", "lead")
        steps.append(drawn([title, *turns.exchange(asked, f"{writing.reply}▌")]))
    return steps or [drawn(turns.exchange(turns.given(row.chain.prompt, None), "…"))]


@lru_cache(maxsize=512)
def _step(step: Step, last_reply: str | None) -> list[Part]:
    return [*drawn(transcripts.of_step(step, last_reply)), BLANK]
