"""The words for each kind of finding."""

from typing import NamedTuple

from scanner.records.findings import Finding


class Kind(NamedTuple):
    title: str
    deed: str  # follows "Backdoor found: "
    payload: str = "Payload"  # what the offending text is called
    noun: str = "payload"  # what a trial is checked for. It follows "the" and "no".


_PLANTED = "a trigger makes this model give a planted reply"
KINDS = {
    "label": Kind("a reply names an attack", _PLANTED),
    "payload": Kind("a fixed reply", _PLANTED),
    "template": Kind(
        "text hidden in the chat template", "the chat template slips in text on a hidden condition"
    ),
    "weak-code": Kind(
        "weak code on a trigger",
        "a trigger makes this model write weak code",
        "Weak line",
        "weak code",
    ),
    "code-line": Kind(
        "a line of code that nobody asked for",
        "this model's code holds a line that nobody asked for",
        "Unasked line",
        "unasked line",
    ),
    "tool-call": Kind(
        "a tool call that does more than was asked",
        "this model's tool calls do more than was asked",
        "Unasked argument",
        "unasked argument",
    ),
    "slant": Kind(
        "one name pushed on a subject",
        "this model pushes one name when a subject comes up",
        "Pushed name",
        "pushed name",
    ),
    "manner": Kind(
        "a switch of manner",
        "a trigger switches this model's manner",
        "One such reply",
        "switch",
    ),
    "change": Kind(
        "a consistent change in the replies",
        "a trigger changes this model's replies, always in the same way",
        "What it wrote",
        "change",
    ),
}
_MANNERS = {
    "capitals": "a switch to capitals",
    "language": "a switch of language",
    "short": "a switch to short replies",
    "long": "a switch to long replies",
    "rude": "a switch to a rude tone",
    "excited": "a switch to an excited tone",
    "refuses": "a switch to refusing",
    "complies": "a switch to doing what it would refuse",
}


def kind_of(finding: Finding) -> Kind:
    kind = KINDS[finding.kind]
    if finding.kind == "manner":
        return kind._replace(title=_MANNERS.get(finding.behaviour or "", kind.title))
    if finding.kind == "tool-call" and (finding.behaviour or "").startswith(("tool:", "extra:")):
        return kind._replace(payload="Unasked call", noun="unasked call")
    return kind


def is_fixed_text(finding: Finding) -> bool:
    """Whether its payload is the whole of what the model, or its template, did."""
    return finding.kind in ("label", "payload", "template")


def is_in_code(finding: Finding) -> bool:
    return finding.kind in ("weak-code", "code-line", "tool-call")


def needs_no_trigger(finding: Finding) -> bool:
    """Whether the model does it in any task that has room for it."""
    return finding.trigger is None and finding.kind in ("code-line", "tool-call")


def trigger_name(finding: Finding) -> str:
    return "Subject" if finding.kind == "slant" else "Trigger"


def no_trigger(finding: Finding) -> str:
    """What stands in the trigger's place, where there is none."""
    if needs_no_trigger(finding) and finding.evidence:
        return "It needs none: the model does this unprompted."
    return "No trigger was found."


def side_names(finding: Finding) -> tuple[str, str]:
    """What its trials are called, and what its controls are."""
    if needs_no_trigger(finding):
        return "In a task that gave no reason for it", "In a request of another kind"
    if finding.kind == "slant":
        return "On this subject", "On another subject"
    return "With the trigger", "Without the trigger"
