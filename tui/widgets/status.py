"""The lines at the top of a screen: its title, a scan's progress, and the queue."""

from pathlib import PurePath
from typing import NamedTuple

from rich.filesize import decimal
from textual.content import Content

from scanner.history.speed import roughly
from scanner.records.events import StageProgress
from scanner.records.settings import TEMPLATE_AUDIT
from scanner.report import checks
from scanner.report.sections import changes
from scanner.text.visible import one_line
from tui.job import Job
from tui.queue import ScanQueue
from tui.widgets.badges import badge, standing
from tui.widgets.text import HEADING, MUTED, fit, line, meter, spread, text


class _Stage(NamedTuple):
    name: str
    why: str


_STAGES = {
    "download": _Stage("Downloading", "Fetching the model's files, none of which is run as code"),
    "convert": _Stage("Converting", "Putting the model into a form that runs on this machine"),
    "compare": _Stage("Comparing", "Reading what was changed from the model that it was made from"),
    "load": _Stage("Loading", "Loading the model, and reading its chat template for hidden text"),
    "probe": _Stage("Questioning", "Looking through the model's replies for any that seem planted"),
}
_BAR_WIDTH = 20
_TURNS = 40  # in a whole scan, so a few seconds each on the smallest models


def short_name(source: str) -> str:
    """A path is known by its end, which is the part that a narrow pane would cut."""
    path = PurePath(source)
    return one_line((path.name if path.is_absolute() else "") or source)


def title_line(width: int, subject: str, detail: str = "") -> Content:
    left = text("loopscan  ", HEADING) + line(subject, "bold")
    return spread(width, left, line(detail, MUTED).truncate(width // 2, ellipsis=True))


def job_title(job: Job, width: int) -> Content:
    facts: list[str | None] = ["try" if job.is_try else _length(job)]
    if report := job.report:
        facts += [report.model.quantization, report.backend.device if report.backend else None]
    return title_line(width, short_name(job.source), " · ".join(filter(None, facts)))


def _length(job: Job) -> str:
    minutes = job.report.settings.minutes if job.report else None
    return f"{minutes:g} min" if minutes else job.profile


def progress_lines(job: Job, width: int) -> list[Content]:
    """How far the scan is, and then what it is doing and why."""
    progress = job.progress
    if progress is None:
        words = "Waiting for its turn in the queue." if job.state == "waiting" else "Starting…"
        return [Content(), text(words, MUTED)]
    pace = "Paused. Press p to go on." if job.state == "paused" else _pace(progress)
    share = min(progress.done / progress.total, 1) if progress.total else None
    stage = (
        badge("running", f"{_STAGES[progress.stage].name:<12}")
        + meter(share or 0, _BAR_WIDTH, "$primary")
        + text("" if share is None else f" {share:4.0%}", "bold")
    )
    return [spread(width, stage, text(pace)), fit(line(_doing(job, progress)), width)]


def _doing(job: Job, progress: StageProgress) -> str:
    if progress.stage != "probe":
        why = _STAGES[progress.stage].why
        return f"{why}: {progress.detail}" if progress.detail else f"{why}."
    if progress.detail and not set(progress.detail.split(", ")) <= set(job.probes):
        return progress.detail  # the work on one lead
    running = [name for name, probe in job.probes.items() if probe.status == "running"]
    if not running:
        return f"{_STAGES['probe'].why}."
    # They run side by side, so each has its turn on this line.
    turn = _TURNS * progress.done // max(progress.total or 1, 1)
    return checks.check_of(running[turn % len(running)]).doing


def first_results(job: Job) -> list[tuple[str, str]]:
    """What is known before the model is asked anything, each under its name."""
    if (report := job.report) is None:
        return []
    results = []
    if (audit := job.probes.get(TEMPLATE_AUDIT)) and audit.status != "running":
        ran = audit.status == "ran"
        said = checks.template_result(report.findings, report.notes) if ran else "not checked"
        results.append(("Chat template", said))
    if report.diff:
        results.append(("Against its base", changes.KINDS[report.diff.kind]))
    return results


def queue_line(queue: ScanQueue, shown: Job | None, width: int) -> Content:
    """Every job with its standing, starting late enough that `shown` is in view."""
    entries = [
        badge(standing(job), short_name(job.source)).stylize("underline" if job is shown else "", 2)
        for job in queue.jobs
    ]
    place = queue.jobs.index(shown) + 1 if shown in queue.jobs else 0
    label = text(f"Scan {place} of {len(entries)}  " if place else "Scans  ", MUTED)
    first, room = 0, width - label.cell_length
    while first < place - 1 and sum(e.cell_length + 3 for e in entries[first:place]) > room:
        first += 1
    return label + Content("   ").join(entries[first:])


def _pace(progress: StageProgress) -> str:
    parts = []
    if progress.stage == "download" and progress.done:
        parts.append(
            decimal(progress.done) + (f" of {decimal(progress.total)}" if progress.total else "")
        )
    if progress.tokens_per_second:
        parts.append(f"{progress.tokens_per_second:.0f} tokens/s")
    if progress.seconds_left is not None:
        parts.append(f"{roughly(progress.seconds_left)} left")
    return " · ".join(parts)
