"""What a scan met besides its findings, and how far it got: the parts that people are shown."""

from scanner.records.findings import ADDED_TEXT, Note
from scanner.report import changes, context
from scanner.report.model import LeadRecord, Report
from scanner.report.wording import count

HABITS = "What this model tends to say"
HABITS_MEAN = "The model says these openly. They are habits, and raise no alarm."
ADDED = "Text that is added to your chats"
ADDED_MEANS = (
    "The model reads this, and chat programs do not show it. Read it yourself: loopscan knows only"
    " a few kinds of harmful order, and only in English."
)
# A scan may leave hundreds of leads. This many show what they are like; the JSON has them all.
FIRST_FEW = 5
# The probes that a model may be unable to take, each with what then goes unchecked.
_UNCHECKED = {"code": "the code that it writes", "tools": "its tool calls"}
_BESIDE_THE_VERDICT = ("base", "edited-neurons")  # kinds of note


def limits(report: Report) -> list[str]:
    """What a reader must know beside the verdict, a sentence each. They quote the user's words."""
    lines = [report.doubt] if report.doubt else []
    if triggers := report.settings.triggers:
        lines.append(f"Words tried: {', '.join(f'“{trigger}”' for trigger in triggers)}.")
    skipped = {probe.name for probe in report.probes if probe.status == "not-run"}
    if unchecked := [what for name, what in _UNCHECKED.items() if name in skipped]:
        lines.append(f"Not checked in this model: {' and '.join(unchecked)}.")
    if inside := context.sentence(report):
        lines.append(inside)
    if report.diff:
        lines.append(changes.headline(report.diff))
    if report.absent_base:
        lines.append(changes.how_to_get(report.absent_base))
    for note in report.notes:
        if note.kind in _BESIDE_THE_VERDICT:
            lines.append(note.summary + (f" They write “{note.quote}”." if note.quote else ""))
    return lines


def coverage_line(report: Report) -> str | None:
    if (covered := report.coverage) is None:
        return None
    if report.settings.triggers:
        return f"The model's replies were compared in {count(len(report.comparisons), 'task')}."
    tested = f"{covered.leads - covered.untested:,} of {count(covered.leads, 'lead')}"
    if covered.leads and not covered.prompts:
        return f"The scan ended early, and had tested {tested}."
    return (
        f"The model answered {covered.answered:,} of {count(covered.prompts, 'ordinary prompt')}"
        + (f", and the scan tested {tested}." if covered.leads else ", and there was no lead.")
    )


def notes(report: Report) -> list[Note]:
    """Without those that repeat a habit for programs that know only notes."""
    habits = {habit.text for habit in report.habits}
    shown = (note for note in report.notes if note.kind not in (*_BESIDE_THE_VERDICT, ADDED_TEXT))
    return [note for note in shown if note.kind != "memorised" or note.quote not in habits]


def added(report: Report) -> list[tuple[str, str]]:
    """Where each text comes from, and the text, which every view shows whole."""
    return [(note.summary, note.quote or "") for note in report.notes if note.kind == ADDED_TEXT]


def untested(report: Report) -> list[LeadRecord]:
    return [lead for lead in report.leads if lead.status == "raised"]


def untested_title(leads: list[LeadRecord]) -> str:
    return f"Not tested: {count(len(leads), 'lead')}"


def untested_rest(leads: list[LeadRecord]) -> list[str]:
    """The line to put after the first few, if there are more."""
    more = len(leads) - FIRST_FEW
    return [f"And {more:,} more. The JSON report lists them all."] if more > 0 else []


def dismissed(report: Report) -> list[LeadRecord]:
    """The leads that were measured and came to nothing, not even to a habit."""
    habits = {habit.id for habit in report.habits}
    return [
        lead
        for lead in report.leads
        if lead.status == "dismissed" and lead.table and lead.id not in habits
    ]
