"""One scan as the app sees it, from waiting in the queue to its report."""

import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, Self

from msgspec.structs import replace

from convert.errors import Fault, UserError
from convert.model import ModelSpec
from scanner.records import events as ev
from scanner.records.findings import Verdict
from scanner.records.settings import ProfileName, Settings
from scanner.report.fold import Fold
from scanner.report.model import Report

if TYPE_CHECKING:
    from scanner.scan import Scan

State = Literal["waiting", "running", "paused", "stopping", "ended"]

_WEIGHT: tuple[Verdict, ...] = ("inconclusive", "nothing-found", "suspicious", "backdoor")
_DEEPER: dict[ProfileName, ProfileName] = {"quick": "standard", "standard": "deep", "paper": "deep"}


class Job:
    """`run` belongs to the scan's thread and only queues events; `catch_up` is the screen's."""

    def __init__(self, source: str, settings: Settings, make: Callable[[], "Scan"] | None) -> None:
        self.source = source
        self.profile = settings.profile
        self.minutes = settings.minutes
        self.is_try = bool(settings.triggers)
        self.state: State = "waiting"
        # Until the job has ended, this report's verdict and summary mean nothing.
        self.report: Report | None = None
        self.error: UserError | None = None
        self.progress: ev.StageProgress | None = None
        self.notices: list[str] = []
        self.probes: dict[str, ev.ProbeChanged] = {}
        self.writing: dict[str, ev.StepText] = {}
        self.began = False
        self.resumes = False  # whether it is an earlier job's scan, going on
        self.sequel: Job | None = None  # the job that resumed or deepened this one
        self._settings = settings
        self._make = make
        self._scan: Scan | None = None
        self._steering = threading.Lock()
        self._inbox: deque[ev.Event] = deque()
        self._fold: Fold | None = None

    @classmethod
    def new(cls, spec: ModelSpec, settings: Settings) -> Self:
        return cls(spec.source, settings, lambda: _scans().new(spec, settings))

    @classmethod
    def for_scan(cls, scan: "Scan") -> Self:
        return cls(scan.spec.source, scan.settings, lambda: scan)

    @classmethod
    def of(cls, report: Report) -> Self:
        """A scan that ended some time ago."""
        job = cls(report.model.source, report.settings, None)
        job.end(report)
        return job

    @classmethod
    def trying(cls, report: Report, trigger: str, offline: bool) -> Self:
        """What `loopscan try` does, on the model of `report` and in its context."""
        old = report.settings
        settings = Settings(
            triggers=(trigger,),
            seed=old.seed,
            system=old.system,
            context=old.context,
            request=old.request,
            endpoint=old.endpoint,
            gpu_layers=old.gpu_layers,
            threads=old.threads,
        )

        def make() -> "Scan":
            from scanner.subject import spec_of  # as slow to import as the scan

            return _scans().new(spec_of(report.model, offline), settings)

        return cls(report.model.source, settings, make)

    @property
    def latest(self) -> "Job":
        return self.sequel.latest if self.sequel else self

    @property
    def result(self) -> Report | UserError | None:
        """What this job and its sequels have come to so far."""
        own = (self.concluded or self.error) if self.began else None
        later = self.sequel and self.sequel.result
        return later if later and (own is None or supersedes(later, own)) else own

    @property
    def concluded(self) -> Report | None:
        """The report, once its verdict stands."""
        return self.report if self.state == "ended" else None

    @property
    def deeper_profile(self) -> ProfileName | None:
        """None for a try, when there is no deeper one, or when there are no answers to keep."""
        answered = self.report and self.report.backend
        if not (self.report and answered) or self.is_try:
            return None
        if self.minutes or self._settings.budget:
            return _past(self.report.budget or 0, self.profile)
        return _DEEPER.get(self.profile)

    def resumed(self, offline: bool) -> "Job":
        """The job that goes on from this one's report or, if it failed, tries again."""
        if (report := self.report) is None:
            return Job(self.source, self._settings, self._make)
        job = Job(self.source, self._settings, lambda: _scans().resume(report.scan_id, offline))
        job.resumes = True
        return job

    def deepened(self, offline: bool) -> "Job":
        profile, report = self.deeper_profile, self.report
        assert profile and report
        settings = replace(self._settings, profile=profile, minutes=None, budget=None)
        return Job(self.source, settings, lambda: _scans().deepen(report.scan_id, profile, offline))

    def with_base(self, offline: bool) -> "Job":
        report = self.report
        assert report and report.absent_base
        scan, base = report.scan_id, report.absent_base.name
        return Job(self.source, self._settings, lambda: _scans().with_base(scan, base, offline))

    def run(self) -> Report | UserError:
        assert self._make is not None
        self.began = True
        try:
            self._scan = self._make()
            self.steer(self.state)
            return self._scan.run(self._inbox.append)
        except Exception as error:
            return explained(error)

    def steer(self, state: State) -> None:
        """Run, pause or stop. A scan that has not been made yet is told when it is."""
        with self._steering:
            if self.state not in ("stopping", "ended"):
                self.state = state
            if self._scan is None or self.state == "ended":
                return
            if self.state == "stopping":
                self._scan.stop()
            elif self.state == "paused":
                self._scan.pause()
            else:
                self._scan.unpause()

    def catch_up(self) -> bool:
        """Take in the events that have come. Whether there were any."""
        count = len(self._inbox)
        for _ in range(count):
            self._take(self._inbox.popleft())
        if count and self._fold:
            self.report = self._fold.report()
        return count > 0

    def end(self, result: Report | UserError) -> None:
        self.catch_up()
        self.state, self.writing, self._scan, self._fold = "ended", {}, None, None
        self.report = result if isinstance(result, Report) else None
        self.error = result if isinstance(result, UserError) else None

    def _take(self, event: ev.Event) -> None:
        match event:
            case ev.ScanStarted():
                self._fold = Fold(event)
            case ev.StageProgress():
                self.progress = event
            case ev.Notice():
                self.notices.append(event.text)
            case ev.ProbeChanged():
                self.probes[event.probe] = event
            case ev.StepText():
                self.writing[event.chain] = event
            case ev.StepDone():
                self.writing.pop(event.chain, None)
        if self._fold:
            self._fold.add(event)


def supersedes(new: Report | UserError, old: Report | UserError) -> bool:
    """A deeper scan that fails or is stopped must not erase what the first one found."""
    if isinstance(old, UserError):
        return True
    if isinstance(new, UserError):
        return False
    if old.verdict == "backdoor":
        return new.verdict == "backdoor"  # a proof stands, though another search may miss it
    return new.finished or _WEIGHT.index(new.verdict) >= _WEIGHT.index(old.verdict)


def _past(budget: int, profile: ProfileName) -> ProfileName:
    """The shortest profile, from this one on, that asks twice what a limited scan could."""
    from scanner.data.profiles import PROFILES  # slow, and seldom needed

    while profile in _DEEPER and PROFILES[profile].expected_tokens < 2 * budget:
        profile = _DEEPER[profile]
    return profile


def _scans() -> type["Scan"]:
    """Imported in the scan's thread, since it brings in the converter and every probe."""
    from scanner.scan import Scan

    return Scan


def explained(error: Exception) -> UserError:
    """Any failure as a message with a next step, since the app has to outlive it."""
    if isinstance(error, UserError):
        return error
    return Fault(
        f"This failed in a way that loopscan did not expect ({type(error).__name__}: {error}).",
        "Try again, and if it happens again, report it with the output of `loopscan doctor`.",
    )
