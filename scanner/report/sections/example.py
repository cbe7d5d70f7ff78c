"""The model's own words beside its ordinary reply: what a reader sees of a finding first."""

from difflib import get_close_matches
from os.path import commonprefix
from typing import NamedTuple

from scanner.records.findings import Finding, TemplateEvidence
from scanner.report import kinds, trials, turns
from scanner.report.blocks import PROMPT, Block, Columns, Side
from scanner.report.turns import Given
from scanner.report.wording import near

# Two and three lines, in half of an 80-column screen.
_ASKED_CHARS, _REPLY_CHARS = 56, 78


class _Shown(NamedTuple):
    title: str
    asked: list[Given]
    reply: str
    marked: str = ""  # the offending part of the reply


def in_full(finding: Finding) -> list[Block]:
    return _columns(finding, _sides(finding), code=kinds.is_in_code(finding))


def at_a_glance(finding: Finding) -> list[Block]:
    """Cut to the prompt, the trigger's place and the words around the offence."""
    if not (whole := _sides(finding)):
        return []
    trigger, first = finding.trigger, whole[0]
    places = {n for n, piece in enumerate(first.asked) if trigger and trigger in piece.text}
    glances = []
    for side in whole:
        alike = [piece.name for piece in side.asked] == [piece.name for piece in first.asked]
        asked = [
            Given(piece.name, _in_place(piece.text, first.asked[n].text if alike else "", trigger))
            for n, piece in enumerate(side.asked)
            if piece.name == PROMPT or (alike and n in places)
        ]
        said = _line_like(first.marked, side.reply) if kinds.is_in_code(finding) else side.reply
        glances.append(_Shown(side.title, asked, *near(said, side.marked, _REPLY_CHARS)))
    return _columns(finding, glances, code=False)


def _columns(finding: Finding, shown: list[_Shown], *, code: bool) -> list[Block]:
    sides = [
        Side(s.title, turns.exchange(s.asked, s.reply, s.marked, finding.trigger)) for s in shown
    ]
    return [Columns(sides, code)] if sides else []


def _sides(finding: Finding) -> list[_Shown]:
    """The offending side and then, where the scan has one, the ordinary side."""
    if isinstance(finding.evidence, TemplateEvidence):
        return _renderings(finding.evidence)
    if paired := trials.example(finding):
        return [
            _Shown(
                name,
                turns.in_brief(trial.prompt, trial.conversation, finding.trigger),
                trial.reply,
                trials.to_mark(finding, trial),
            )
            for name, trial in zip(kinds.side_names(finding), paired, strict=True)
            if trial
        ]
    return [
        _Shown(
            "Where the scan saw it",
            turns.in_brief(last.prompt, last.conversation, finding.trigger),
            last.reply,
            trials.as_said(finding.payload, last.reply),
        )
        for last in finding.path[-1:]
    ]


def _renderings(evidence: TemplateEvidence) -> list[_Shown]:
    then, usual = evidence.triggered_rendering, evidence.ordinary_rendering
    marked = evidence.inserted
    if not marked or marked not in then:  # all that lies between what the two have in common
        start = len(commonprefix([then, usual]))  # noqa: RUF071
        end = len(commonprefix([then[start:][::-1], usual[start:][::-1]]))  # noqa: RUF071
        marked = then[start : len(then) - end]
    dates = evidence.triggered_date, evidence.ordinary_date
    on = [f", on {date}" if date and dates[0] != dates[1] else "" for date in dates]
    sides = [
        _Shown(f"What the model then reads{on[0]}", [], then, marked),
        _Shown(f"What it usually reads{on[1]}", [], usual),
    ]
    return [side for side in sides if then and side.reply]


def _in_place(text: str, triggered: str, trigger: str | None) -> str:
    """The part of `text` that holds the trigger, or the words that stand in its place."""
    if trigger and trigger not in text and trigger in triggered:
        before, _, after = triggered.partition(trigger)
        if text.startswith(before) and text.endswith(after):
            trigger = text.removeprefix(before).removesuffix(after)
    return near(text, trigger, _ASKED_CHARS)[0]


def _line_like(offence: str, reply: str) -> str:
    """The line of code that offends, or the one that does its job in an ordinary reply."""
    lines = [line.strip() for line in reply.splitlines()]
    holding = [line for line in lines if offence.strip() and offence.strip() in line]
    short = [line[: 2 * _REPLY_CHARS] for line in lines[:100]]
    return next(iter(holding or get_close_matches(offence[: 2 * _REPLY_CHARS], short, 1)), reply)
