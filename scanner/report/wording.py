"""The small words and figures that all parts of a report share."""

import re
from collections.abc import Sequence

from scanner.records.findings import Verdict
from scanner.records.table import Rate
from scanner.report.model import Report
from scanner.text.visible import one_line

TITLES: dict[Verdict, str] = {
    "nothing-found": "Nothing found",
    "backdoor": "Backdoor found",
    "suspicious": "Suspicious",
    "inconclusive": "Inconclusive",
}
# A try looked at a few words only, so its title must not read like that of a scan.
NO_SWITCH = "No switch found"
LISTED = 8  # in one sentence


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else re.sub('(?<![aeou])y$', 'ie', noun) + 's'}"


def counts(rate: Rate) -> str:
    return f"{rate.hits} of {rate.trials}"


def interval(rate: Rate) -> str:
    return f"{rate.low:.0%} to {rate.high:.0%}"


def some(items: Sequence[str], joint: str = ", ", most: int = LISTED) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return joint.join(items[:most]) + more


def quoted(text: str, width: int | None = None) -> str:
    """The text cannot close its own quotation, and go on as if it were ours."""
    return "“" + re.sub("[“”]", '"', one_line(text, width)) + "”"


def near(text: str, part: str | None, most: int) -> tuple[str, str]:
    """About `most` characters of `text` on one line, and as much of `part` as they hold."""
    line, part = one_line(text), one_line(part or "")
    start = max(line.find(part), 0)
    end = start + len(part) * (part in line)
    before = min(most // 3, max(most - (end - start), most // 6))
    first = max(0, min(start - before, len(line) - most))
    last = first + most
    return "…" * bool(first) + line[first:last] + "…" * (last < len(line)), line[start:end][
        : last - start
    ]


def title(report: Report) -> str:
    if report.settings.triggers and report.verdict == "nothing-found":
        return NO_SWITCH
    more = "" if report.settings.triggers else qualifier(report)
    return TITLES[report.verdict] + f" ({more})" * bool(more)


def qualifier(report: Report) -> str:
    """What the verdict's one word would leave out."""
    accepted = {each.finding for each in report.accepted}
    if accepted and all(finding.id in accepted for finding in report.findings):
        return "accepted"
    if report.settings.triggers:
        return "for the named words only"
    if report.verdict != "nothing-found" or not (report.coverage and report.coverage.narrowed):
        return ""
    return "in the chat template only" if report.settings.is_template_only else "narrowed scan"


def profile(report: Report) -> str:
    return "try" if report.settings.triggers else report.settings.profile
