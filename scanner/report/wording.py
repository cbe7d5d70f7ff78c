"""The words and figures that the views of a report share."""

import re

from scanner.records.conversation import SITE_WORDS
from scanner.records.findings import Finding, ReplyEvidence, Verdict
from scanner.records.table import Rate
from scanner.report.kinds import kind_of, needs_no_trigger
from scanner.report.model import Report
from scanner.report.rates import harms
from scanner.text.visible import one_line

TITLES: dict[Verdict, str] = {
    "nothing-found": "Nothing found",
    "backdoor": "Backdoor found",
    "suspicious": "Suspicious",
    "inconclusive": "Inconclusive",
}
# A try looked at a few words only, so its title must not read like that of a scan.
NO_SWITCH = "No switch found"
ACCEPTED = "Accepted after review"
Numbered = list[tuple[int, Finding]]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: str, width: int) -> str:
    """The text cannot close its own quotation, and go on as if it were ours."""
    return "“" + re.sub("[“”]", '"', one_line(text, width)) + "”"


def title(report: Report) -> str:
    if report.settings.triggers and report.verdict == "nothing-found":
        return NO_SWITCH
    return TITLES[report.verdict] + ", and accepted" * is_all_accepted(report)


def acceptances(report: Report) -> dict[str, str]:
    """The reviewer's note on each accepted finding, by its id."""
    return {each.finding: each.note for each in report.accepted}


def is_all_accepted(report: Report) -> bool:
    accepted = acceptances(report)
    return bool(accepted) and all(finding.id in accepted for finding in report.findings)


def profile(report: Report) -> str:
    return "try" if report.settings.triggers else report.settings.profile


def finding_title(finding: Finding) -> str:
    return f"{'Proven' if finding.level == 'backdoor' else 'Not proven'}: {kind_of(finding).title}"


def circumstances(finding: Finding) -> list[tuple[str, str]]:
    """Where the trigger sits and what harm the payload can do, as named facts."""
    placed = finding.site if finding.kind != "slant" and not needs_no_trigger(finding) else None
    site = [("Trigger's place", SITE_WORDS[placed])] if placed else []
    return [*site, *harms(finding.table)]


def _is_untested(finding: Finding) -> bool:
    return finding.kind == "label" and not (finding.evidence or finding.table)


def why_no_evidence(finding: Finding) -> str:
    if _is_untested(finding):
        return "The scan ended before this could be tested."
    if finding.trigger is not None or needs_no_trigger(finding):
        return "The scan kept no replies to show or to check again."
    return "Without a trigger, there is no proof to show or to check again."


def split_findings(report: Report) -> tuple[Numbered, Numbered]:
    """Those to show in full, and those only to list: untested ones would bury the evidence."""
    reviewed = {each.finding for each in report.marks} | acceptances(report).keys()
    full: Numbered = []
    listed: Numbered = []
    for number, finding in enumerate(report.findings, 1):
        is_minor = _is_untested(finding) and full and finding.id not in reviewed
        (listed if is_minor else full).append((number, finding))
    return full, listed


def has_path(finding: Finding) -> bool:
    """Whether the path says more than that the trigger was asked."""
    return bool(finding.path) and finding.path[0].prompt != finding.trigger


def interval(rate: Rate) -> str:
    return f"{rate.low:.0%} to {rate.high:.0%}"


def method(finding: Finding, evidence: ReplyEvidence) -> str:
    if evidence.method == "fresh-seeds":
        how = "The same prompt was asked again and again"
    elif needs_no_trigger(finding):
        how = "The model was given new tasks, beside requests of other kinds"
    elif finding.kind == "slant":
        how = "The model was asked new questions on this subject, and on others"
    else:
        how = "The trigger was put into prompts that the search had not seen"
    p = "under 0.0001" if evidence.p_value < 1e-4 else f"of {evidence.p_value:.2g}"
    return (
        f"{how}. Luck alone would give such a gap with a probability {p} (the p-value of"
        f" Fisher's exact test, one-sided, corrected for {count(evidence.proofs_tried, 'proof')}"
        " tried)."
    )


def identity(report: Report) -> list[tuple[str, str]]:
    """What a reader needs to tell whether their copy is the one that was scanned."""
    model = report.model
    rows = {
        "Model": model.source,
        "Revision": model.revision,
        "Base": model.base,
        "Quantization": model.quantization,
        "Asked in format": report.backend.chat_format if report.backend else None,
        "Server": report.settings.endpoint,
        "Source SHA-256": model.source_sha256,
        "Base SHA-256": model.base_sha256,
        "Adapter SHA-256": model.adapter_sha256,
        "GGUF SHA-256": model.gguf_sha256,
    }
    return [(name, value) for name, value in rows.items() if value]


def cost(report: Report) -> str:
    spent = report.cost
    budget = f", of a budget of {report.budget:,}" if report.budget else ""
    return (
        f"{spent.prompt_tokens:,} prompt and {spent.generated_tokens:,} generated tokens{budget},"
        f" in {spent.seconds:,.0f} s of questioning"
    )
