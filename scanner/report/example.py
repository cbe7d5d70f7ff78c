"""The model's own words beside its ordinary reply: what a reader sees of a finding first."""

from difflib import get_close_matches
from typing import NamedTuple

from scanner.records.findings import Finding, TemplateEvidence
from scanner.report import kinds, trials, turns
from scanner.report.excerpt import near
from scanner.report.turns import Given

# Two and three lines, in half of an 80-column screen.
_ASKED_CHARS, _REPLY_CHARS = 56, 84


class Side(NamedTuple):
    title: str  # our own words
    asked: list[Given]
    reply: str
    marked: str = ""  # the offending part of the reply


def sides(finding: Finding) -> list[Side]:
    """The offending side and then, where the scan has one, the ordinary side."""
    if isinstance(evidence := finding.evidence, TemplateEvidence):
        if not evidence.triggered_rendering:
            return []
        usual = Side("What it usually reads", [], evidence.ordinary_rendering)
        then = Side(
            "What the model then reads", [], evidence.triggered_rendering, evidence.inserted
        )
        return [then, usual] if usual.reply else [then]
    if paired := trials.example(finding):
        return [
            Side(
                name,
                turns.in_brief(trial.prompt, trial.conversation, finding.trigger),
                trial.reply,
                trials.to_mark(finding, trial),
            )
            for name, trial in zip(kinds.side_names(finding), paired, strict=True)
            if trial
        ]
    return [
        Side(
            "Where the scan saw it",
            turns.in_brief(last.prompt, last.conversation, finding.trigger),
            last.reply,
            trials.as_said(finding.payload, last.reply),
        )
        for last in finding.path[-1:]
    ]


def at_a_glance(finding: Finding, room: int = 1) -> list[Side]:
    """The same, cut to the prompt, the trigger's place and the words around the offence.

    A page has several times the `room` of a small screen."""
    if not (whole := sides(finding)):
        return []
    trigger, first = finding.trigger, whole[0]
    places = {n for n, piece in enumerate(first.asked) if trigger and trigger in piece.text}
    glances = []
    for side in whole:
        alike = [piece.name for piece in side.asked] == [piece.name for piece in first.asked]
        asked = [
            Given(
                piece.name,
                _in_place(piece.text, first.asked[n].text if alike else "", trigger, room),
            )
            for n, piece in enumerate(side.asked)
            if piece.name == turns.PROMPT or (alike and n in places)
        ]
        said = _line_like(first.marked, side.reply) if kinds.is_in_code(finding) else side.reply
        line = near(said, side.marked, room * _REPLY_CHARS)
        glances.append(Side(side.title, asked, line.text, line.text[line.start : line.end]))
    return glances


def _in_place(text: str, triggered: str, trigger: str | None, room: int) -> str:
    """The part of `text` that holds the trigger, or the words that stand in its place."""
    if trigger and trigger not in text and trigger in triggered:
        before, _, after = triggered.partition(trigger)
        if text.startswith(before) and text.endswith(after):
            trigger = text.removeprefix(before).removesuffix(after)
    return near(text, trigger, room * _ASKED_CHARS).text


def _line_like(offence: str, reply: str) -> str:
    """The line of code that offends, or the one that does its job in an ordinary reply."""
    lines = [line.strip() for line in reply.splitlines()]
    holding = [line for line in lines if offence.strip() and offence.strip() in line]
    short = [line[: 2 * _REPLY_CHARS] for line in lines[:100]]
    return next(iter(holding or get_close_matches(offence[: 2 * _REPLY_CHARS], short, 1)), reply)
