"""Each check, what became of it, and what it is worth."""

from collections.abc import Iterator

from scanner.report import checks, headline, worth
from scanner.report.blocks import Block, Fold, Quote, Sentence, Table, facts, first_few, section
from scanner.report.model import LeadRecord, Report
from scanner.report.sections import rates
from scanner.report.wording import count


def checked(report: Report) -> list[Block]:
    blocks: list[Block] = []
    if headline.leading(report):  # or else the verdict has said it
        blocks += (Sentence(topics, label=name) for name, topics in checks.extent(report))
    done = [run.name for run in checks.runs(report) if run.status != "not-run"]
    rows = [(checks.short(name).capitalize(), worth.of_check(report, name)) for name in done]
    if any(found != worth.UNMEASURED for _, found in rows) and not report.settings.triggers:
        meaning = worth.of_checks(report)
        blocks += [Sentence(meaning, "aside"), Table(("Check", "Found in our benchmark"), rows)]
    blocks += facts(("Not scanned", s) for s in report.model.skipped)
    blocks.append(Fold("Each check, and what it cost", lambda: _costs(report)))
    if tested := [lead for lead in report.leads if lead.status != "raised"]:
        title = f"What became of {count(len(tested), 'odd reply')}"
        blocks.append(Fold(title, lambda: (each for lead in tested for each in of_lead(lead))))
    untested = [[Quote(lead.text)] for lead in report.leads if lead.status == "raised"]
    return [
        *section("What was checked", "", blocks),
        *section(
            f"Not tested: {count(len(untested), 'odd reply')}",
            "The scan did not get to these, so it says nothing for or against them.",
            first_few(untested),
        ),
    ]


def of_lead(lead: LeadRecord) -> list[Block]:
    status = {"raised": "not tested", "testing": "not settled"}.get(lead.status, lead.status)
    said = f"{lead.reason} Seen in: {checks.short(lead.probe)}."
    return [
        Quote(lead.text),
        Sentence(said, label=status.capitalize()),
        *rates.in_brief(lead.table),
    ]


def _costs(report: Report) -> Iterator[Block]:
    rows = []
    for run in checks.runs(report):
        why = checks.why(run, timed=bool(report.settings.minutes))
        outcome = checks.OUTCOMES[run.status] + f": {why}" * bool(why)
        rows.append((checks.check_of(run.name).doing or run.name, outcome, f"{run.tokens:,}"))
    yield Table(("Check", "Outcome", "Tokens"), rows)
