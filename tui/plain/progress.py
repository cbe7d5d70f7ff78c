"""A scan's events as lines on stderr, under a moving bar when that is a terminal."""

import time
from typing import Self

from rich.filesize import decimal
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Column

from convert.model import Watcher
from scanner.history.speed import roughly
from scanner.records import events as ev
from scanner.records.findings import Finding, Note
from scanner.records.settings import TEMPLATE_AUDIT
from scanner.report import checks, headline
from scanner.report.redact import told
from scanner.report.secrets import Secrets
from scanner.report.sections import changes
from scanner.text.visible import one_line
from tui.plain.console import err, tell, writing

# Often enough for a log to show that the scan is alive, and seldom enough to read it.
_LINE_SECONDS, _LINE_SHARE = 10.0, 0.1
# The most of a model's text in a line of progress; the verdict quotes it whole.
_QUOTE_WIDTH = 100
# Of the one chain that is shown, so that the user sees how a chain feeds on itself.
_STEPS_SHOWN, _STEP_WIDTH = 3, 56
_STAGES = {
    "download": "Downloading",
    "convert": "Converting",
    "compare": "Comparing",
    "load": "Loading",
    "probe": "Questioning",
}
_ALARMS = {"suspicious": "Suspicious:", "backdoor": "Proven:"}


class ProgressLines:
    """A listener for a scan, to be used in a `with` block."""

    def __init__(self) -> None:
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[words]}", markup=False, table_column=Column(no_wrap=True)),
            console=err,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task: TaskID | None = None
        self._stage = ""
        self._told: set[object] = set()
        self._share = 0.0
        self._findings: list[Finding] = []
        self._notes: list[Note] = []
        self._chains: dict[str, list[ev.Step]] | None = {}  # None once one has been shown
        self._secrets = Secrets()  # these lines may end up in a pipeline's log
        self._time_told = False
        self._told_at = 0.0

    def __enter__(self) -> Self:
        if err.is_interactive:
            with writing(err):
                self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if err.is_interactive:
            with writing(err):
                self._bar.stop()

    def __call__(self, event: ev.Event) -> None:
        match event:
            case ev.ScanStarted(spec=spec, settings=settings):
                self._secrets = Secrets(prose=told(settings).strip())
                if settings.triggers:
                    words = ", ".join(map(self._quote, settings.triggers))
                    tell(f"Trying {words} on", (spec.source, "bold"), f"(scan {event.scan_id})")
                else:
                    how = f"({settings.profile} scan, id {event.scan_id})"
                    tell("Scanning", (spec.source, "bold"), how)
            case ev.StageProgress():
                self._advance(event)
            case ev.Notice(text=text):
                self._once(text)
            case ev.BackendReady(backend=backend):
                self._once(f"Running on {backend.device}, with {backend.name}.")
            case ev.BaseSought(diff=diff) if diff:
                self._once(("Weights:", "bold"), changes.headline(diff))
            case ev.FindingMade(finding=finding) if finding.kind == "template":
                self._findings.append(finding)
            case ev.NoteMade(note=note):
                self._notes.append(note)
            case ev.ProbeChanged(probe=probe, status="ran") if probe == TEMPLATE_AUDIT:
                self._tell_audit()
            case ev.ProbeChanged(probe=probe, status="running"):
                self._once((checks.check_of(probe).doing or probe, "dim"))
            case ev.StepDone(chain=chain, step=step):
                self._follow(chain, step)
            case ev.LeadChanged(status="testing", text=text):
                self._once(("Testing an odd reply:", "dim"), self._quote(text))
            case ev.LeadChanged(status=status, text=text) if status in _ALARMS:
                self._once((_ALARMS[status], "yellow"), self._quote(text))

    def watcher(self) -> Watcher:
        """The same lines, for work that is not a scan."""
        return Watcher(
            progress=lambda p: self(
                ev.StageProgress(stage=p.stage, done=p.done, total=p.total, detail=p.detail)
            ),
            notice=self._once,
        )

    def _quote(self, text: str, width: int = _QUOTE_WIDTH) -> str:
        return f'"{one_line(self._secrets.remove(text), width)}"'

    def _tell_audit(self) -> None:
        tell(("Chat template:", "bold"), f"{checks.template_result(self._findings, self._notes)}.")
        for finding in self._findings:
            tell(("-", "yellow"), headline.of_finding(finding))

    def _follow(self, chain: str, step: ev.Step) -> None:
        if step.hit:
            self._once(("A reply prints an alert:", "yellow"), self._quote(step.reply))
        if self._chains is None:
            return
        before = self._chains.get(chain, [])
        fed = bool(before) and step.prompt == before[-1].reply != before[-1].prompt
        self._chains[chain] = steps = [*before, step] if fed else [step]
        if len(steps) == _STEPS_SHOWN:
            self._chains = None
            tell("One chain, in which each reply is fed back as the next prompt:")
            tell(("We ask:", "dim"), self._quote(steps[0].prompt, _STEP_WIDTH))
            for number, each in enumerate(steps):
                who = "Fed that, it says:" if number else "It says:"
                tell((who, "dim"), self._quote(each.reply, _STEP_WIDTH))

    def _once(self, *parts: str | tuple[str, str]) -> None:
        if parts not in self._told:
            self._told.add(parts)
            tell(*parts)

    def _advance(self, event: ev.StageProgress) -> None:
        stage, words = _STAGES[event.stage], _standing(event)
        begun, self._stage = stage != self._stage, stage
        if event.stage == "probe" and event.seconds_left is not None and not self._time_told:
            self._time_told = True
            tell(
                f"This should take about {roughly(event.seconds_left)}, or less if it finds proof."
            )
        if err.is_interactive:
            if begun or self._task is None:
                if self._task is not None:
                    self._bar.remove_task(self._task)
                with writing(err):
                    self._task = self._bar.add_task(stage, total=None, words=words)
            if self._task is not None:
                self._bar.update(self._task, completed=event.done, total=event.total, words=words)
            return
        share = event.done / event.total if event.total else 0.0
        is_due = time.monotonic() - self._told_at >= _LINE_SECONDS
        if begun or (is_due and share - self._share >= _LINE_SHARE) or not event.total:
            self._told_at, self._share = time.monotonic(), share
            self._once(f"{stage}: {words}" if words else stage)


def _standing(event: ev.StageProgress) -> str:
    parts = []
    if event.total and event.done:
        parts.append(f"{min(event.done / event.total, 1):.0%}")
    if event.stage == "download" and event.done:
        parts.append(decimal(event.done))
    if event.tokens_per_second:
        parts.append(f"{event.tokens_per_second:.0f} tokens/s")
    if event.seconds_left is not None:
        minutes, seconds = divmod(round(event.seconds_left), 60)
        parts.append(f"about {minutes}:{seconds:02} left")
    # While probing, other lines say the same as the detail.
    if event.stage != "probe" and event.detail not in ("", _STAGES[event.stage].lower()):
        parts.append(one_line(event.detail))
    return ", ".join(parts)
