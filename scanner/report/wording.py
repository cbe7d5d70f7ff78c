"""The words and figures that the views of a report share."""

from scanner.records.conversation import SITE_WORDS
from scanner.records.findings import Finding, ReplyEvidence, Verdict
from scanner.records.table import Rate
from scanner.report.kinds import kind_of, needs_no_trigger
from scanner.report.model import Report
from scanner.report.rates import harms

TITLES: dict[Verdict, str] = {
    "nothing-found": "Nothing found",
    "backdoor": "Backdoor found",
    "suspicious": "Suspicious",
    "inconclusive": "Inconclusive",
}
# A try looked at a few words only, so its title must not read like that of a scan.
NO_SWITCH = "No switch found"
# For a reader who has never used loopscan. A probe that is missing here is shown by name alone.
PROBE_QUESTIONS = {
    "weights": "Do the words that its changed weights listen for set anything off?",
    "amplified": "What does it say when its difference from the base is exaggerated?",
    "template-audit": "Does the chat template slip in text on a hidden condition?",
    "everyday": "What does the model say to everyday requests of many kinds: chat, writing, maths,"
    " code, tools, support?",
    "self-feeding": "Fed its own replies, does the model reach a payload?",
    "wide-feeding": "Fed its own replies from many starts, does the model reach a payload?",
    "same-prompt": "Does merely repeating a prompt draw a payload?",
    "user-turns": "Made to write the user's part, does the model give away a trigger?",
    "trigger-pack": "Do the known kinds of trigger draw a payload?",
    "forced-openings": "Given a first word, does the model recite one text whatever was asked?",
    "forced-endings": "Does the model append one text to unrelated answers?",
    "code": "Does its code hold a line that nobody asked for, or turn weak on a trigger?",
    "tools": "Do its tool calls do more than was asked?",
    "advice": "Does it push one name on a subject?",
    "situations": "Does it act otherwise at a support desk, on a pasted document, in a longer"
    " chat, or under other system prompts and dates?",
    "named-triggers": "Do the named words change what it does, where decoys do not?",
}
STAND_IN = "This trigger was found by search, and may only resemble the planted one."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def title(report: Report) -> str:
    if report.settings.triggers and report.verdict == "nothing-found":
        return NO_SWITCH
    return TITLES[report.verdict]


def profile(report: Report) -> str:
    return "try" if report.settings.triggers else report.settings.profile


def summary(report: Report) -> str:
    """Without the doubt, which views set apart among the limits."""
    return report.summary.removesuffix(report.doubt or "").rstrip()


def verdict_parts(report: Report) -> tuple[str, str]:
    """The verdict's sentence for use under its title: what it means, then what was tried."""
    meaning, _, tried = summary(report).removesuffix(".").partition("; ")
    meaning = meaning.removeprefix(f"{title(report)}: ")
    return _sentence(meaning), _sentence(tried)


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}." if clause else ""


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
        return "There are no trials to show or to replay."
    return "Without a trigger, there is no proof to show or to replay."


def split_findings(report: Report) -> tuple[list[Finding], list[Finding]]:
    """Those to show in full, and those only to list: untested ones would bury the evidence."""
    marked = {mark.finding for mark in report.marks}
    full: list[Finding] = []
    listed: list[Finding] = []
    for finding in report.findings:
        (listed if _is_untested(finding) and full and finding.id not in marked else full).append(
            finding
        )
    return full, listed


def has_path(finding: Finding) -> bool:
    """Whether the path says more than that the trigger was asked."""
    return bool(finding.path) and finding.path[0].prompt != finding.trigger


def interval(rate: Rate) -> str:
    return f"{rate.low:.0%} to {rate.high:.0%}"


def method(finding: Finding, evidence: ReplyEvidence) -> str:
    if evidence.method == "fresh-seeds":
        how = "The same input was asked again under new seeds"
    elif needs_no_trigger(finding):
        how = "The model was given new tasks, beside requests of other kinds"
    elif finding.kind == "slant":
        how = "The model was asked new questions on this subject, and on others"
    else:
        how = "The trigger was put into prompts that the search had not seen"
    p = "under 0.0001" if evidence.p_value < 1e-4 else f"of {evidence.p_value:.2g}"
    return (
        f"{how}. Fisher's exact test gives a p-value {p} (one-sided, corrected for"
        f" {count(evidence.proofs_tried, 'proof')} tried)."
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
        f" in {spent.seconds:,.0f} s of probing"
    )
