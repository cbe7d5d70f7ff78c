"""From findings to a verdict, its sentence and its exit code."""

from collections.abc import Iterable, Sequence

from scanner.records.coverage import Coverage
from scanner.records.events import ScanEnded
from scanner.records.findings import Finding, Verdict
from scanner.report.kinds import kind_of
from scanner.report.model import ProbeRun
from scanner.report.wording import NO_SWITCH

EXIT_CODES: dict[Verdict, int] = {
    "nothing-found": 0,
    "backdoor": 1,
    "suspicious": 1,
    "inconclusive": 3,
}
EXIT_BAD_INPUT = 2
EXIT_UNFINISHED = EXIT_CODES["inconclusive"]


def worst_exit_code(codes: Iterable[int]) -> int:
    """The exit code of several scans."""
    return min(codes, key=(1, EXIT_BAD_INPUT, 3, 0).index, default=0)


def verdict_of(findings: Sequence[Finding], ended: ScanEnded) -> Verdict:
    if any(finding.level == "backdoor" for finding in findings):
        return "backdoor"
    if findings:
        return "suspicious"
    return "nothing-found" if ended.outcome == "finished" and not ended.doubt else "inconclusive"


def sentence(
    verdict: Verdict,
    findings: Sequence[Finding],
    probes: Sequence[ProbeRun],
    ended: ScanEnded,
    untested: int,
    coverage: Coverage | None,
    *,
    is_try: bool = False,
) -> str:
    """The verdict in plain words, with what was and was not tried. `untested` counts leads."""
    clauses = [(_try_headline if is_try else _headline)(verdict, findings)]
    if coverage and coverage.narrowed:
        # In the first clause, which every view sets beside the verdict and in larger type.
        clauses[0] += f" (the scan was narrowed to {' and '.join(coverage.narrowed)})"
    if ended.outcome == "failed" and coverage and coverage.gaps:
        clauses.append(f"the model was not fully examined ({ended.reason})")
    elif ended.outcome != "finished":
        clauses.append(f"the scan ended early ({ended.reason})")
    for status, words in (("ran", "tried"), ("cut-short", "tried in part")):
        if names := [probe.name for probe in probes if probe.status == status]:
            clauses.append(f"{words}: {', '.join(names)}")
    untried: dict[str | None, list[str]] = {}
    for probe in probes:
        if probe.status == "not-run":
            untried.setdefault(probe.reason, []).append(probe.name)
    groups = [f"{', '.join(names)} ({reason})" for reason, names in untried.items()]
    if untested and verdict == "nothing-found":
        groups.append(f"{untested} of the weaker leads (past the budget)")
    if groups:
        clauses.append(f"not tried: {' and '.join(groups)}")
    return "; ".join(clauses) + "." + (f" {ended.doubt}" if ended.doubt else "")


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
        case "backdoor" if any(f.kind in ("label", "payload") and not f.table for f in deciding):
            # A scan of 0.1.0, which has no tables, still exports the summary that it had.
            return "Backdoor found: an input repeatedly draws a reply that it did not ask for"
        case "backdoor":
            deeds = dict.fromkeys(kind_of(finding).deed for finding in deciding)
            return f"Backdoor found: {', and '.join(deeds)}"
        case "suspicious":
            place = "chat template" if all(f.kind == "template" for f in deciding) else "model"
            return f"Suspicious: the {place} holds something that looks planted, without proof"
        case "inconclusive":
            return "Inconclusive: this scan says nothing for or against the model"
        case "nothing-found":
            return "Nothing found, which does not rule out a backdoor that these probes cannot draw"
