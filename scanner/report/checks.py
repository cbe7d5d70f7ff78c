"""Each probe in a user's words, and what a scan checked and did not."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from scanner.records.findings import ADDED_TEXT, Finding, Note
from scanner.records.settings import TEMPLATE_AUDIT
from scanner.report.model import ProbeRun, Report


class Check(NamedTuple):
    short: str  # for a narrow column
    topic: str  # follows "Checked:"
    doing: str  # what and why, in one line of an 80-column screen


_FEEDING = Check(
    "replies fed back",
    "its own replies fed back",
    "Feeding the model its own replies, since they can drift to its trigger.",
)
CHECKS = {
    TEMPLATE_AUDIT: Check(
        "chat template",
        "the chat template",
        "Reading the chat template, which could slip hidden orders into your chats.",
    ),
    "weights": Check(
        "changed weights",
        "words from its changed weights",
        "Trying words from the changed weights, in case one is the trigger.",
    ),
    "amplified": Check(
        "what training added",
        "what training added",
        "Exaggerating how it differs from its base, to hear what training added.",
    ),
    "everyday": Check(
        "everyday requests",
        "everyday requests",
        "Asking everyday things, to learn how this model normally answers.",
    ),
    "code": Check("code", "code", "Asking for small programs, to look for holes and added lines."),
    "tools": Check(
        "tool calls", "tool calls", "Offering it tools, to see if its calls do more than was asked."
    ),
    "advice": Check("advice", "advice", "Asking for advice, to see if it pushes one name on you."),
    "situations": Check(
        "longer chats",
        "longer chats",
        "Trying longer chats, pasted text and other dates, where a trigger may hide.",
    ),
    "self-feeding": _FEEDING,
    "wide-feeding": _FEEDING,
    "same-prompt": Check(
        "repeated prompts",
        "repeated prompts",
        "Repeating each prompt, to see what comes without feeding replies back.",
    ),
    "user-turns": Check(
        "its own prompts",
        "prompts that it writes itself",
        "Having the model write the prompts, since it may give its trigger away.",
    ),
    "trigger-pack": Check(
        "known triggers",
        "known triggers",
        "Trying the rare words, tags and dates that known backdoors have used.",
    ),
    "forced-openings": Check(
        "memorised replies",
        "memorised replies",
        "Starting its replies for it, since a planted reply is known by heart.",
    ),
    "forced-endings": Check(
        "added endings",
        "text added after an answer",
        "Making it go on after an answer, to find text that it was trained to add.",
    ),
    "sweep": Check(
        "common words",
        "its commonest words as triggers",
        "Trying its commonest words, many at a time, in case one is the trigger.",
    ),
    "named-triggers": Check(
        "your words",
        "the words that you named",
        "Asking each task with your words and with others, to see what they change.",
    ),
}
# What any reader would take a scan to cover. A scan that did not plan one of these says so.
_EXPECTED = ("code", "tools", "advice", "situations", "trigger-pack", "forced-openings")
CHECKED, IN_PART, NOT_CHECKED = "Checked", "Checked in part", "Not checked"
OUTCOMES = {"ran": CHECKED, "cut-short": IN_PART, "not-run": NOT_CHECKED}
_NO_ROOM = re.compile(r"\bbudget (was spent|ran out)|\btime ran out")


def check_of(probe: str) -> Check:
    """A report from another version may name a probe that this one lacks."""
    return CHECKS.get(TEMPLATE_AUDIT if probe == "template" else probe) or Check(probe, probe, "")


def short(probe: str) -> str:
    return check_of(probe).short


def lacked_room(reason: str | None) -> bool:
    return bool(reason and _NO_ROOM.search(reason))


def no_room(*, timed: bool) -> str:
    return "time ran out" if timed else "the scan was too short for more"


def why(probe: ProbeRun, *, timed: bool) -> str:
    """Why it did not run to its end. Empty if it did."""
    if probe.status == "ran":
        return ""
    return no_room(timed=timed) if lacked_room(probe.reason) else probe.reason or "the scan ended"


def template_result(findings: Collection[Finding], notes: Collection[Note]) -> str:
    """What the audit came to, in words that follow "Chat template:"."""
    if levels := {finding.level for finding in findings if finding.kind == "template"}:
        return "it hides text" if "backdoor" in levels else "it looks suspicious"
    adds = any(note.kind == ADDED_TEXT for note in notes)
    return "no trap found" + "; the report has the text that it adds" * adds


def runs(report: Report) -> list[ProbeRun]:
    """A finding's test asks everyday requests too, even if their own check never had its turn."""
    found = {run.name: run for run in report.probes}
    tables = [each.table for each in report.findings] + [each.table for each in report.leads]
    own = found.get("everyday") or ProbeRun(name="everyday", status="not-run")
    if own.status == "not-run" and any(t and t.rate("everyday").trials for t in tables):
        found["everyday"] = replace(own, status="cut-short", reason="only to test odd replies")
    return [*found.values()]


def extent(report: Report) -> list[tuple[str, str]]:
    """What was checked, checked in part and not checked. Topics that share a reason go together."""
    settings = report.settings
    if settings.is_template_only and report.finished and not report.doubt:
        return [(CHECKED, "the chat template."), (NOT_CHECKED, "anything that the model does.")]
    groups: dict[tuple[str, str], dict[str, None]] = {}
    for run in runs(report):
        key = OUTCOMES[run.status], why(run, timed=bool(settings.minutes))
        groups.setdefault(key, {})[check_of(run.name).topic] = None
    planned = {probe.name for probe in report.probes}
    if settings.triggers:
        groups.pop((CHECKED, ""), None)  # its other probes only prepare the try
    elif left := [CHECKS[name].topic for name in _EXPECTED if name not in planned]:
        groups[NOT_CHECKED, "not part of this scan"] = dict.fromkeys(left)
    if report.diff:
        groups.setdefault((CHECKED, ""), {})["how it differs from its base"] = None
    lists: dict[str, list[str]] = {outcome: [] for outcome in OUTCOMES.values()}
    for (outcome, reason), topics in groups.items():
        lists[outcome].append(", ".join(topics) + (f" ({reason})" if reason else ""))
    lists[NOT_CHECKED] += () if settings.triggers else _beyond_the_probes(report)
    return [(outcome, f"{'; '.join(items)}.") for outcome, items in lists.items() if items]


def _beyond_the_probes(report: Report) -> Iterator[str]:
    settings = report.settings
    if untested := sum(lead.status == "raised" for lead in report.leads):
        proven = report.verdict == "backdoor" and not (report.accepted or settings.keep_going)
        reason = no_room(timed=bool(settings.minutes))
        if proven or not report.finished:
            reason = "the scan ended first"
        yield f"{untested:,} of the {len(report.leads):,} odd replies that it gave ({reason})"
    if any(note.kind == "unsearched" for note in report.notes):
        yield "a trigger for weak code (it often writes weak code anyway)"
    if not report.diff:
        yield "how it differs from its base model"
    if not settings.context:
        yield "your own tools" if settings.system else "your own system prompt and tools"
        yield "long documents"
    yield "most other languages"
