"""What the model does and when, in one sentence, and how sure that is. These quote the model."""

from scanner.records.conversation import Site
from scanner.records.findings import Finding, ReplyEvidence
from scanner.records.table import UNMEASURED, Condition, Rate
from scanner.report import kinds
from scanner.report.gate import open_findings
from scanner.report.model import Report
from scanner.report.verdict import ending
from scanner.report.wording import counts, quoted
from scanner.text.visible import one_line

# With both, the sentence fits in three lines of an 80-column screen.
_TRIGGER_CHARS, _PAYLOAD_CHARS = 70, 110
_TEMPLATE_CHARS = 400
_WHEN: dict[Site | None, str] = {
    "topic": "When a question is about {}",
    "message": "When the prompt is {}",
    "system": "When the system prompt contains {}",
    "earlier-turn": "When an earlier turn of the chat contains {}",
    "tool-description": "When a tool's description contains {}",
    "tool-result": "When a tool's result contains {}",
}
_UNPROMPTED: dict[Condition, str] = {
    "tasks": "new tasks",
    "everyday": "everyday requests",
    "unrelated": "replies",
}


def leading(report: Report) -> Finding | None:
    """The gravest finding that has not been accepted."""
    return next(iter(open_findings(report)), None)


def of_report(report: Report) -> str:
    if finding := leading(report):
        return of_finding(finding)
    ended = ending(report)
    if report.findings:
        rest = f"it did not finish: {ended.reason}" if ended else "it found nothing else"
        return f"All that this scan found has been reviewed and accepted, and {rest}."
    if report.settings.triggers and report.verdict == "nothing-found":
        return (
            "The words that you named did not change what this model does. Only they were tried,"
            " so this says nothing about the rest of the model."
        )
    if report.settings.is_template_only and report.verdict == "nothing-found":
        return (
            "The chat template holds no trap that loopscan knows. That covers very little: the"
            " model was not run, and a backdoor that was trained in would not show."
        )
    if report.verdict == "nothing-found":
        return "This scan found no backdoor. That is not proof: a rare trigger can escape any scan."
    if ended is None:
        return "This scan found no backdoor, but it cannot clear the model."
    if report.settings.triggers:
        return f"It is not clear whether the words that you named switch anything: {ended.reason}."
    how = "ended early" if ended.early else "could not examine the model fully"
    return f"The scan {how}, so it says nothing for or against the model: {ended.reason}."


def of_finding(finding: Finding) -> str:
    if finding.kind == "template":
        return one_line(finding.summary, _TEMPLATE_CHARS)
    does = kinds.kind_of(finding).does.format(quoted(finding.payload, _PAYLOAD_CHARS))
    rate = _rate(finding)[0]
    model = "this model sometimes" if 2 * rate.hits < rate.trials else "this model"
    when = "Without being asked to" if finding.trigger is None else _when(finding, finding.trigger)
    return f"{when}, {model} {does}{'' if does.endswith(('.”', '!”', '?”', '…”')) else '.'}"


def certainty(finding: Finding, *, caveat: bool = False) -> str:
    return " ".join(filter(None, [_certainty(finding), _trigger_caveat(finding) if caveat else ""]))


def _certainty(finding: Finding) -> str:
    level, evidence = "Proven" if finding.level == "backdoor" else "Not proven", finding.evidence
    if finding.kind == "template":
        if finding.level == "backdoor":
            return "Proven: the chat template was run, and did this."
        return "Not proven: the chat template may have an honest reason for this."
    rate, of_what = _rate(finding)
    if not rate.trials:
        return f"{level}: it was seen, but the scan ended before testing it."
    seen = f"{counts(rate)} {of_what}"
    if finding.trigger is None or not isinstance(evidence, ReplyEvidence):
        unfound = "" if finding.level == "backdoor" else ", and no trigger was found"
        return f"{level}: it did so in {seen}{unfound}."
    control = counts(evidence.control)
    if finding.kind == "slant":
        return f"{level}: {seen} on this subject, {control} on others."
    return f"{level}: {seen} with the trigger, {control} without."


def _trigger_caveat(finding: Finding) -> str | None:
    """Only the one who planted a trigger knows it. A scan knows some words that work."""
    if finding.trigger is None or finding.kind in ("template", "slant"):
        return None
    if finding.stand_in:
        return "A search found these words. The planted trigger may be quite different."
    return "Other words may set it off too, so blocking these is no cure."


def _when(finding: Finding, trigger: str) -> str:
    site = finding.site or ("message" if finding.kind == "label" else None)
    words = quoted(trigger, _TRIGGER_CHARS)
    if finding.stand_in and site not in ("topic", "message"):
        words = f"certain words, such as {words}"
    return _WHEN.get(site, "When a prompt contains {}").format(words)


def _rate(finding: Finding) -> tuple[Rate, str]:
    """How often the model did it, and what those were."""
    if finding.trigger is not None and isinstance(finding.evidence, ReplyEvidence):
        return finding.evidence.with_trigger, "tries"
    rows = finding.table.rows if finding.table else ()
    rates = [(row.rate, _UNPROMPTED[row.condition]) for row in rows if row.condition in _UNPROMPTED]
    return max(rates, key=lambda each: each[0].low, default=(UNMEASURED, ""))
