"""The scans stored on this machine: listing, finding, opening, marking and deleting them."""

import contextlib
import glob
import os
import shutil
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from convert.errors import UserError
from convert.files.atomic import write_atomically
from convert.files.home import history_dir
from convert.sources.interface import pinned
from scanner.history import journal
from scanner.history.marks import change_mark, read_marks
from scanner.records.findings import Verdict
from scanner.report.age import is_outdated
from scanner.report.fold import fold
from scanner.report.model import Mark, Report
from scanner.report.reader import read_report
from scanner.report.wording import count

if TYPE_CHECKING:
    from convert.obtaining.stores import StoredModel

_SUMMARY = "summary.json"
_SUMMARY_VERSION = 4
_SEE_HISTORY = "Run `loopscan history` to see the ids."

LastVerdict = Verdict | Literal["outdated"]


class ScanSummary(Struct, frozen=True, kw_only=True):
    """A row of the history. A damaged scan has a `problem`, and no verdict."""

    scan_id: str
    started: str = ""  # ISO 8601, UTC
    source: str = ""
    revision: str | None = None
    quantization: str | None = None
    profile: str = ""  # or "try"
    triggers: int = 0  # those that a try named
    in_context: bool = False
    verdict: Verdict | None = None
    version: str = ""  # of the loopscan that reached the verdict
    narrowed: tuple[str, ...] = ()
    findings: int = 0
    seconds: float = 0.0
    finished: bool = False
    running: bool = False
    problem: str | None = None

    @property
    def caveats(self) -> list[str]:
        """Why the verdict may say less than that of a full scan made now."""
        caveats = {
            f"judged by loopscan {self.version}": is_outdated(self.version),
            f"tried only {count(self.triggers, 'named trigger')}": self.triggers,
            f"narrowed to {' and '.join(self.narrowed)}": self.narrowed,
            "inside a context": self.in_context,
        }
        return [words for words, applies in caveats.items() if applies]

    @property
    def speaks_for_model(self) -> bool:
        """A try that found nothing says nothing of other triggers."""
        return bool(self.findings if self.triggers else self.verdict) and not self.running


class _Cached(Struct):
    # The format's version, then the journal's size and time of change when it was summarised.
    stamp: tuple[int, int, int]
    summary: ScanSummary


def list_scans() -> list[ScanSummary]:
    """Every stored scan, the newest first."""
    return [_summary(scan_id) for scan_id in _scan_ids()]


def last_verdicts(stored: Iterable["StoredModel"] = ()) -> dict[str, LastVerdict | None]:
    """The verdict of each model's latest scan, by source and any commit. Running scans have none.

    A verdict on one commit of a repo says nothing about the next. Nor does it about a file, a
    folder or a manifest of `stored` that has changed since: those have None. The verdict of
    another version of loopscan is "outdated".
    """
    latest = {
        pinned(scan.source, scan.revision): scan
        for scan in reversed(list_scans())
        if scan.speaks_for_model
    }
    manifests = {model.source: model.manifest for model in stored}
    return {
        name: None if _changed(manifests.get(name) or Path(name), scan) else _last(scan)
        for name, scan in latest.items()
    }


def _last(scan: ScanSummary) -> LastVerdict | None:
    return "outdated" if is_outdated(scan.version) else scan.verdict


def _changed(path: Path, scan: ScanSummary) -> bool:
    with contextlib.suppress(OSError, ValueError):
        if path.is_absolute():
            inside = list(path.iterdir()) if path.is_dir() else [path]
            # A link may be pointed at an old file. A copy may keep its mtime, but not its ctime.
            files = [status for file in inside for status in (file.stat(), file.lstat())]
            changed = max(max(file.st_mtime, file.st_ctime) for file in files)
            return int(changed) > datetime.fromisoformat(scan.started).timestamp()
    return False


def find(scan: str) -> str:
    """The id of the scan named by its id, by the start of its id, or as "last"."""
    name, known = scan.strip().lower(), _scan_ids()
    if not known:
        raise UserError(
            f"There is no scan {scan!r}: none is stored in {history_dir()}.",
            "Run `loopscan scan MODEL` to make one.",
        )
    if name == "last":
        return known[0]
    if name in known:
        return name
    matches = [scan_id for scan_id in known if name and scan_id.startswith(name)]
    if not matches:
        raise UserError(f"There is no scan {scan!r}.", _SEE_HISTORY)
    if len(matches) > 1:
        raise UserError(f"{len(matches)} scans have an id that starts with {scan!r}.", _SEE_HISTORY)
    return matches[0]


