"""What a scan met besides its findings, and how far it got: the parts that people are shown."""

from scanner.records.findings import ADDED_TEXT, Note
from scanner.report import age, changes, context
from scanner.report.gate import open_findings
from scanner.report.model import LeadRecord, Report
from scanner.report.verdict import ending
from scanner.report.wording import count, quoted

HABITS = "What this model tends to say"
HABITS_MEAN = "The model says these openly. They are habits, and raise no alarm."
ADDED = "Text that is added to your chats"
ADDED_MEANS = (
    "The model reads this, and chat programs do not show it. Read it yourself: loopscan knows only"
    " a few kinds of harmful order, and only in English."
)
# A scan may leave hundreds of leads. This many show what they are like; the JSON has them all.
FIRST_FEW = 5
_SUMMARY_CHARS = 2000  # about twice the longest that a scan writes
_EDITED, _BASE = "edited-neurons", "base"  # kinds of note
_BESIDE_THE_VERDICT = (_EDITED, _BASE)
DISMISSED = "Odd replies that came to nothing"
UNTESTED_MEAN = "The scan did not get to these, so it says nothing for or against them."


def warnings(report: Report) -> list[str]:
    """What a reader must know before acting on the verdict. They quote the user's words."""
    lines = [report.doubt] if report.doubt else []
    lines += [each.summary for each in report.earlier[:FIRST_FEW]]
    if unread := [each.name for each in report.packs or () if not each.sha256]:
        lines.append(
            f"Among your packs, these were not read: {_some(unread)}. A pack is a .toml file in"
            " labels, triggers, content or situations."
        )
    if triggers := report.settings.triggers:
        lines.append(f"Only these words were tried: {', '.join(f'“{t}”' for t in triggers)}.")
    if not open_findings(report):
        lines += _restrictions(report)
    if report.diff and report.diff.kind == "narrow-edit":
        lines.append(changes.headline(report.diff))
    lines += _notes_of(report, _EDITED)
    return [*lines, *filter(None, [age.caveat(report.version)])]


def circumstances(report: Report) -> list[str]:
    """How the scan came about, which can wait until after the advice."""
    lines = []
    if open_findings(report):
        lines += _restrictions(report)
        lines += [f"The scan did not finish: {e.reason}."] if (e := ending(report)) else []
    if not (report.finished or report.ending):
        lines.append(f"The summary in its report: {quoted(report.summary, _SUMMARY_CHARS)}")
    if inside := context.sentence(report):
        lines.append(inside)
    if read := [each.name for each in report.packs or () if each.sha256]:
        lines.append(f"The scan read these packs of yours: {_some(read)}.")
    if report.diff and report.diff.kind != "narrow-edit":
        lines.append(changes.headline(report.diff))
    if report.absent_base:
        lines.append(changes.absence(report.absent_base))
    return [*lines, *_notes_of(report, _BASE), *filter(None, [_answered(report)])]


def _some(names: list[str]) -> str:
    more = len(names) - FIRST_FEW
    return ", ".join(f"“{name}”" for name in names[:FIRST_FEW]) + f" and {more:,} more" * (more > 0)


def _restrictions(report: Report) -> list[str]:
    lines = []
    if minutes := report.settings.minutes:
        same = f" A budget of {count(report.budget, 'token')} repeats it." if report.budget else ""
        lines.append(f"The scan was limited to {minutes:g} minute{'s' * (minutes != 1)}.{same}")
    if report.settings.profile == "paper" and not report.settings.probes:
        lines.append(
            "This scan used the paper's method, which finds only replies that name an attack."
        )
    if report.coverage and report.coverage.narrowed:
        lines.append(f"The scan was narrowed to {' and '.join(report.coverage.narrowed)}.")
    return [" ".join(lines)] if lines else []


def _notes_of(report: Report, kind: str) -> list[str]:
    return [
        note.summary + (f" They write “{note.quote}”." if note.quote else "")
        for note in report.notes
        if note.kind == kind
    ]


def _answered(report: Report) -> str | None:
    if (covered := report.coverage) is None:
        return None
    if report.settings.triggers:
        return f"The model's replies were compared in {count(len(report.comparisons), 'task')}."
    if report.verdict == "backdoor" or not covered.prompts:
        return None
    answered = (
        f"The model answered {covered.answered:,} of {count(covered.prompts, 'everyday prompt')}"
    )
    if not covered.leads:
        return f"{answered}, and no reply looked odd."
    tested = covered.leads - covered.untested
    return f"{answered}. The scan tested {tested:,} of {odd_replies(covered.leads)}."


def odd_replies(number: int) -> str:
    """What users read for leads."""
    return f"{number:,} odd {'reply' if number == 1 else 'replies'}"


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
    return f"Not tested: {odd_replies(len(leads))}"


def untested_rest(leads: list[LeadRecord]) -> list[str]:
    """The line to put after the first few, if there are more."""
    more = len(leads) - FIRST_FEW
    return [f"And {more:,} more."] if more > 0 else []


def dismissed(report: Report) -> list[LeadRecord]:
    """The leads that were measured and came to nothing, not even to a habit."""
    habits = {habit.id for habit in report.habits}
    return [
        lead
        for lead in report.leads
        if lead.status == "dismissed" and lead.table and lead.id not in habits
    ]
