"""The scans of every model on the disk, as rows of one table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tui.job import Job

if TYPE_CHECKING:
    from scanner.report.overview import Row
    from tui.disk import Entry


class Line(NamedTuple):
    row: "Row"
    job: Job | None  # while it waits or runs
    number: int


class Sweep:
    def __init__(self, entries: Sequence["Entry"]) -> None:
        self._entries = entries
        self._first = [Job.for_scan(entry.scan) if entry.scan else None for entry in entries]

    @property
    def jobs(self) -> list[Job]:
        return [job.latest for job in self._first if job]

    @property
    def is_over(self) -> bool:
        return all(job.state == "ended" for job in self.jobs)

    def lines(self) -> list[Line]:
        """In the order of scanning, and the gravest first once it is over."""
        from scanner.report.overview import gravest_first

        pairs = enumerate(zip(self._entries, self._first, strict=True))
        lines = [_line(entry, job, number) for number, (entry, job) in pairs]
        if not self.is_over:
            return lines
        by_row = {id(line.row): line for line in lines}
        return [by_row[id(row)] for row in gravest_first([line.row for line in lines])]


def _line(entry: "Entry", first: Job | None, number: int) -> Line:
    result = first and first.result
    row = entry.ended(result) if result else entry.row
    return Line(row, first.latest if first and first.latest.state != "ended" else None, number)
