"""A scan's findings, one at a time."""

from textual.app import ComposeResult
from textual.content import Content

from scanner.records.findings import Finding
from scanner.report.sections.findings import in_full
from tui.job import Job
from tui.widgets.badges import badge
from tui.widgets.drawing import drawn
from tui.widgets.layout import BLANK, Paragraph, Part, paragraph
from tui.widgets.listing import Listing
from tui.widgets.text import MUTED, hints, line
from tui.widgets.view import View


class FindingsView(View):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._list = Listing("Findings", _finding_line, key=lambda f: f.id, id="findings")
        self._reruns: dict[str, Content] = {}

    @property
    def current(self) -> Finding | None:
        return self._list.current

    def compose(self) -> ComposeResult:
        yield self._list
        yield self.page

    def step(self, by: int) -> None:
        if count := len(self._list.items):
            self._list.point_at((self._list.index + by) % count)
            self.on_moved()

    def tell_rerun(self, finding: Finding, outcome: Content) -> None:
        self._reruns[finding.id] = outcome
        self.on_moved()

    def on_moved(self) -> None:
        self.redraw()
        self.page.keep_in_view(0)

    def redraw(self) -> None:
        report = self.job.report
        findings = report.findings if report else ()
        self._list.show(findings)
        self.set_class(len(findings) > 1, "-several")
        if report is None or (finding := self.current) is None:
            self.page.entitle("Findings")
            words = "This scan has no findings." if self.job.concluded else "No findings so far."
            self.page.show([paragraph(words, MUTED)])
            return
        rerun: list[Part] = []
        if finding.id in self._reruns:
            rerun = [Paragraph(self._reruns[finding.id]), BLANK]
        keys = hints(("n", "next"), ("N", "previous")) if len(findings) > 1 else None
        self.page.entitle(f"Finding {self._list.index + 1} of {len(findings)}", keys)
        whole = in_full(report, self._list.index + 1)
        self.page.show([*rerun, *drawn([whole], unfolded=True)[1:]])


def _finding_line(finding: Finding, width: int) -> Content:
    payload = line(finding.payload).truncate(
        width // 2 if finding.trigger else width, ellipsis=True
    )
    trigger = line(f"← {finding.trigger}" if finding.trigger else "", MUTED)
    return badge(finding.level, "") + payload + " " + trigger
