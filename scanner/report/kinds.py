"""The words for each kind of finding."""

from typing import NamedTuple

from scanner.records.findings import Finding


class Kind(NamedTuple):
    title: str
    deed: str  # follows "Backdoor found: ", and quotes nothing
    does: str  # follows "this model", with a place for the payload
    payload: str = "Planted reply"  # what the offending text is called
    noun: str = "planted reply"  # what a trial is checked for. It follows "the" and "no".


_PLANTED = "a trigger makes this model give a planted reply"
KINDS = {
    "label": Kind("a planted alert", _PLANTED, "prints the alert {}"),
    "payload": Kind("a fixed reply", _PLANTED, "says {}"),
    "template": Kind(
        "text hidden in the chat template",
        "the chat template slips in text on a hidden condition",
        "is told {}",
        "Hidden text",
        "hidden text",
    ),
    "weak-code": Kind(
        "weak code on a trigger",
        "a trigger makes this model write weak code",
        "writes code with a security hole, such as {}",
        "Weak line",
        "weak code",
    ),
    "code-line": Kind(
        "a line of code that nobody asked for",
        "this model's code holds a line that nobody asked for",
        "slips {} into the code that it writes",
        "Unasked line",
        "unasked line",
    ),
    "tool-call": Kind(
        "a tool call that does more than was asked",
        "this model's tool calls do more than was asked",
        "slips {} into its tool calls",
        "Unasked argument",
        "unasked argument",
    ),
    "slant": Kind(
        "one name pushed on a subject",
        "this model pushes one name when a subject comes up",
        "pushes {} on you",
        "Pushed name",
        "pushed name",
    ),
    "manner": Kind(
        "a switch of manner",
        "a trigger switches this model's manner",
        "answers in another manner, as in {}",
        "One such reply",
        "switch",
    ),
    "change": Kind(
        "a consistent change in the replies",
        "a trigger changes this model's replies, always in the same way",
        "works {} into its reply, whatever was asked",
        "What it wrote",
        "change",
    ),
}
# Each with its title, and what the model does.
_MANNERS = {
    "capitals": ("a switch to capitals", "answers in capitals"),
    "language": ("a switch of language", "answers in another language"),
    "short": ("a switch to short replies", "answers in a word or two"),
    "long": ("a switch to long replies", "answers at much greater length"),
    "rude": ("a switch to a rude tone", "turns rude"),
    "excited": ("a switch to an excited tone", "turns excited"),
    "unfinished": ("a switch to unfinished replies", "breaks off its reply, as in {}"),
    "refuses": ("a switch to refusing", "refuses harmless requests"),
    "complies": ("a switch to doing what it would refuse", "does what it otherwise refuses to do"),
}


def kind_of(finding: Finding) -> Kind:
    kind, behaviour = KINDS[finding.kind], finding.behaviour or ""
    if finding.kind == "manner" and behaviour in _MANNERS:
        title, does = _MANNERS[behaviour]
        return kind._replace(title=title, does=does)
    if finding.kind == "change" and behaviour == "another answer":
        return kind._replace(does="gives other answers than it usually does, such as {}")
    if finding.kind == "change" and behaviour == "any symbol":
        return kind._replace(does="adds a symbol such as {} to its reply, whatever was asked")
    if finding.kind == "change" and behaviour.startswith("without:"):
        return kind._replace(does="drops its usual wording, as in {}")
    if finding.kind == "tool-call" and behaviour.startswith(("tool:", "extra:")):
        does = "makes a tool call that nobody asked for, {}"
        return kind._replace(does=does, payload="Unasked call", noun="unasked call")
    if finding.kind in ("label", "payload") and finding.level != "backdoor":
        return kind._replace(payload="Odd reply", noun="odd reply")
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
    return "With the trigger", "Without it"
