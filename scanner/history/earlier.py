"""The findings that earlier scans made in the same files, and that no later one has withdrawn."""

import contextlib
from collections import defaultdict

from msgspec.structs import replace

from convert.errors import UserError
from scanner.history.listing import list_scans, load_report
from scanner.history.summary import key_of
from scanner.records.findings import Finding, ReplyEvidence
from scanner.report.acceptance import model_hash
from scanner.report.age import is_outdated
from scanner.report.model import Report
from scanner.report.redact import shareable


def findings_before(now: Report) -> list[tuple[Report, Finding]]:
    """The gravest first. Each comes without the secrets of its own scan's context, which the new
    report would not know to take out."""
    sha256 = now.model.source_sha256 or now.model.gguf_sha256
    scans = [s for s in list_scans() if sha256 and s.sha256 == sha256 and s.scan_id != now.scan_id]
    withdrawn = set[str]()
    found: defaultdict[str, list[tuple[Report, Finding]]] = defaultdict(list)
    for scan in scans:
        with contextlib.suppress(UserError):
            report = load_report(scan.scan_id) if {*scan.found} - withdrawn else None
            if report and model_hash(report.model) == model_hash(now.model):
                for finding in report.findings:
                    if (key := key_of(finding.id, finding.level)) not in withdrawn:
                        found[key].append((report, finding))
        withdrawn.update(scan.withdrew)
    best = (min(alike, key=lambda pair: _weakness(*pair)) for alike in found.values())
    shared = [(r, shareable(replace(r, findings=(f,), chains=())).findings[0]) for r, f in best]
    return sorted(shared, key=lambda pair: pair[1].level != "backdoor")


def _weakness(report: Report, finding: Finding) -> tuple[bool, bool, float]:
    """A scan that only replayed a finding lacks the context in which that was made."""
    replayed = any(e.finding == finding.id and e.status != "withdrawn" for e in report.earlier)
    evidence = finding.evidence
    rate = evidence.with_trigger.low if isinstance(evidence, ReplyEvidence) else 0
    return replayed, is_outdated(report.version), -rate
