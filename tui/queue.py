"""The scans of one sitting, run one at a time, and the results owed to the command line."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from convert.errors import UserError
from scanner.report.model import Report
from tui.job import Job, explained, supersedes
from tui.sweep import Sweep

if TYPE_CHECKING:
    from scanner.scan import Scan


class ScanQueue:
    def __init__(self, asked: Sequence["Scan"], on_report: Callable[[Report], None]) -> None:
        self.jobs = [Job.for_scan(scan) for scan in asked]
        self.running: Job | None = None
        self.sweep: Sweep | None = None  # the latest scan of every model
        self.results: list[Report | UserError] = [
            UserError(f"The scan of {job.source} did not run.", "Start it again.")
            for job in self.jobs
        ]
        # Which result a job stands for. Jobs that were started inside the app stand for none.
        self._owed = {job: place for place, job in enumerate(self.jobs)}
        self._on_report = on_report

    @property
    def upcoming(self) -> Job | None:
        """The job that is running, or else the one that runs next."""
        return self.running or next((job for job in self.jobs if job.state != "ended"), None)

    def find(self, scan_id: str) -> Job | None:
        return next((j for j in self.jobs if j.report and j.report.scan_id == scan_id), None)

    def add(self, job: Job, instead_of: Job | None = None) -> None:
        """A job that resumes or deepens another takes its place, and answers for it."""
        if instead_of and instead_of.report and instead_of not in self.jobs:
            instead_of = self.find(instead_of.report.scan_id)  # It was opened from the history.
        if instead_of is None or instead_of not in self.jobs:
            self.jobs.append(job)
            return
        instead_of.steer("stopping")
        instead_of.sequel = job
        place = self.jobs.index(instead_of)
        # A new scan may miss what this one found, so a finding keeps its place in the line.
        stays = instead_of.report and instead_of.report.findings and not job.resumes
        self.jobs[place + bool(stays) : place + 1] = [job]
        if instead_of in self._owed:
            self._owed[job] = self._owed[instead_of]

    def stop(self, job: Job) -> None:
        """A scan that the command line asked for still runs, to end at once with a report."""
        if job.state == "waiting" and job not in self._owed:
            self.jobs.remove(job)
            job.end(UserError("This scan was taken out of the queue.", "Pick a model to go on."))
        else:
            job.steer("stopping")

    def forget(self, scan_id: str) -> None:
        """The scan was deleted. A result that the command line is owed is kept."""
        self.jobs = [j for j in self.jobs if not (j.report and j.report.scan_id == scan_id)]

    def settle_up(self) -> None:
        """Without the app: give a report to each owed scan that never had its turn. It blocks."""
        for job in self._owed:
            if not job.began:
                job.steer("stopping")
                self.run(job)

    def stop_all(self) -> None:
        for job in list(self.jobs):
            self.stop(job)

    def run(self, job: Job) -> tuple[Report | UserError, UserError | None]:
        """Blocks. Gives the job's result, and why its report could not be handed on, if so."""
        result = job.run()
        place = self._owed.get(job)
        if place is None or not supersedes(result, self.results[place]):
            return result, None
        self.results[place] = result
        try:
            if isinstance(result, Report):
                self._on_report(result)
        except Exception as error:
            return result, explained(error)
        return result, None
