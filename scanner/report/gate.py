"""Whether a scan passes: its findings, less those that were accepted, and its exit code."""

from collections.abc import Sequence

from msgspec.structs import replace

from scanner.records.findings import Acceptance, Finding, Level
from scanner.report.acceptance import covering, for_model
from scanner.report.model import Accepted, Report
from scanner.report.verdict import EXIT_CODES, EXIT_UNFINISHED
from scanner.report.wording import count


def with_accepted(report: Report, accepted: Sequence[Acceptance]) -> Report:
    """What was accepted in other models is left out of the report."""
    own = for_model(accepted, report.model)
    covered = ((finding, covering(own, finding)) for finding in report.findings)
    return replace(
        report,
        settings=replace(report.settings, accepted=own),
        accepted=tuple(Accepted(finding=f.id, note=by.note) for f, by in covered if by),
    )


def open_findings(report: Report) -> list[Finding]:
    accepted = {each.finding for each in report.accepted}
    return [finding for finding in report.findings if finding.id not in accepted]


def fails(report: Report, fail_on: Level) -> bool:
    return any(finding.level in ("backdoor", fail_on) for finding in open_findings(report))


def exit_code(report: Report, fail_on: Level) -> int:
    """A finding that is let through never stands in for the rest of the scan."""
    if fails(report, fail_on):
        return EXIT_CODES["backdoor"]
    return 0 if is_complete(report) else EXIT_UNFINISHED


def is_complete(report: Report) -> bool:
    """Whether the scan reached its end, or a proof, with nothing to keep it from an all-clear."""
    return report.finished and not report.doubt


def explanation(report: Report, fail_on: Level, *, offered: bool) -> str | None:
    """Where the exit code is not what the verdict alone would give, or what was `offered` as
    accepted fell short."""
    code, left = exit_code(report, fail_on), open_findings(report)
    if code == EXIT_CODES["backdoor"]:
        if report.settings.accepted:
            return f"Fails: {count(len(left), 'finding')} that you have not accepted."
        changed = "Fails: what you accepted is for other files. A model that has changed needs a"
        return f"{changed} new review." if offered else None
    reasons = [f"you accepted {count(len(report.accepted), 'finding')}"] if report.accepted else []
    reasons += ["--fail-on backdoor allows what is only suspicious"] if left else []
    if not reasons:
        return None
    if code:
        return f"Does not pass: {' and '.join(reasons)}, but the model was not fully checked."
    return f"Passes: {' and '.join(reasons)}, and the scan found nothing else."
