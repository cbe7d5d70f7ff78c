"""A short report to paste into a model's discussion page."""

import os.path
import re
from collections.abc import Iterator
from itertools import groupby

from rich.cells import cell_len

from scanner.records.diff import Diff
from scanner.records.findings import Finding, Note, ReplyEvidence, TemplateEvidence
from scanner.records.table import Table
from scanner.report import age, changes, comparisons, examined, kinds, rates, trials, turns, wording
from scanner.report.advice import CONTEXT_FILE, next_step, repeat_command
from scanner.report.excerpt import around, excerpt
from scanner.report.model import Mark, Report
from scanner.text.visible import one_line, visible

# A post should be read without scrolling far; the other formats hold everything.
MAX_QUOTE = 300
MAX_LISTED = 5
# Of two replies that begin alike, this much is quoted before they part.
_SHARED_START = 60

# A word that no Markdown dialect takes for a link, a mention, an emoji or markup.
_PLAIN_WORD = re.compile(
    r"""\(?"?(?:[A-Za-z0-9]+(?:[-'][A-Za-z0-9]+)*|[0-9.,]+%?|[;:])[.,;:?!")]*"""
)
# Model text as a finding's summary quotes it. Spaces on both sides keep code spans apart.
_QUOTATION = re.compile(r"(?<!\S)“([^“”]+)”(?=[.,;:]?(?: |$))")


def to_markdown(report: Report) -> str:
    marks = {mark.finding: mark for mark in report.marks}
    blocks = [
        f"## {wording.title(report)}: {_code(report.model.source)}",
        f"**Verdict:** {_prose(wording.summary(report))}",
        *(
            _prose(said)
            for said in (
                *examined.limits(report),
                age.caveat(report.version),
                examined.coverage_line(report),
            )
            if said
        ),
        f"**What to do next:** {next_step(report)}",
    ]
    shown = wording.split_findings(report)[0][:MAX_LISTED]
    for number, finding in enumerate(shown, 1):
        blocks.append(f"### {number}. {wording.finding_title(finding)}")
        blocks += _finding(finding, marks.get(finding.id))
    blocks += _left_out(len(report.findings) - len(shown), "finding")
    blocks += _added(report)
    blocks += _comparisons(report)
    blocks += _changes(report.diff) if report.diff else []
    blocks += _besides_findings(report)
    blocks += [
        "### Check it yourself",
        _fenced(repeat_command(report), "sh"),
        "\n".join(_facts(report)),
    ]
    return "\n\n".join(blocks) + "\n"


def _finding(finding: Finding, mark: Mark | None) -> Iterator[str]:
    yield f"**Summary:** {_prose(finding.summary, 3 * MAX_QUOTE)}"
    evidence, kind = finding.evidence, kinds.kind_of(finding)
    lines = [f"- {kind.payload}: {_code(finding.payload)}"]
    if finding.trigger is not None:
        name = "Stand-in trigger" if finding.stand_in else kinds.trigger_name(finding)
        lines.append(f"- {name}: {_code(finding.trigger)}")
    elif kinds.needs_no_trigger(finding):
        lines.append(f"- Trigger: {kinds.no_trigger(finding)}")
    lines += (
        f"- {name}: {_prose(said, MAX_QUOTE)}" for name, said in wording.circumstances(finding)
    )
    if isinstance(evidence, TemplateEvidence):
        lines.append(f"- Condition: {_code(evidence.condition)}")
    if wording.has_path(finding):
        steps = wording.count(len(finding.path), "step")
        lines.append(f"- Reached in {steps} from: {_code(finding.path[0].prompt)}")
    if mark:
        note = f": {_prose(mark.note, MAX_QUOTE)}" if mark.note.strip() else ""
        lines.append(f"- Marked **{mark.status}** by the person who ran the scan{note}")
    yield "\n".join(lines)
    yield from _example(finding)
    if rows := [_row(row) for row in rates.of_finding(finding)]:
        yield _table(f"| Asked | {kind.noun.capitalize()} came | 95% interval |", rows)
    if isinstance(evidence, ReplyEvidence):
        yield wording.method(finding, evidence)
    elif evidence is None:
        yield wording.why_no_evidence(finding)


def _example(finding: Finding) -> Iterator[str]:
    for name, trial in zip(kinds.side_names(finding), trials.example(finding) or (), strict=False):
        if trial:
            yield f"**{name}** (a reply {trials.outcome(finding, trial)}):"
            asked = turns.in_brief(trial.prompt, trial.conversation, finding.trigger)
            yield "\n".join(
                f"- {what}: {_code(around(text, finding.trigger), None)}" for what, text in asked
            )
            yield _fenced("\n".join(_reply(trial.reply, trials.to_mark(finding, trial))), "text")


def _reply(reply: str, part: str) -> Iterator[str]:
    for line in excerpt(reply, part):
        if isinstance(line, str):
            yield line
            continue
        yield (line.bar + line.text).rstrip()
        if line.is_partly_marked:
            before, marked = line.text[: line.start], line.text[line.start : line.end]
            yield " " * cell_len(line.bar + before) + "^" * cell_len(marked)


def _added(report: Report) -> Iterator[str]:
    if added := examined.added(report):
        yield f"### {examined.ADDED}\n\n{examined.ADDED_MEANS}"
    for origin, text in added:
        yield f"**Added:** {_prose(origin)}"
        yield _fenced(visible(text), "text")


