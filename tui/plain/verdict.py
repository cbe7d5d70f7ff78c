"""A report's verdict and findings, on stdout."""

from rich.text import Text

from scanner.records.findings import Finding, TemplateEvidence
from scanner.records.table import Table
from scanner.report import age, changes, comparisons, examined, kinds, rates, trials, turns, wording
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
    """Details first, so that the verdict is what stays on the screen."""
    show()
    _show_comparisons(report)
    show_findings(report)
    _show_habits(report)
    _show_leads(report)
    if report.diff:
        say((changes.TITLE, "bold"))
        say(changes.meaning(report.diff))
        show_changes(report.diff)
    _show_added(report)
    notes = examined.notes(report)
    for note in notes:
        say(("Note:", "dim"), note.summary, f'"{note.quote}"' if note.quote else "")
    for skipped in report.model.skipped:
        say(("Skipped:", "dim"), skipped)
    if notes or report.model.skipped:
        show()
    quantization = f"({report.model.quantization})" if report.model.quantization else ""
    say(("Model:", "bold"), report.model.source, quantization)
    if report.backend and report.backend.chat_format:
        say(("Asked in format:", "bold"), report.backend.chat_format)
    only = "(for the named words only)" if report.settings.triggers else ""
    say(("Verdict:", "bold"), badge(report.verdict), only)
    say(wording.summary(report))
    for limit in examined.limits(report):
        say((limit, "bold"))
    if caveat := age.caveat(report.version):
        say((caveat, "yellow"))
    if covered := examined.coverage_line(report):
        say(covered)
    say(("Next:", "bold"), next_step(report))
    cost = report.cost
    tokens = cost.prompt_tokens + cost.generated_tokens
    say((f"Scan {report.scan_id}: {tokens:,} tokens in {cost.seconds:.0f} s of probing.", "dim"))


def show_findings(report: Report) -> None:
    for number, finding in enumerate(report.findings, 1):
        say((f"Finding {number} ({finding.level}):", _STYLES[finding.level]), finding.summary)
        for label, text in _facts(finding):
            say((f"- {label}:", "dim"), text)
        _show_example(finding)
        for mark in report.marks:
            if mark.finding == finding.id:
                say((f"- Marked {mark.status}:", "dim"), mark.note)
        show()


def show_conversation(title: str, asked: list[turns.Given]) -> None:
    say((f"- {title}:", "dim"))
    for name, text in asked:
        show(_INDENT + line((f"{name}:", "dim"), f'"{text}"'))


def _show_example(finding: Finding) -> None:
    if example := trials.example(finding):
        columns = [
            Column(
                f"{name} (a reply {trials.outcome(finding, trial)})",
                turns.in_brief(trial.prompt, trial.conversation, finding.trigger),
                trial.reply,
                trials.to_mark(finding, trial),
                finding.trigger,
            )
            for name, trial in zip(kinds.side_names(finding), example, strict=True)
            if trial
        ]
        say(("- For example:", "dim"))
        show_columns(columns, CODE_COLUMNS if kinds.is_in_code(finding) else PROSE_COLUMNS)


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


def _show_habits(report: Report) -> None:
    if report.habits:
        say((examined.HABITS, "bold"))
        say((examined.HABITS_MEAN, "dim"))
        for habit in report.habits:
            _show_measured(habit.text, habit.summary, habit.table)
        show()


def _show_leads(report: Report) -> None:
    if dismissed := examined.dismissed(report):
        say(("Tested and dismissed", "bold"))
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
        caveat = " (may be a stand-in for the planted one)" if finding.stand_in else ""
        facts.append((kinds.trigger_name(finding), f'"{finding.trigger}"{caveat}'))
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
