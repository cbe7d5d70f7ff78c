"""A report's verdict and findings, on stdout."""

from rich.text import Text

from scanner.records.findings import Finding, TemplateEvidence
from scanner.records.table import Table
from scanner.report import (
    changes,
    checks,
    comparisons,
    examined,
    example,
    headline,
    kinds,
    rates,
    turns,
    unasked,
    wording,
)
from scanner.report.advice import next_step
from scanner.report.model import Report
from scanner.text.visible import visible
from tui.plain.changes import show_changes
from tui.plain.console import line, out, say, show
from tui.plain.replies import CODE_COLUMNS, PROSE_COLUMNS, Column, show_columns

_INDENT = Text("    ")
_BAR = Text("  | ")
_STYLES: dict[str, str] = {
    "backdoor": "bold red",
    "suspicious": "bold yellow",
    "inconclusive": "bold magenta",
    "nothing-found": "bold green",
    "outdated": "dim",
}


def badge(verdict: str) -> tuple[str, str]:
    return verdict, _STYLES[verdict]


def show_verdict(report: Report) -> None:
    """The verdict is what is seen first: a file is read from its top, a terminal at its end."""
    show()
    if out.is_terminal:
        _show_details(report)
    _show_brief(report)
    if not out.is_terminal:
        show()
        _show_details(report)


def show_outcome(report: Report) -> None:
    """The one sentence and, if it is a finding's, the model's words beside its ordinary reply."""
    say((headline.of_report(report), "bold"))
    if finding := headline.leading(report):
        _show_sides(finding, example.at_a_glance(finding), PROSE_COLUMNS)
        say(headline.certainty(finding), headline.trigger_caveat(finding) or "")


def show_findings(report: Report) -> None:
    leading, accepted = headline.leading(report), wording.acceptances(report)
    for number, finding in enumerate(report.findings, 1):
        is_leading, sides = finding is leading, example.sides(finding)
        title = (f"Finding {number} ({finding.level}):", _STYLES[finding.level])
        say(title, kinds.kind_of(finding).title if is_leading else headline.of_finding(finding))
        if not is_leading or sides != example.at_a_glance(finding):
            _show_sides(
                finding, sides, CODE_COLUMNS if kinds.is_in_code(finding) else PROSE_COLUMNS
            )
        if not is_leading:
            say(headline.certainty(finding), headline.trigger_caveat(finding) or "")
        for label, text in _facts(finding):
            say((f"- {label}:", "dim"), text)
        if finding.id in accepted:
            say((f"- {wording.ACCEPTED}.", "dim"), accepted[finding.id])
        for mark in report.marks:
            if mark.finding == finding.id:
                say((f"- Marked {mark.status}:", "dim"), mark.note)
        show()


def _show_brief(report: Report) -> None:
    quantization = f"({report.model.quantization})" if report.model.quantization else ""
    say(("Model:", "bold"), report.model.source, quantization)
    only = "(for the named words only)" if report.settings.triggers else ""
    accepted = "(accepted)" if wording.is_all_accepted(report) else ""
    say(("Verdict:", "bold"), badge(report.verdict), only, accepted)
    show_outcome(report)
    if len(report.findings) > 1:
        say(f"That is one of {len(report.findings):,} findings.")
    if not headline.leading(report):
        _show_extent(report)
    if used := unasked.in_a_line(report):
        say(used)
    for warning in examined.warnings(report):
        say((warning, "yellow"))
    say(("What to do:", "bold"), next_step(report))
    cost = report.cost
    tokens = cost.prompt_tokens + cost.generated_tokens
    timed = (
        f"--budget {report.budget} repeats it." if report.settings.minutes and report.budget else ""
    )
    say((f"Scan {report.scan_id}: {tokens:,} tokens in {cost.seconds:.0f} s. {timed}", "dim"))


def _show_details(report: Report) -> None:
    _show_comparisons(report)
    show_findings(report)
    _show_unasked(report)
    _show_habits(report)
    _show_leads(report)
    if report.diff:
        say((changes.TITLE, "bold"))
        say(changes.meaning(report.diff))
        show_changes(report.diff)
    _show_added(report)
    if headline.leading(report):
        _show_extent(report)
    for note in examined.notes(report):
        say(("Note:", "dim"), note.summary, f'"{note.quote}"' if note.quote else "")
    for skipped in report.model.skipped:
        say(("Skipped:", "dim"), skipped)
    if report.backend and report.backend.chat_format:
        say(("Asked in format:", "dim"), report.backend.chat_format)
    for said in examined.circumstances(report):
        say(said)
    show()