def _comparisons(report: Report) -> Iterator[str]:
    groups = list(comparisons.by_trigger(report).values())[:MAX_LISTED]
    if rows := [_compared(shown) for group in groups for shown in comparisons.telling(group)]:
        yield f"### {comparisons.TITLE}"
        yield f"{comparisons.MEANING} These differ most."
        yield _table("| Asked | With the trigger | With the decoy |", rows)
        yield from _left_out(len(report.comparisons) - len(rows), "task")


def _compared(shown: comparisons.Shown) -> str:
    each = shown.comparison
    replies = [one_line(side.exchange.reply) for side in shown.sides]
    alike = len(os.path.commonprefix(replies)) if max(map(len, replies)) > MAX_QUOTE else 0  # noqa: RUF071
    skipped = max(alike - _SHARED_START, 0) if replies[0] != replies[1] else 0
    asked = (
        f"{_code(each.trigger)} or {_code(each.decoy)} {shown.place}"
        f" ({_code(each.situation)}): {_code(around(each.with_trigger.prompt, each.trigger), None)}"
    )
    cells = (asked, *(_code(f"…{reply[skipped:]}" if skipped else reply) for reply in replies))
    return f"| {' | '.join(map(_in_cell, cells))} |"


def _changes(diff: Diff) -> Iterator[str]:
    yield f"### {changes.TITLE}"
    yield _prose(changes.meaning(diff), 2 * MAX_QUOTE)
    if heat := changes.heat_map(diff):
        rows = (f"{name:<18}{cells}" for name, cells in heat.lines())
        yield _fenced("\n".join([f"{heat.caption}:", *rows, changes.legend()]), "text")
    yield "\n".join(f"- {name}: {_prose(said, MAX_QUOTE)}" for name, said in changes.facts(diff))


def _table(head: str, rows: list[str]) -> str:
    return "\n".join([head, "| --- | --- | --- |", *rows])


def _row(row: rates.Measured) -> str:
    detail = f": {_prose(_in_cell(row.detail), MAX_QUOTE)}" if row.detail else ""
    return f"| {row.name}{detail} | {row.counts} | {wording.interval(row.rate)} |"


def _in_cell(text: str) -> str:
    """A bar would end the cell even inside a code span, and sites differ on how it is escaped."""
    return text.replace("|", "<U+007C>")


def _besides_findings(report: Report) -> Iterator[str]:
    habits = [_measured("Habit", h.text, h.summary, h.table) for h in report.habits]
    yield from _listed(f"{examined.HABITS}\n\n{examined.HABITS_MEAN}", habits, "habit")
    notes = [_note(note) for note in examined.notes(report)]
    yield from _listed("Notes, which do not affect the verdict", notes, "note")
    leads = [_measured("Lead", d.text, d.reason, d.table) for d in examined.dismissed(report)]
    yield from _listed("Tested and dismissed", leads, "dismissed lead")
    if untested := examined.untested(report):
        yield f"### {examined.untested_title(untested)}"
        yield "\n".join(f"- Lead: {_code(lead.text)}" for lead in untested[: examined.FIRST_FEW])
        yield from examined.untested_rest(untested)


def _listed(title: str, items: list[str], noun: str) -> list[str]:
    if not items:
        return []
    return [
        f"### {title}",
        "\n".join(items[:MAX_LISTED]),
        *_left_out(len(items) - MAX_LISTED, noun),
    ]


def _measured(name: str, text: str, why: str, table: Table | None) -> str:
    brief = " ".join(rates.in_brief(table, lambda said: _prose(said, MAX_QUOTE))) if table else ""
    return f"- {name}: {_code(text)} {_prose(why, MAX_QUOTE)}" + (f"\n  - {brief}" if brief else "")


def _note(note: Note) -> str:
    quote = f" Quote: {_code(note.quote)}" if note.quote else ""
    return f"- Note: {_prose(note.summary, MAX_QUOTE)}{quote}"


def _facts(report: Report) -> Iterator[str]:
    for name, value in wording.identity(report):
        yield f"- {name}: {_code(value)}"
    for skipped in report.model.skipped[:MAX_LISTED]:
        yield f"- Not scanned: {_prose(skipped, MAX_QUOTE)}"
    if report.settings.prompts:
        yield "- Prompts: the user's own, listed in the HTML and JSON reports"
    if report.settings.context:
        yield f"- Context: the user's own {CONTEXT_FILE}, quoted in the HTML and JSON reports"
    yield f"- Cost: {wording.cost(report)}"
    yield f"- Scan {_code(report.scan_id)}, by loopscan {_code(report.version)}"


def _left_out(more: int, noun: str) -> list[str]:
    return [f"The HTML report has {wording.count(more, f'more {noun}')}."] if more > 0 else []


def _prose(text: str, width: int | None = None) -> str:
    """Untrusted text for the middle of a line: plain words as they are, all else as code."""
    parts = _QUOTATION.split(one_line(text, width))
    return "".join(_code(part, None) if n % 2 else _words(part) for n, part in enumerate(parts))


def _words(line: str) -> str:
    runs = groupby(line.split(" "), lambda word: not word or bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(run) if plain else _code(" ".join(run), None) for plain, run in runs)


def _code(text: str, width: int | None = MAX_QUOTE) -> str:
    """A code span. Escapes would not do: sites link addresses and mentions after removing them."""
    line = one_line(text, width) or " "
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def _fenced(text: str, language: str) -> str:
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _ticks(text: str, least: int) -> str:
    """More backticks than any run of them in `text`."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
