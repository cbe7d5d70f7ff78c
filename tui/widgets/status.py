"""The lines at the top of a screen: its title, a scan's progress, and the queue."""

from pathlib import PurePath

from rich.filesize import decimal
from textual.content import Content

from scanner.history.speed import roughly
from scanner.records.events import StageProgress
from scanner.text.visible import one_line
from tui.job import Job
from tui.queue import ScanQueue
from tui.widgets.badges import badge, standing
from tui.widgets.text import CALM, HEADING, MUTED, columns, line, spread, text

_STAGES = ("download", "convert", "compare", "load", "probe")
_BAR_WIDTH = 24


def short_name(source: str) -> str:
    """A path is known by its end, which is the part that a narrow pane would cut."""
    path = PurePath(source)
    return one_line((path.name if path.is_absolute() else "") or source)


def title_line(width: int, subject: str, detail: str = "") -> Content:
    left = text("loopscan  ", HEADING) + line(subject, "bold")
    return spread(width, left, line(detail, MUTED).truncate(width // 2, ellipsis=True))


def job_title(job: Job, width: int) -> Content:
    facts: list[str | None] = ["try" if job.is_try else job.profile]
    if report := job.report:
        facts += [report.model.quantization, report.backend.device if report.backend else None]
    return title_line(width, short_name(job.source), " · ".join(filter(None, facts)))


def progress_lines(job: Job, width: int) -> list[Content]:
    progress = job.progress
    if progress is None:
        words = "Waiting for its turn in the queue." if job.state == "waiting" else "Starting…"
        return [_stages(None), text(words, MUTED)]
    pace = "Paused. Press p to go on." if job.state == "paused" else _pace(progress)
    share = min(progress.done / progress.total, 1) if progress.total else None
    return [
        spread(width, _stages(progress.stage), text(pace)),
        columns(
            width,
            (meter(share or 0, _BAR_WIDTH, "$primary"), _BAR_WIDTH),
            (text("" if share is None else f"{share:4.0%}", "bold"), 4),
            (line(progress.detail, MUTED), None),
        ),
    ]


def meter(share: float, width: int, style: str) -> Content:
    full = round(share * width)
    return text("█" * full, style) + text("░" * (width - full), "$foreground 30%")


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


def _stages(current: str | None) -> Content:
    reached = _STAGES.index(current) if current else -1
    return Content("  ").join(
        text(f"✓ {stage}", CALM)
        if number < reached
        else badge("running" if number == reached else "waiting", stage)
        for number, stage in enumerate(_STAGES)
    )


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
