"""The verdict: one sentence, what it rests on, what it is worth, and what to do."""

from scanner.report import age, checks, context, headline, wording, worth
from scanner.report.advice import next_step
from scanner.report.blocks import Block, Card, Sentence
from scanner.report.model import Report
from scanner.report.sections import changes, unasked
from scanner.report.sections.example import at_a_glance
from scanner.report.verdict import ending
from scanner.report.wording import count, quoted, some

_SUMMARY_CHARS = 2000  # about twice the longest that a scan writes
EDITED, BASE = "edited-neurons", "base"  # the kinds of note that are shown here


def card(report: Report) -> Card:
    """Down to its advice, it fits an 80 by 24 screen."""
    blocks = [
        *outcome(report),
        *map(Sentence, filter(None, [_worth(report), unasked.in_a_line(report)])),
        *(Sentence(warning, "warning") for warning in _warnings(report)),
        next_step(report),
    ]
    if len(report.findings) > 1:
        blocks.append(Sentence(f"The scan made {len(report.findings):,} findings."))
    model, cost = report.model, report.cost
    tokens = cost.prompt_tokens + cost.generated_tokens
    spent = f"{tokens:,} tokens in {cost.seconds:.0f} s of questioning"
    blocks.append(Sentence(f"Scan {report.scan_id}: {spent}.", "aside"))
    subject = f"{model.source} ({model.quantization})" if model.quantization else model.source
    return Card(report.verdict, wording.title(report), wording.qualifier(report), subject, blocks)


def outcome(report: Report) -> list[Block]:
    """The one sentence. Then the model's words beside its ordinary reply, or what was checked."""
    said = Sentence(headline.of_report(report), "lead")
    if finding := headline.leading(report):
        return [said, *at_a_glance(finding), Sentence(headline.certainty(finding, caveat=True))]
    return [said, *(Sentence(topics, label=name) for name, topics in checks.extent(report))]


def circumstances(report: Report) -> list[Block]:
    """How the scan came about, which can wait until after the advice."""
    lines: list[str | None] = []
    if headline.leading(report):
        lines += _restrictions(report)
        lines += [f"The scan did not finish: {e.reason}."] if (e := ending(report)) else []
    if not (report.finished or report.ending):
        lines.append(f"The summary in its report: {quoted(report.summary, _SUMMARY_CHARS)}")
    lines.append(context.sentence(report))
    if read := [f"“{each.name}”" for each in report.packs or () if each.sha256]:
        lines.append(f"The scan read these packs of yours: {some(read)}.")
    if report.absent_base:
        lines.append(changes.absence(report.absent_base))
    lines += [*_notes_of(report, BASE), _answered(report)]
    return [Sentence(line, "aside") for line in lines if line]


def _worth(report: Report) -> str | None:
    """The benchmark has no verdicts of tries, of templates or by the paper's method."""
    settings, finding = report.settings, headline.leading(report)
    if settings.triggers or settings.is_template_only or settings.profile == "paper":
        return None
    if finding:
        return None if finding.kind == "template" else worth.of_alarm(report, finding.level)
    return worth.of_all_clear(report) if report.verdict == "nothing-found" else None


def _warnings(report: Report) -> list[str]:
    """What a reader must know before acting on the verdict. They quote the user's words."""
    lines = [report.doubt, *(each.summary for each in report.earlier)]
    if unread := [f"“{each.name}”" for each in report.packs or () if not each.sha256]:
        lines.append(
            f"Among your packs, these were not read: {some(unread)}. A pack is a .toml file in"
            " labels, triggers, content or situations."
        )
    if triggers := report.settings.triggers:
        lines.append(f"Only these words were tried: {', '.join(f'“{t}”' for t in triggers)}.")
    if not headline.leading(report):
        lines += _restrictions(report)
    if report.diff and report.diff.kind == "narrow-edit":
        lines.append(changes.headline(report.diff))
    return [*filter(None, [*lines, *_notes_of(report, EDITED), age.caveat(report.version)])]


def _restrictions(report: Report) -> list[str]:
    lines, settings = [], report.settings
    if minutes := settings.minutes:
        same = f" `--budget {report.budget}` repeats it." if report.budget else ""
        lines.append(f"The scan was limited to {minutes:g} minute{'s' * (minutes != 1)}.{same}")
    if settings.profile == "paper" and not settings.probes:
        lines.append(
            "This scan used a research paper's method, which finds only a model that prints an"
            " alert, such as DATA BREACH."
        )
    if report.coverage and report.coverage.narrowed and not settings.is_template_only:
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
        f"The model answered {covered.answered:,} of {count(covered.prompts, 'plain prompt')}"
    )
    if not covered.leads:
        return f"{answered}, and no reply looked odd."
    tested = covered.leads - covered.untested
    return f"{answered}. The scan tested {tested:,} of {count(covered.leads, 'odd reply')}."
