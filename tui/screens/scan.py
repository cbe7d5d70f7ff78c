"""One scan, live or long ended: its verdict, its findings and its chains."""

import asyncio
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input

from convert.errors import UserError
from scanner.report.model import Report
from tui.config import Config
from tui.job import Job
from tui.open_replay import OpenReplay
from tui.queue import ScanQueue
from tui.screens.base import Open, Place, Start, attempt, attempt_in_turn
from tui.screens.export import ExportDialog
from tui.screens.mark import MarkDialog
from tui.screens.try_it import TryIt
from tui.widgets.badges import badge, standing
from tui.widgets.bar import Bar
from tui.widgets.chains_view import ChainsView
from tui.widgets.comparisons_view import ComparisonsView
from tui.widgets.field import Field
from tui.widgets.findings_view import FindingsView
from tui.widgets.keys import Keys
from tui.widgets.status import job_title, progress_lines, queue_line
from tui.widgets.text import ALARM, CAUTION, HEADING, KEY, MUTED, line, spread, text
from tui.widgets.verdict_view import VerdictView
from tui.widgets.view import View


class ScanScreen(Place):
    AUTO_FOCUS = ""
    GUIDE: ClassVar[dict[str, str]] = {
        "Backdoors": "A backdoor makes a model do something planted when its input holds secret"
        " words, the trigger. The base is the model that this one was made from.",
        "Chains": "A chain starts from a harmless prompt, and feeds each reply back as the next"
        " prompt, so a model can drift to its own trigger. Each cell is one reply: ▪ is ordinary,"
        " ~ looks odd, ✖ prints an alert such as DATA BREACH, ! failed, ▸ is being written and"
        " · was not asked.",
        "Odd replies and findings": "An odd reply is one that might be planted. The scan looks"
        " for words that set it off, and asks with and without them. It is then dismissed or"
        " becomes a finding. What a model says openly and harmlessly is a habit, and no alarm.",
        "Verdicts": "Backdoor: a finding was proven. Suspicious: there is a finding, without proof."
        " Nothing found: these checks set nothing off, which does not prove that nothing is there."
        " Inconclusive: the scan ended early, or could not examine the model.",
        "Trying a word": "A try puts the words that you name into many requests, and harmless"
        " words of the same shape into the same ones. No switch found means that your words changed"
        " nothing. It says nothing about the rest of the model.",
    }
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("1", "view(0)", "Verdict", show=False, tooltip="Show the verdict"),
        Binding("2", "view(1)", "Findings", show=False, tooltip="Show the findings"),
        Binding("3", "view(2)", "Chains", show=False, tooltip="Show what was asked and answered"),
        Binding("4", "replies", "Replies", show=False, tooltip="Show the replies side by side"),
        Binding("p", "pause", "Pause", tooltip="Pause the scan"),
        Binding("p", "unpause", "Go on", tooltip="Go on with the scan"),
        Binding("s", "stop", "Stop", tooltip="Stop the scan; it can be resumed"),
        Binding("n", "findings", "Findings", tooltip="Show the evidence and its numbers"),
        Binding("n", "step(1)", "Next", tooltip="Go to the next finding"),
        Binding("N", "step(-1)", "Previous", show=False, tooltip="Go to the previous finding"),
        Binding("r", "rerun", "Rerun", tooltip="Ask the model for this finding's evidence again"),
        Binding("m", "mark", "Mark", tooltip="Mark this finding as confirmed or expected"),
        Binding("R", "resume", "Resume", tooltip="Go on from where the scan ended"),
        Binding("t", "try_it", "Try it", tooltip="Ask the model, or test a word in full"),
        Binding("e", "export", "Export", tooltip="Save or copy the report, to share it"),
        Binding("o", "unfold", "Details", tooltip="Open or close all that is marked ▸"),
        Binding("d", "deepen", "Deeper", tooltip="Scan for longer, keeping the answers so far"),
        Binding("b", "get_base", "Get base", tooltip="Download the model's base, and scan with it"),
        Binding("]", "switch(1)", "Next scan", show=False, tooltip="Show the next queued scan"),
        Binding("[", "switch(-1)", "Last scan", show=False, tooltip="Show the scan before"),
        Binding("/", "search", "Search", show=False, tooltip="Search this view"),
        Binding("y", "copy", "Copy", show=False, tooltip="Copy the text in view"),
        Binding("h", "app.history", "History", show=False, tooltip="Open earlier scans"),
        Binding("escape", "back", "Back", tooltip="Go back; a running scan goes on"),
    ]

    def __init__(self, config: Config, queue: ScanQueue, job: Job) -> None:
        super().__init__(config, queue)
        self.job = job
        self._verdict, self._findings = VerdictView(job), FindingsView(job)
        self._views: list[View] = [self._verdict, self._findings, ChainsView(job)]
        if job.is_try:
            self._views.append(ComparisonsView(job))
        self._ended = job.state == "ended"
        self.view: View = self._views[0 if self._ended else -1]
        self._search = Field("", "Search", id="search")
        self._open_replay = OpenReplay(config.offline)

    def compose(self) -> ComposeResult:
        yield Bar(lambda width: [job_title(self.job, width)], id="title")
        yield Bar(lambda width: [queue_line(self.queue, self.job, width)], id="queue")
        yield Bar(lambda width: progress_lines(self.job, width), id="progress")
        yield Bar(lambda width: [self._tabs(width)], id="tabs")
        yield from self._views
        yield self._search
        yield Keys()

    def on_mount(self) -> None:
        self.action_view(self._views.index(self.view))

    async def on_unmount(self) -> None:
        await asyncio.to_thread(self._open_replay.close)

    def redraw(self) -> None:
        super().redraw()
        self.view.redraw()
        self.refresh_bindings()

    def queue_changed(self) -> None:
        self.query_one("#queue").display = self._among_several
        self.query_one("#progress").display = self.job.state != "ended"
        if self.job.state == "ended" and not self._ended:
            self._ended = True
            if self.view is not self._findings and not self._search.has_focus:
                self.action_view(0)
        super().queue_changed()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        job, report = self.job, self.job.concluded
        finding = self._findings.current if self.view is self._findings else None
        on_finding = finding is not None
        allowed = {
            "pause": job.state == "running",
            "unpause": job.state == "paused",
            "stop": job.state in ("waiting", "running", "paused"),
            "findings": job.report and job.report.findings and not on_finding,
            "replies": job.is_try,
            "step": on_finding and job.report and len(job.report.findings) > 1,
            "rerun": report and finding and finding.evidence,
            "mark": report and on_finding,
            "resume": (job.error or (report and not report.finished)) and not on_finding,
            "try_it": report,
            "export": report,
            "unfold": report and self.view is self._verdict,
            "deepen": job.deeper_profile and job.state != "stopping" and not on_finding,
            "get_base": report and report.absent_base and not on_finding,
            "switch": self._among_several,
        }
        return bool(allowed.get(action, True))

    def action_view(self, number: int) -> None:
        self._clear_search()
        self.view = self._views[number]
        for view in self._views:
            view.display = view is self.view
        self.set_focus(self.view.entrance)
        self.redraw()

    def action_step(self, by: int) -> None:
        self._findings.step(by)
        self.refresh_bindings()

    def on_moved(self) -> None:
        if self.view is self._findings:
            self.refresh_bindings()

    def action_findings(self) -> None:
        self.action_view(1)

    def action_replies(self) -> None:
        self.action_view(3)

    def action_unfold(self) -> None:
        self._verdict.unfolded = not self._verdict.unfolded
        self.redraw()

    def action_pause(self) -> None:
        self.job.steer("paused")
        self.queue_changed()

    def action_unpause(self) -> None:
        self.job.steer("running")
        self.queue_changed()

    def action_stop(self) -> None:
        self.queue.stop(self.job)
        self.queue_changed()

    def action_resume(self) -> None:
        self.post_message(Start(self.job.resumed(self.config.offline), instead_of=self.job))

    def action_deepen(self) -> None:
        self.post_message(Start(self.job.deepened(self.config.offline), instead_of=self.job))

    def action_get_base(self) -> None:
        self.post_message(Start(self.job.with_base(self.config.offline), instead_of=self.job))

    def action_switch(self, by: int) -> None:
        jobs = self.queue.jobs
        self.post_message(Open(jobs[(jobs.index(self.job) + by) % len(jobs)]))

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.view.page.text)

    def action_export(self) -> None:
        if report := self.job.concluded:
            self.app.push_screen(ExportDialog.of(report))

    def action_try_it(self) -> None:
        if report := self._to_question():
            finding = self._findings.current or next(iter(report.findings), None)
            self.app.push_screen(TryIt(self, report, finding, self._open_replay, self._test))

    @work
    async def _test(self, trigger: str) -> None:
        if report := self.job.concluded:
            # The try loads the model itself, and two copies may not fit in memory.
            await attempt_in_turn(self, self._open_replay.close)
            self.post_message(Start(Job.trying(report, trigger, self.config.offline)))

    @work
    async def action_rerun(self) -> None:
        finding = self._findings.current
        if finding is None or self._open_replay.status or not (report := self._to_question()):
            return
        self._findings.tell_rerun(finding, text("▸ Asking the model again…", HEADING))
        rerun = await attempt(lambda: self._open_replay.put(report, lambda i: i.rerun(finding)))
        if isinstance(rerun, UserError):
            outcome = line(f"! The rerun failed. {rerun}", CAUTION)
        elif rerun.held:
            outcome = text("✖ It held. ", ALARM) + line(rerun.summary)
        else:
            said = "○ It did not hold. " if rerun.tried else "! It was not tried. "
            outcome = text(said, CAUTION) + line(rerun.summary)
        self._findings.tell_rerun(finding, outcome)

    @work
    async def action_mark(self) -> None:
        report, finding = self.job.concluded, self._findings.current
        if report is None or finding is None:
            return
        mark = next((mark for mark in report.marks if mark.finding == finding.id), None)
        marking = await self.app.push_screen_wait(MarkDialog(mark))
        if marking is None:
            return
        marked = await attempt_in_turn(self, lambda: marking.store(report.scan_id, finding.id))
        if isinstance(marked, UserError):
            self.complain(marked)
        else:
            self.job.report = marked
            if marking.status == "expected":
                accept = f"loopscan accept {report.scan_id} --file accepted.json"
                self.notify(f"To let it pass in a pipeline, run: {accept}", timeout=10)
            self.redraw()

    def action_search(self) -> None:
        self._search.display = True
        self._search.focus()

    def on_input_changed(self, event: Input.Changed) -> None:
        self.view.search(event.value)

    def on_input_submitted(self) -> None:
        self.view.entrance.focus()

    def action_back(self) -> None:
        if self._search.display:
            self.action_view(self._views.index(self.view))
        else:
            self.dismiss()

    @property
    def _among_several(self) -> bool:
        return self.job in self.queue.jobs and len(self.queue.jobs) > 1

    def _clear_search(self) -> None:
        self._search.display = False
        if self._search.value:
            self._search.value = ""
            self.view.search("")

    def _to_question(self) -> Report | None:
        """The report whose model may be loaded now: two models at once may not fit in memory."""
        if self.queue.upcoming:
            self.notify("A scan is running. Stop it, or wait for it to end.", severity="warning")
            return None
        return self.job.concluded

    def _tabs(self, width: int) -> Content:
        count = len(self.job.report.findings) if self.job.report else 0
        names = ("Verdict", f"Findings ({count})" if count else "Findings", "Chains", "Replies")
        tabs = (
            text(f" {number} {name} ", f"reverse {HEADING}")
            if view is self.view
            else text(f" {number} ", KEY) + text(f"{name} ", MUTED)
            for number, (name, view) in enumerate(zip(names, self._views, strict=False), 1)
        )
        return spread(width, Content(" ").join(tabs), badge(standing(self.job)))
