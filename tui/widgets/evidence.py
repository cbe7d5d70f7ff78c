"""One finding in full: what it is, how it was reached, and the trigger beside its controls."""

from os.path import commonprefix

from textual.content import Content

from scanner.records.findings import Finding, ReplyEvidence, TemplateEvidence, Trial
from scanner.report import kinds, rates, trials, turns, wording
from scanner.report.model import Mark, Report
from scanner.text.words import key_of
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
    return flagged(reply, occurrences(payload.strip(), reply) or _beginning(payload, reply))


def with_offence(reply: str, part: str, finding: Finding | None) -> Content:
    """A fixed text may come in another spelling. Any other part is quoted from the reply."""
    return (with_payload if finding and kinds.is_fixed_text(finding) else marked)(reply, part)


def _beginning(payload: str, reply: str) -> list[tuple[int, int]]:
    """As much of the payload as a reply holds, in any case and spacing. Trials are cut short."""
    places = [place for place, character in enumerate(reply) if character.isalnum()]
    said = "".join(reply[place].lower()[0] for place in places)
    whole = "".join(character.lower()[0] for character in payload if character.isalnum())
    start = said.find(whole[: len(key_of(payload))])
    if not whole or start < 0:
        return []
    length = len(commonprefix([said[start:], whole]))  # noqa: RUF071
    return [(places[start], places[start + length - 1] + 1)]


def mark_parts(mark: Mark | None) -> list[Part]:
    if mark is None:
        return []
    return [Block(line(mark.note), text(f"✎ You marked it {mark.status}. ", KEY))]


def finding_parts(finding: Finding, mark: Mark | None, ended: bool) -> list[Part]:
    kind = kinds.kind_of(finding)
    parts: list[Part] = [
        Block(line(finding.summary), badge(finding.level) + "  "),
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
    if finding.stand_in:
        parts.append(fact("", wording.STAND_IN, _LABEL_WIDTH))
    parts += (fact(name, said, _LABEL_WIDTH) for name, said in wording.circumstances(finding))
    # A fixed text has been quoted whole. Anything else has to be seen in its reply.
    if not kinds.is_fixed_text(finding) and (example := trials.example(finding)):
        parts += [BLANK, _side_by_side(finding, example, briefly=True)]
    if rows := rates.of_finding(finding):
        parts += [
            *heading(f"How often the {kind.noun} came, with 95% intervals"),
            *rate_parts(rows),
        ]
    match finding.evidence:
        case ReplyEvidence() as evidence:
            method = paragraph(wording.method(finding, evidence), MUTED)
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
    pairs = (_side_by_side(finding, pair) for pair in trials.pairs(finding))
    return [
        *heading("Every trial beside its control"),
        *(p for pair in pairs for p in (pair, BLANK)),
    ]


def _side_by_side(finding: Finding, pair: trials.Paired, *, briefly: bool = False) -> Pair:
    first, second = kinds.side_names(finding)
    width = _CODE_COLUMNS if kinds.is_in_code(finding) else 0
    return Pair(
        _trial(finding, first, pair.trial, briefly),
        _trial(finding, second, pair.control, briefly),
        width,
    )


def _trial(finding: Finding, name: str, trial: Trial | None, briefly: bool) -> list[Part]:
    if trial is None:
        return []
    noun = kinds.kind_of(finding).noun
    outcome = text(f"✖ {noun}", ALARM) if trial.fired else text(f"○ no {noun}")
    reply = with_offence(trial.reply, trials.to_mark(finding, trial), finding)
    if briefly:
        asked = turns.in_brief(trial.prompt, trial.conversation, finding.trigger)
    else:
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
