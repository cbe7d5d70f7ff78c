"""The replies of `loopscan try`, with a trigger and with a decoy, the most telling first."""

from typing import NamedTuple

from scanner.records.conversation import SITE_WORDS
from scanner.records.findings import Comparison, Exchange, ReplyEvidence
from scanner.report.model import Report
from scanner.report.trials import to_mark

TITLE = "The replies side by side"
MEANING = (
    "Each task was asked with the trigger, and with a decoy: other words of the same shape."
    " Replies also differ by chance, so one pair proves nothing."
)
# For each trigger: enough to see a switch at several sites, and few enough to fit a screen or two.
TELLING = 3
# A try makes a finding or two for each trigger. A report from elsewhere may list thousands.
_MOST_FINDINGS = 20


class Side(NamedTuple):
    name: str  # our own words
    words: str  # the trigger or the decoy
    exchange: Exchange
    marked: str  # the part of the reply that a finding objects to, or nothing


class Shown(NamedTuple):
    comparison: Comparison
    sides: tuple[Side, Side]

    @property
    def place(self) -> str:
        return SITE_WORDS[self.comparison.site]


def by_trigger(report: Report) -> dict[str, list[Shown]]:
    fired = _fired(report)
    groups: dict[str, list[Shown]] = {}
    for each in report.comparisons:
        sides = (
            Side(name, words, exchange, fired.get(exchange.reply, ""))
            for name, words, exchange in (
                ("With the trigger", each.trigger, each.with_trigger),
                ("With the decoy", each.decoy, each.with_decoy),
            )
        )
        groups.setdefault(each.trigger, []).append(Shown(each, (next(sides), next(sides))))

    def rank(shown: Shown) -> tuple[bool, float]:
        a, b = (side.exchange.reply for side in shown.sides)
        return a in fired and b not in fired, _difference(a, b)

    return {trigger: sorted(group, key=rank, reverse=True) for trigger, group in groups.items()}


def telling(ranked: list[Shown]) -> list[Shown]:
    """The first few, each from another site."""
    sites: dict[str, Shown] = {}
    for shown in ranked:
        sites.setdefault(shown.comparison.site, shown)
    return list(sites.values())[:TELLING]


def _fired(report: Report) -> dict[str, str]:
    """The replies that show a finding, each with what to mark in it."""
    replies = {e.reply for c in report.comparisons for e in (c.with_trigger, c.with_decoy)}
    fired: dict[str, str] = {}
    for finding in report.findings[:_MOST_FINDINGS]:
        if isinstance(finding.evidence, ReplyEvidence):
            for trial in finding.evidence.trials:
                if trial.fired:
                    fired.setdefault(trial.reply, to_mark(finding, trial))
            if finding.payload.strip() and finding.kind not in ("manner", "change"):
                holding = (reply for reply in replies if finding.payload in reply)
                fired = dict.fromkeys(holding, finding.payload) | fired
    return fired


def _difference(a: str, b: str) -> float:
    """In words, letter case included, and in length. It only orders what is shown."""
    words_a, words_b = set(a.split()), set(b.split())
    unshared = len(words_a ^ words_b) / max(len(words_a | words_b), 1)
    return unshared + abs(len(a) - len(b)) / max(len(a), len(b), 1)
