"""One finding in full: what it is, how it was reached, and the trigger beside its controls."""

from itertools import zip_longest
from os.path import commonprefix

from textual.content import Content

from scanner.records.findings import Finding, ReplyEvidence, TemplateEvidence, Trial
from scanner.report import rates, wording
from scanner.report.model import Mark, Report
from scanner.text.words import key_of
from tui.widgets.badges import badge
from tui.widgets.blocks import (
    BLANK,
    Block,
    Pair,
    Part,
    exchange,
    fact,
    heading,
    paragraph,
    quote,
    whole_conversation,
)
from tui.widgets.rates import rate_parts
from tui.widgets.text import ALARM, HEADING, KEY, MUTED, flagged, line, occurrences, text

_LABEL_WIDTH = 18


def mark_of(report: Report, finding: Finding) -> Mark | None:
    return next((mark for mark in report.marks if mark.finding == finding.id), None)


def with_payload(reply: str, payload: str) -> Content:
    return flagged(reply, occurrences(payload.strip(), reply) or _beginning(payload, reply))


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
    parts: list[Part] = [
        Block(line(finding.summary), badge(finding.level) + "  "),
        *mark_parts(mark),
        BLANK,
        quote(text(finding.payload, ALARM), "Payload ".ljust(_LABEL_WIDTH)),
    ]
    if finding.trigger is None:
        parts.append(fact("Trigger", "None was found.", _LABEL_WIDTH))
    else:
        parts.append(quote(text(finding.trigger, "bold"), "Trigger ".ljust(_LABEL_WIDTH)))
    if finding.stand_in:
        parts.append(fact("", wording.STAND_IN, _LABEL_WIDTH))
    parts += (fact(name, said, _LABEL_WIDTH) for name, said in wording.circumstances(finding))
    if rows := rates.of_finding(finding):
        parts += [*heading("How often the payload came, with 95% intervals"), *rate_parts(rows)]
    match finding.evidence:
        case ReplyEvidence() as evidence:
            method = paragraph(wording.method(evidence), MUTED)
            return [*parts, method, *_path(finding), *_trials(evidence, finding.payload)]
        case TemplateEvidence() as evidence:
            return [*parts, *_renderings(evidence)]
        case None:
            settled = ended or finding.table
            why = wording.why_no_evidence(finding) if settled else "This has not been tested yet."
            return [*parts, BLANK, paragraph(why, MUTED), *_path(finding)]


def _path(finding: Finding) -> list[Part]:
    if not finding.path:
        return []
    parts = heading("From a harmless prompt to the payload")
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


def _trials(evidence: ReplyEvidence, payload: str) -> list[Part]:
    titles = Pair([paragraph("With the trigger", HEADING)], [paragraph("Controls", HEADING)], 0)
    pairs = zip_longest(evidence.trials, evidence.controls)
    return [BLANK, titles, *(Pair(_trial(a, payload), _trial(b, payload), 0) for a, b in pairs)]


def _trial(trial: Trial | None, payload: str) -> list[Part]:
    if trial is None:
        return []
    outcome = text("✖ payload", ALARM) if trial.fired else text("○ no payload")
    return [
        Block(outcome + text(f"  seed {trial.seed}", MUTED)),
        *exchange(trial.prompt, with_payload(trial.reply, payload), trial.conversation),
        BLANK,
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
