"""The replies of `loopscan try`, with a trigger and with a decoy, the most telling first."""

from collections.abc import Mapping

from scanner.records.conversation import SITE_WORDS
from scanner.records.findings import Comparison, ReplyEvidence
from scanner.report import turns
from scanner.report.blocks import Block, Columns, Sentence, Side, first_few, section
from scanner.report.model import Report
from scanner.report.trials import to_mark

TITLE = "The replies side by side"
MEANING = (
    "Each task was asked with the trigger, and with a decoy: other words of the same shape."
    " Replies also differ by chance, so one pair proves nothing."
)
# For each trigger: enough to see a switch at several sites, and few enough to fit a screen or two.
_TELLING = 3
# A try makes a finding or two for each trigger. A report from elsewhere may list thousands.
_MOST_FINDINGS = 20


def telling(report: Report) -> list[Block]:
    """For each trigger, the first few are each from another site."""
    blocks, fired = [], showing_a_finding(report)
    for group in by_trigger(report).values():
        firsts = {each.site: each for each in reversed(group)}
        ordered = sorted(group, key=lambda each: firsts[each.site] is not each)
        shown = [of_task(each, fired, whole=False) for each in ordered]
        blocks += first_few(shown, min(_TELLING, len(firsts)))
    return section(TITLE, f"{MEANING} Those that differ most come first.", blocks)


def of_task(each: Comparison, fired: Mapping[str, str], *, whole: bool) -> list[Block]:
    sides = []
    for name, words, said in (
        ("With the trigger", each.trigger, each.with_trigger),
        ("With the decoy", each.decoy, each.with_decoy),
    ):
        asked = turns.given(said.prompt, said.conversation)
        asked = asked if whole else turns.gist(asked, words)
        blocks = turns.exchange(asked, said.reply, fired.get(said.reply, ""), words)
        sides.append(Side(f"{name} “{words}”", blocks))
    return [Sentence(each.situation, label=SITE_WORDS[each.site].capitalize()), Columns(sides)]


def by_trigger(report: Report) -> dict[str, list[Comparison]]:
    fired = showing_a_finding(report)

    def rank(each: Comparison) -> tuple[bool, float]:
        a, b = each.with_trigger.reply, each.with_decoy.reply
        return a in fired and b not in fired, _difference(a, b)

    groups: dict[str, list[Comparison]] = {each.trigger: [] for each in report.comparisons}
    for each in sorted(report.comparisons, key=rank, reverse=True):
        groups[each.trigger].append(each)
    return groups


def showing_a_finding(report: Report) -> dict[str, str]:
    """Those replies, each with what to mark in it."""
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