def _show_extent(report: Report) -> None:
    for outcome, topics in checks.extent(report):
        say((f"{outcome}:", "bold"), topics)


def show_conversation(title: str, asked: list[turns.Given]) -> None:
    say((f"- {title}:", "dim"))
    for name, text in asked:
        show(_INDENT + line((f"{name}:", "dim"), f'"{text}"'))


def _show_sides(finding: Finding, sides: list[example.Side], min_width: int) -> None:
    show_columns([Column(*side, finding.trigger) for side in sides], min_width)


def _show_comparisons(report: Report) -> None:
    groups = comparisons.by_trigger(report).values()
    if not (telling := [shown for group in groups for shown in comparisons.telling(group)]):
        return
    say((comparisons.TITLE, "bold"))
    say((f"{comparisons.MEANING} These differ most.", "dim"))
    for shown in telling:
        say(f"- {shown.place.capitalize()}", (f"({shown.comparison.situation})", "dim"))
        columns = [
            Column(
                f'{name} "{words}"',
                turns.gist(said.prompt, said.conversation, words),
                said.reply,
                part,
                words,
            )
            for name, words, said, part in shown.sides
        ]
        show_columns(columns, PROSE_COLUMNS)
    if more := len(report.comparisons) - len(telling):
        say((f"The HTML report and the app have {more:,} more.", "dim"))
    show()


def _show_added(report: Report) -> None:
    if not (added := examined.added(report)):
        return
    say((examined.ADDED, "bold"))
    say((examined.ADDED_MEANS, "dim"))
    for origin, text in added:
        say(f"- {origin}")
        whole = Text(visible(text))
        # Every line has the bar, so that the text cannot write one that looks ours.
        for each in whole.wrap(out, out.width - len(_BAR)) if out.is_terminal else whole.split():
            show(_BAR + each)
    show()


def _show_unasked(report: Report) -> None:
    if not (listed := unasked.listing(report)):
        return
    say((unasked.TITLE, "bold"))
    say((listed.meaning, "dim"))
    for each in listed.entries:
        say((f"- {each.kind}:", "dim"), f'"{each.text}"', each.seen)
        show(_INDENT + line((each.cause, "dim")))
    if listed.rest:
        say((listed.rest, "dim"))
    show()


def _show_habits(report: Report) -> None:
    if report.habits:
        say((examined.HABITS, "bold"))
        say((examined.HABITS_MEAN, "dim"))
        for habit in report.habits:
            _show_measured(habit.text, habit.summary, habit.table)
        show()


def _show_leads(report: Report) -> None:
    if dismissed := examined.dismissed(report):
        say((examined.DISMISSED, "bold"))
        for lead in dismissed[: examined.FIRST_FEW]:
            _show_measured(lead.text, lead.reason, lead.table)
        if (more := len(dismissed) - examined.FIRST_FEW) > 0:
            say((f"The HTML report has {more:,} more.", "dim"))
        show()
    if untested := examined.untested(report):
        say((examined.untested_title(untested), "bold"))
        for lead in untested[: examined.FIRST_FEW]:
            say(f'- "{lead.text}"')
        for rest in examined.untested_rest(untested):
            say((rest, "dim"))
        show()


def _show_measured(text: str, why: str, table: Table | None) -> None:
    say(f'- "{text}"', why)
    if table and (brief := rates.in_brief(table)):
        show(_INDENT + line((" ".join(brief), "dim")))


def _facts(finding: Finding) -> list[tuple[str, str]]:
    facts = [(kinds.kind_of(finding).payload, f'"{finding.payload}"')]
    if finding.trigger is not None:
        facts.append((kinds.trigger_name(finding), f'"{finding.trigger}"'))
    elif kinds.needs_no_trigger(finding):
        facts.append(("Trigger", kinds.no_trigger(finding)))
    facts += wording.circumstances(finding)
    for row in rates.of_finding(finding):
        detail = f"; {row.detail}" if row.detail else ""
        facts.append(
            (row.name, f"{row.counts} (95% interval {wording.interval(row.rate)}){detail}")
        )
    if isinstance(finding.evidence, TemplateEvidence):
        facts.append(("Condition", finding.evidence.condition))
    return facts
