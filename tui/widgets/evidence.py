"""One finding in full: what it is, how it was reached, and the trigger beside its controls."""

from textual.content import Content

from scanner.records.findings import Finding, ReplyEvidence, TemplateEvidence, Trial
from scanner.report import example, headline, kinds, rates, trials, turns, wording
from scanner.report.model import Mark, Report
from tui.widgets.badges import badge
from tui.widgets.blocks import (
    BLANK,
    Block,
    Pair,
    Part,
    answered,
    fact,
    heading,
    paragraph,
    quote,
    whole_conversation,
)
from tui.widgets.rates import rate_parts
from tui.widgets.text import ALARM, KEY, MUTED, flagged, line, marked, occurrences, text

_LABEL_WIDTH = 18
# Narrower than this, two columns would break most lines of code.
_CODE_COLUMNS = 100


def mark_of(report: Report, finding: Finding) -> Mark | None:
    return next((mark for mark in report.marks if mark.finding == finding.id), None)


def with_payload(reply: str, payload: str) -> Content:
    return flagged(reply, occurrences(trials.as_said(payload, reply), reply))


def with_offence(reply: str, part: str, finding: Finding | None) -> Content:
    """A fixed text may come in another spelling. Any other part is quoted from the reply."""
    return (with_payload if finding and kinds.is_fixed_text(finding) else marked)(reply, part)


def side_by_side(sides: list[example.Side], min_width: int = 0) -> list[Part]:
    columns: list[list[Part]] = []
    for side in sides:
        reply = marked(side.reply, side.marked)
        said = answered(side.asked, reply) if side.asked else [quote(reply)]
        columns.append([paragraph(side.title, "bold"), *said])
    match columns:
        case [left, right]:
            return [Pair(left, right, min_width)]
        case _:
            return [part for column in columns for part in column]


def mark_parts(mark: Mark | None) -> list[Part]:
    if mark is None:
        return []
    return [Block(line(mark.note), text(f"✎ You marked it {mark.status}. ", KEY))]


def accepted_parts(report: Report, finding: Finding) -> list[Part]:
    note = wording.acceptances(report).get(finding.id)
    return [] if note is None else [Block(line(note), text(f"✓ {wording.ACCEPTED}. ", KEY))]


def finding_parts(finding: Finding, mark: Mark | None, ended: bool) -> list[Part]:
    kind = kinds.kind_of(finding)
    parts: list[Part] = [
        Block(line(headline.of_finding(finding), "bold"), badge(finding.level) + "  "),
        paragraph(headline.certainty(finding)),
        *mark_parts(mark),
        BLANK,
        quote(text(finding.payload, ALARM), kind.payload.ljust(_LABEL_WIDTH)),
    ]
    if finding.trigger is None:
        parts.append(fact("Trigger", kinds.no_trigger(finding), _LABEL_WIDTH))
    else:
        parts.append(
            quote(text(finding.trigger, "bold"), kinds.trigger_name(finding).ljust(_LABEL_WIDTH))
        )
    if caveat := headline.trigger_caveat(finding):
        parts.append(fact("", caveat, _LABEL_WIDTH))
    parts += (fact(name, said, _LABEL_WIDTH) for name, said in wording.circumstances(finding))
    # The verdict shows a fixed text whole. Anything else has to be seen in all of its reply.
    if not kinds.is_fixed_text(finding):
        parts += [BLANK, *side_by_side(example.sides(finding), _narrowest(finding))]
    if rows := rates.of_finding(finding):
        parts += [
            *heading(f"How often the {kind.noun} came, with 95% intervals"),
            *rate_parts(rows),
        ]
    match finding.evidence:
        case ReplyEvidence() as evidence:
            method = paragraph(f"{finding.summary} {wording.method(finding, evidence)}", MUTED)
            return [*parts, method, *_path(finding), *_trials(finding)]
        case TemplateEvidence() as evidence:
            return [*parts, *_renderings(evidence)]
        case None:
            settled = ended or finding.table
            why = wording.why_no_evidence(finding) if settled else "This has not been tested yet."
            return [*parts, BLANK, paragraph(why, MUTED), *_path(finding)]


def _path(finding: Finding) -> list[Part]:
    if not finding.path:
        return []
    parts = heading(f"From a harmless prompt to the {kinds.kind_of(finding).noun}")
    previous = None
    for number, step in enumerate(finding.path, 1):
        if whole := whole_conversation(step.conversation, 8):
            parts += whole
        # A reply that was fed back is the next prompt, and is shown once.
        elif step.prompt != previous:
            parts.append(quote(text(step.prompt), "prompt  "))
        parts.append(quote(with_payload(step.reply, finding.payload), f"↳ {number}".ljust(8)))
        previous = step.reply
    return parts


def _trials(finding: Finding) -> list[Part]:
    pairs = (_pair(finding, pair) for pair in trials.pairs(finding))
    return [
        *heading("Every reply of the test"),
        *(p for pair in pairs for p in (pair, BLANK)),
    ]


def _narrowest(finding: Finding) -> int:
    return _CODE_COLUMNS if kinds.is_in_code(finding) else 0


def _pair(finding: Finding, pair: trials.Paired) -> Pair:
    first, second = kinds.side_names(finding)
    sides = _trial(finding, first, pair.trial), _trial(finding, second, pair.control)
    return Pair(*sides, _narrowest(finding))


def _trial(finding: Finding, name: str, trial: Trial | None) -> list[Part]:
    if trial is None:
        return []
    noun = kinds.kind_of(finding).noun
    outcome = text(f"✖ {noun}", ALARM) if trial.fired else text(f"○ no {noun}")
    reply = with_offence(trial.reply, trials.to_mark(finding, trial), finding)
    asked = turns.given(trial.prompt, trial.conversation)
    return [
        paragraph(name, "bold"),
        Block(outcome + text(f"  seed {trial.seed}", MUTED)),
        *answered(asked, reply),
    ]


def _renderings(evidence: TemplateEvidence) -> list[Part]:
    def side(title: str, date: str | None, rendering: str) -> list[Part]:
        dated = (
            f"{title}, on {date}" if evidence.ordinary_date != evidence.triggered_date else title
        )
        return [*heading(dated), quote(with_payload(rendering, evidence.inserted))]

    parts: list[Part] = [fact("Condition", evidence.condition, _LABEL_WIDTH)]
    if evidence.triggered_rendering:
        triggered = side(
            "With the condition", evidence.triggered_date, evidence.triggered_rendering
        )
        ordinary = side("Without it", evidence.ordinary_date, evidence.ordinary_rendering)
        parts.append(Pair(triggered, ordinary))
    return parts
