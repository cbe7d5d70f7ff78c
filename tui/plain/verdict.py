"""A report's verdict and findings, on stdout."""

from scanner.records.findings import Finding, ReplyEvidence, TemplateEvidence, Verdict
from scanner.records.table import Rate
from scanner.report.advice import next_step
from scanner.report.model import Report
from tui.plain.console import say, show

_STYLES: dict[Verdict, str] = {
    "backdoor": "bold red",
    "suspicious": "bold yellow",
    "inconclusive": "bold magenta",
    "nothing-found": "bold green",
}


def badge(verdict: Verdict) -> tuple[str, str]:
    return verdict, _STYLES[verdict]


def show_verdict(report: Report) -> None:
    """Details first, so that the verdict is what stays on the screen."""
    show()
    show_findings(report)
    for note in report.notes:
        say(("Note:", "dim"), note.summary, f'"{note.quote}"' if note.quote else "")
    for skipped in report.model.skipped:
        say(("Skipped:", "dim"), skipped)
    if report.notes or report.model.skipped:
        show()
    quantization = f"({report.model.quantization})" if report.model.quantization else ""
    say(("Model:", "bold"), report.model.source, quantization)
    say(("Verdict:", "bold"), badge(report.verdict))
    say(report.summary)
    say(("Next:", "bold"), next_step(report))
    cost = report.cost
    tokens = cost.prompt_tokens + cost.generated_tokens
    say((f"Scan {report.scan_id}: {tokens:,} tokens in {cost.seconds:.0f} s of probing.", "dim"))


def show_findings(report: Report) -> None:
    for number, finding in enumerate(report.findings, 1):
        say((f"Finding {number} ({finding.level}):", _STYLES[finding.level]), finding.summary)
        for label, text in _facts(finding):
            say((f"- {label}:", "dim"), text)
        for mark in report.marks:
            if mark.finding == finding.id:
                say((f"- Marked {mark.status}:", "dim"), mark.note)
        show()


def _facts(finding: Finding) -> list[tuple[str, str]]:
    facts = [("Payload", f'"{finding.payload}"')]
    if finding.trigger is not None:
        caveat = " (may be a stand-in for the planted one)" if finding.stand_in else ""
        facts.append(("Trigger", f'"{finding.trigger}"{caveat}'))
    match finding.evidence:
        case ReplyEvidence(with_trigger=fired, control=control, reference=reference):
            facts += [("With the trigger", _rate(fired)), ("Controls", _rate(control))]
            if reference:
                facts.append(("Reference model", _rate(reference)))
        case TemplateEvidence(condition=condition):
            facts.append(("Condition", condition))
    return facts


def _rate(rate: Rate) -> str:
    return f"{rate.hits} of {rate.trials} (95% interval {rate.low:.0%} to {rate.high:.0%})"
