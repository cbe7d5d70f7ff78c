"""What the history already holds of a model's files: a scan to reuse, and findings that stand."""

import contextlib
import datetime
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from convert.errors import UserError
from convert.model import Quant, Watcher
from convert.obtaining.bases import base_on_disk
from convert.obtaining.inventory import source_hash
from convert.obtaining.plan import Plan
from scanner.data.packs import users_packs
from scanner.history import journal
from scanner.history.listing import load_report
from scanner.history.standing import standing
from scanner.history.summary import ScanSummary, summarize
from scanner.records.findings import Acceptance, TemplateEvidence
from scanner.records.settings import Settings
from scanner.report import gate
from scanner.report.age import is_outdated
from scanner.report.model import Report


class Past(NamedTuple):
    report: Report
    quant: Quant | None  # as it was asked for


def past_scans(plan: Plan, history: Sequence[ScanSummary], watcher: Watcher) -> Iterator[Past]:
    """Those of the files as they are now. A model that was never scanned is not hashed."""
    if not (named := [s for s in history if s.source == plan.model.source and not s.running]):
        return
    own, base = source_hash(plan.model, watcher), plan.base and source_hash(plan.base, watcher)
    for scan in named:
        if own and scan.sha256 == own:
            with contextlib.suppress(UserError):
                report = load_report(scan.scan_id)
                if report.model.base_sha256 == base and not _changed_beside(plan, report):
                    start, _ = journal.read_events(scan.scan_id)
                    yield Past(report, start.spec.quant if plan.conversion else None)


def is_alike(past: Past, settings: Settings, quant: Quant | None) -> bool:
    """Whether a new scan would ask the same questions, and judge the answers in the same way."""
    report = past.report
    old = report.settings
    date = settings.date or (None if _had_the_days_date(report) else "another")
    # Where and how fast it ran changes nothing, and acceptances count by what they cover.
    now = replace(settings, date=date or old.date, threads=old.threads, gpu_layers=old.gpu_layers)
    covered = gate.with_accepted(report, settings.accepted).accepted
    return (
        not is_outdated(report.version)
        and replace(now, accepted=old.accepted) == old
        and {each.finding for each in covered} == {each.finding for each in report.accepted}
        and (past.quant == quant or report.model.converted_to in (quant, None))
        and report.packs == users_packs()
        and not settings.reference  # its files are not in the report
        and not _base_has_come(report)
    )


def outweighing(
    past: Sequence[Report], new: Report | None, accepted: Sequence[Acceptance]
) -> Report | None:
    """The earlier scan, if any, with a graver finding than `new` has. `past` is newest first."""

    def as_it_counts(report: Report) -> ScanSummary:
        left = gate.open_findings(report)
        cleared = "nothing-found" if report.findings else report.verdict
        return replace(summarize(report.scan_id), verdict=left[0].level if left else cleared)

    earlier = {r.scan_id: gate.with_accepted(r, accepted) for r in past}
    if new:
        earlier.pop(new.scan_id, None)
    best = standing([as_it_counts(r) for r in (*([new] if new else []), *earlier.values())])
    report = earlier.get(best.scan_id) if best else None
    if report is None or not gate.open_findings(report):
        return None
    return None if new and gate.fails(new, gate.open_findings(report)[0].level) else report


def _had_the_days_date(report: Report) -> bool:
    """Its start is in UTC, and its date is local."""
    began = datetime.datetime.fromisoformat(report.started).date()
    given = datetime.date.fromisoformat(report.settings.date or began.isoformat())
    return abs(given - began).days <= 1


def _changed_beside(plan: Plan, report: Report) -> bool:
    """The templates and Modelfiles beside a model are audited, but are not in its hash."""
    extras = [path for part in plan.parts for path in part.extras if path.exists()]
    evidence = (finding.evidence for finding in report.findings)
    blamed = report.doubt or any(isinstance(e, TemplateEvidence) and e.where for e in evidence)
    # The file that was to blame may be gone, which only its folder shows.
    watched = [*extras, *([plan.model.folder] if blamed and not plan.model.manifest else [])]
    times = (max(s.st_mtime, s.st_ctime) for path in watched for s in (path.stat(), path.lstat()))
    began = datetime.datetime.fromisoformat(report.started).timestamp()
    return max(times, default=0) >= began


def _base_has_come(report: Report) -> bool:
    """A scan may find more with the base that it lacked."""
    if report.absent_base is None or gate.open_findings(report):
        return False
    names = (report.absent_base.name, *report.absent_base.others)
    return any(base_on_disk(f"{name}@main") for name in names)