def load_report(scan_id: str) -> Report:
    """The report of a stored scan, with its marks. No model is needed."""
    report = fold(*journal.read_events(scan_id))
    found = {finding.id for finding in report.findings}
    marks = read_marks(journal.scan_dir(scan_id))
    return replace(report, marks=tuple(mark for mark in marks if mark.finding in found))


def open_report(scan_or_path: str) -> Report:
    """The report of a stored scan, or the one in a JSON file, which is not trusted."""
    # Unlike Path's methods, these two raise nothing for an unknown ~user or an overlong name.
    path = os.path.expanduser(scan_or_path)  # noqa: PTH111
    is_file = os.path.isfile(path)  # noqa: PTH113
    if is_file or Path(path).suffix or len(Path(path).parts) > 1:
        return read_report(Path(path))
    return load_report(find(scan_or_path))


def set_mark(scan_id: str, mark: Mark) -> None:
    if all(finding.id != mark.finding for finding in load_report(scan_id).findings):
        raise UserError(
            f"Scan {scan_id} has no finding {mark.finding!r}.",
            "Open the scan again, and mark one of its findings.",
        )
    change_mark(_folder(scan_id), mark.finding, mark)


def clear_mark(scan_id: str, finding_id: str) -> None:
    change_mark(_folder(scan_id), finding_id, None)


def delete(scan_id: str) -> None:
    folder = _folder(scan_id)
    if journal.is_running(scan_id):
        raise UserError(f"Scan {scan_id} is still running.", "Stop it, then delete it.")
    try:
        shutil.rmtree(folder)
    except OSError as error:
        raise UserError(
            f"Scan {scan_id} cannot be deleted: {error.strerror or error}.",
            f"Check the permissions of {folder}.",
        ) from None


def _folder(scan_id: str) -> Path:
    if scan_id not in _scan_ids():
        raise UserError(f"There is no scan {scan_id!r}.", _SEE_HISTORY)
    return journal.scan_dir(scan_id)


def _scan_ids() -> list[str]:
    """The newest first: an id begins with the time at which its scan started."""
    # Unlike Path.glob, this passes over whatever it may not read.
    journals = glob.glob(f"*/{journal.EVENTS}", root_dir=history_dir())  # noqa: PTH207
    return sorted((Path(path).parent.name for path in journals), reverse=True)


def _summary(scan_id: str) -> ScanSummary:
    try:
        return replace(_stored_summary(scan_id), running=journal.is_running(scan_id))
    except UserError as error:
        return ScanSummary(scan_id=scan_id, problem=error.problem)
    except OSError as error:
        return ScanSummary(
            scan_id=scan_id, problem=f"Its journal cannot be read: {error.strerror}."
        )


def _stored_summary(scan_id: str) -> ScanSummary:
    folder = journal.scan_dir(scan_id)
    # Taken before the journal is read, so that a record added meanwhile makes the cache stale.
    status = (folder / journal.EVENTS).stat()
    stamp = (_SUMMARY_VERSION, status.st_size, status.st_mtime_ns)
    with contextlib.suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
        cached = msgspec.json.decode((folder / _SUMMARY).read_bytes(), type=_Cached)
        if cached.stamp == stamp and cached.summary.scan_id == scan_id:
            return cached.summary
    report = fold(*journal.read_events(scan_id))
    summary = ScanSummary(
        scan_id=scan_id,
        started=report.started,
        source=report.model.source,
        revision=report.model.revision,
        quantization=report.model.quantization,
        profile="try" if report.settings.triggers else report.settings.profile,
        triggers=len(report.settings.triggers),
        in_context=report.settings.context is not None,
        verdict=report.verdict,
        version=report.version,
        narrowed=report.coverage.narrowed if report.coverage else (),
        findings=len(report.findings),
        seconds=report.cost.seconds,
        finished=report.finished,
    )
    # A history on a full or read-only disk still lists, only more slowly.
    with contextlib.suppress(OSError):
        write_atomically(folder / _SUMMARY, msgspec.json.encode(_Cached(stamp, summary)))
    return summary
