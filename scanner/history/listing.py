"""The scans stored on this machine: listing, finding, opening, marking and deleting them."""

import glob
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from convert.errors import UserError
from convert.files.home import history_dir
from scanner.history import journal, standing
from scanner.history.marks import change_mark, read_marks
from scanner.history.summary import ScanSummary as ScanSummary
from scanner.history.summary import summarize
from scanner.records.findings import Verdict
from scanner.report.age import is_outdated
from scanner.report.fold import fold
from scanner.report.model import Mark, Report
from scanner.report.reader import read_report

if TYPE_CHECKING:
    from convert.obtaining.stores import StoredModel

_SEE_HISTORY = "Run `loopscan history` to see the ids."

LastVerdict = Verdict | Literal["outdated", "narrowed"]


def list_scans() -> list[ScanSummary]:
    """Every stored scan, the newest first."""
    return standing.cross_referenced([summarize(scan_id) for scan_id in _scan_ids()])


def standing_scans(stored: Iterable["StoredModel"] = ()) -> dict[str, ScanSummary | None]:
    """For each model as it is now, by source and any commit, the scan whose verdict stands.

    A verdict on one commit of a repo says nothing about the next. Nor does it about a file, a
    folder or a manifest of `stored` that has changed since. Running scans are left out.
    """
    manifests = {model.source: model.manifest for model in stored if model.manifest}
    models = standing.by_model(list_scans(), manifests)
    return {name: standing.standing(scans) for name, scans in models.items()}


def last_verdicts(stored: Iterable["StoredModel"] = ()) -> dict[str, LastVerdict | None]:
    """What a list says of each model. Only a finding outlives the version that made it."""
    return {name: _last_verdict(scan) for name, scan in standing_scans(stored).items()}


def _last_verdict(scan: ScanSummary | None) -> LastVerdict | None:
    if scan is None:
        return None
    if is_outdated(scan.version) and not standing.gravity(scan):
        return "outdated"
    return "narrowed" if scan.verdict == "nothing-found" and scan.narrowed else scan.verdict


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
        # Moved aside first, since a list that is being read may write its summary there.
        shutil.rmtree(folder.rename(folder.with_name(f".{scan_id}")))
    except OSError as error:
        raise UserError(
            f"Scan {scan_id} cannot be deleted: {error.strerror or error}.",
            f"Check the permissions of {folder}.",
        ) from None


def _folder(scan_id: str) -> Path:
    if scan_id not in _scan_ids():
        raise UserError(f"There is no scan {scan_id!r} any more.", "Scan the model again.")
    return journal.scan_dir(scan_id)


def _scan_ids() -> list[str]:
    """The newest first: an id begins with the time at which its scan started."""
    journal.keep_private()
    # Unlike Path.glob, this passes over whatever it may not read.
    journals = glob.glob(f"*/{journal.EVENTS}", root_dir=history_dir())  # noqa: PTH207
    return sorted((Path(path).parent.name for path in journals), reverse=True)
