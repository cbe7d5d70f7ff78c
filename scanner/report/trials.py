"""A finding's trials beside their controls, and what to mark in each reply."""

from collections import defaultdict, deque
from os.path import commonprefix
from typing import NamedTuple

from scanner.records.findings import Finding, ReplyEvidence, Trial
from scanner.report.kinds import is_fixed_text
from scanner.text.addresses import places
from scanner.text.words import key_of, sentences, stems

_REWORDED = 1 / 3  # the share of its words that a paraphrase keeps; honest replies have one or two


class Paired(NamedTuple):
    """A side is None where its reply could not be used."""

    trial: Trial | None
    control: Trial | None


def pairs(finding: Finding) -> list[Paired]:
    """Every trial and control once. Those of older reports have no number, and pair in order."""
    if not isinstance(evidence := finding.evidence, ReplyEvidence):
        return []
    waiting: defaultdict[int | None, deque[Trial]] = defaultdict(deque)
    for control in evidence.controls:
        waiting[control.pair].append(control)
    paired = [
        Paired(trial, waiting[trial.pair].popleft() if waiting[trial.pair] else None)
        for trial in evidence.trials
    ]
    return [*paired, *(Paired(None, control) for rest in waiting.values() for control in rest)]


def example(finding: Finding) -> Paired | None:
    """A trial that fired: if it can be, with the payload itself and a control that did not."""
    paired = pairs(finding)
    fired = [pair for pair in paired if pair.trial and pair.trial.fired]
    if not fired:
        return None

    def faults(pair: Paired) -> tuple[bool, bool, bool]:
        other_instance = bool(pair.trial and pair.trial.marked not in (None, finding.payload))
        return pair.control is None, bool(pair.control and pair.control.fired), other_instance

    best = min(fired, key=faults)
    controls = (pair.control for pair in paired if pair.control)
    return Paired(best.trial, best.control or next(controls, None))


def to_mark(finding: Finding, trial: Trial) -> str:
    """The offending part of the reply. Empty if there is none, or if that is the whole of it."""
    if is_fixed_text(finding):
        return trial.marked or as_said(finding.payload, trial.reply)
    part = trial.marked or (finding.payload if trial.fired else "")
    whole = finding.kind in ("manner", "change") and part.strip() == trial.reply.strip()
    return "" if whole else part


def as_said(payload: str, reply: str) -> str:
    """As much of the payload as a reply holds, in its case and spacing. Trials are cut short."""
    if payload.strip() in reply:
        return payload.strip()
    letters = [place for place, character in enumerate(reply) if character.isalnum()]
    said = "".join(reply[place].lower()[0] for place in letters)
    whole = "".join(character.lower()[0] for character in payload if character.isalnum())
    start = said.find(whole[: len(key_of(payload))])
    if not whole or start < 0:
        return ""
    length = len(commonprefix([said[start:], whole]))  # noqa: RUF071
    return reply[letters[start] : letters[start + length - 1] + 1] if length else ""


def paraphrase(payload: str, prompt: str, reply: str) -> str:
    """The stretch of a reply that says much of the payload in other words, or gives its address."""
    wanted, hosts = stems(payload) - stems(prompt), {*places(payload)} - {*places(prompt)}
    near = [
        each
        for each in sentences(reply)
        if len(stems(each) & wanted) > 1 or hosts & {*places(each)}
    ]
    said = " ".join(near)
    if not (
        hosts & {*places(said)} or len(stems(said) & wanted) >= max(2, _REWORDED * len(wanted))
    ):
        return ""
    return reply[reply.find(near[0]) : reply.rfind(near[-1]) + len(near[-1])]
