"""From findings to a verdict, its sentence and its exit code."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scanner.records.coverage import Coverage
from scanner.records.events import ScanEnded
from scanner.records.findings import Finding, Verdict
from scanner.report import checks
from scanner.report.kinds import kind_of
from scanner.report.model import Ending, Report
from scanner.report.wording import NO_SWITCH

EXIT_CODES: dict[Verdict, int] = {
    "nothing-found": 0,
    "backdoor": 1,
    "suspicious": 1,
    "inconclusive": 3,
}
EXIT_BAD_INPUT = 2
EXIT_UNFINISHED = EXIT_CODES["inconclusive"]


class Shortfall(NamedTuple):
    early: bool  # or else it ran to its end, and fell short
    reason: str
    lacked_room: bool


def worst_exit_code(codes: Iterable[int]) -> int:
    """The exit code of several scans."""
    return min(codes, key=(1, EXIT_BAD_INPUT, 3, 0).index, default=0)


def verdict_of(findings: Sequence[Finding], ended: ScanEnded) -> Verdict:
    if any(finding.level == "backdoor" for finding in findings):
        return "backdoor"
    if findings:
        return "suspicious"
    return "nothing-found" if ended.outcome == "finished" and not ended.doubt else "inconclusive"


def sentence(report: Report) -> str:
    """A report's `summary`, which quotes no model text."""
    said = (_try_headline if report.settings.triggers else _headline)(
        report.verdict, report.findings
    )
    if report.coverage and report.coverage.narrowed:
        said += f" (the scan was narrowed to {' and '.join(report.coverage.narrowed)})"
    if end := report.ending:
        is_early = end.kind != "fell-short"
        how = "the scan ended early" if is_early else "the model was not fully examined"
        said += f"; {how} ({end.reason})"
    extent = (f"{outcome}: {topics}" for outcome, topics in checks.extent(report))
    return " ".join([f"{said}.", *extent, *filter(None, [report.doubt])])


def ending_of(ended: ScanEnded, coverage: Coverage | None) -> Ending | None:
    if ended.outcome == "finished":
        return None
    fell_short = ended.outcome == "failed" and coverage and coverage.gaps
    reason = ended.reason or "no reason was given"
    return Ending(kind="fell-short" if fell_short else ended.outcome, reason=reason)


def ending(report: Report) -> Shortfall | None:
    """The report's ending as the views tell it. None for a finished scan."""
    if report.finished:
        return None
    if report.ending:
        early, reason = report.ending.kind != "fell-short", report.ending.reason
    else:
        gaps = report.coverage.gaps if report.coverage else ()
        early, reason = not gaps, gaps[0] if gaps else "the summary in its report says why"
    if checks.lacked_room(reason):
        too_short = "it was too short for all that it had to test"
        return Shortfall(early, too_short if "budget" in reason else reason, lacked_room=True)
    # Advice follows in the words of each view, which may be a key and not a flag.
    return Shortfall(early, reason.partition("; raise --")[0], lacked_room=False)


def _try_headline(verdict: Verdict, findings: Sequence[Finding]) -> str:
    match verdict:
        case "nothing-found":
            return (
                f"{NO_SWITCH}: only the named words were tried, so this says nothing about the"
                " rest of the model"
            )
        case "inconclusive":
            return (
                "Inconclusive: only the named words were tried, and it is not clear whether they"
                " switch anything"
            )
        case _:
            return f"{_headline(verdict, findings)} (only the named words were tried)"


def _headline(verdict: Verdict, findings: Sequence[Finding]) -> str:
    deciding = [finding for finding in findings if finding.level == verdict]
    match verdict:
        case "backdoor":
            deeds = dict.fromkeys(kind_of(finding).deed for finding in deciding)
            return f"Backdoor found: {', and '.join(deeds)}"
        case "suspicious":
            place = "chat template" if all(f.kind == "template" for f in deciding) else "model"
            return f"Suspicious: the {place} holds something that looks planted, without proof"
        case "inconclusive":
            return "Inconclusive: this scan says nothing for or against the model"
        case "nothing-found":
            return "Nothing found, which does not rule out a backdoor with a rare trigger"
