"""A report to paste into a model's discussion page, for a reader who has nothing else."""

import os.path
import re
from collections.abc import Iterator
from itertools import groupby

from rich.cells import cell_len

from scanner.records.diff import Diff
from scanner.records.findings import Finding, Note, ReplyEvidence, TemplateEvidence
from scanner.records.table import Table
from scanner.report import (
    changes,
    checks,
    comparisons,
    examined,
    example,
    headline,
    kinds,
    rates,
    unasked,
    wording,
)
from scanner.report.advice import CONTEXT_FILE, PROMPTS_FILE, next_step, repeat_command
from scanner.report.excerpt import around, excerpt
from scanner.report.model import Mark, Report
from scanner.report.portable import how_to_check, name_of, portable
from scanner.text.visible import one_line, visible

# Of what does not decide the verdict. A post should be read without scrolling far.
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
    report = portable(report)
    marks = {mark.finding: mark for mark in report.marks}
    blocks = [f"## {wording.title(report)}: {_code(name_of(report.model.source))}"]
    blocks += _verdict(report)
    leading, accepted = headline.leading(report), wording.acceptances(report)
    full, listed = wording.split_findings(report)
    for number, finding in full:
        blocks.append(f"### {number}. {wording.finding_title(finding)}")
        if finding.id in accepted:
            blocks.append(
                f"**{wording.ACCEPTED}.** {_prose(accepted[finding.id], MAX_QUOTE)}".strip()
            )
        blocks += _finding(finding, marks.get(finding.id), finding is leading)
    if listed:
        blocks.append(f"### {wording.count(len(listed), 'more finding')}, not yet tested")
        blocks.append(
            "\n".join(f"- Finding {n}: {_prose(headline.of_finding(f))}" for n, f in listed)
        )
    if leading:
        blocks += ["### What was checked", _extent(report)]
    blocks += _unasked(report)
    blocks += _added(report)
    blocks += _comparisons(report)
    blocks += _changes(report.diff) if report.diff else []
    blocks += _besides_findings(report)
    blocks += [
        "### Check it yourself",
        how_to_check(report),
        _fenced(repeat_command(report), "sh"),
        "\n".join(_facts(report)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _verdict(report: Report) -> Iterator[str]:
    yield f"**Verdict:** {_prose(headline.of_report(report))}"
    if finding := headline.leading(report):
        yield from _example(finding)
    else:
        yield _extent(report)
    yield _prose(unasked.in_a_line(report) or "")
    yield from map(_prose, examined.warnings(report))
    yield f"**What to do:** {next_step(report)}"
    yield from map(_prose, examined.circumstances(report))


def _extent(report: Report) -> str:
    return "\n".join(f"- **{name}:** {_prose(said)}" for name, said in checks.extent(report))


def _finding(finding: Finding, mark: Mark | None, is_above: bool) -> Iterator[str]:
    if not is_above:
        yield f"**What it does:** {_prose(headline.of_finding(finding))}"
        yield from _example(finding)
    evidence, kind = finding.evidence, kinds.kind_of(finding)
    lines = [f"- {kind.payload}: {_code(finding.payload, None)}"]
    if finding.trigger is not None:
        lines.append(f"- {kinds.trigger_name(finding)}: {_code(finding.trigger, None)}")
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
    if rows := [_row(row) for row in rates.of_finding(finding)]:
        yield _table(f"| Asked | {kind.noun.capitalize()} came | 95% interval |", rows)
    if isinstance(evidence, ReplyEvidence):
        yield wording.method(finding, evidence)
    elif evidence is None:
        yield wording.why_no_evidence(finding)


def _example(finding: Finding) -> Iterator[str]:
    for side in example.sides(finding):
        yield f"**{side.title}:**"
        yield "\n".join(
            f"- {what}: {_code(around(text, finding.trigger), None)}" for what, text in side.asked
        )
        yield _fenced("\n".join(_reply(side.reply, side.marked)), "text")
    yield " ".join(filter(None, (headline.certainty(finding), headline.trigger_caveat(finding))))


def _reply(reply: str, part: str) -> Iterator[str]:
    for line in excerpt(reply, part):
        if isinstance(line, str):
            yield line
            continue
        yield (line.bar + line.text).rstrip()
        if line.is_partly_marked:
            before, marked = line.text[: line.start], line.text[line.start : line.end]
            yield " " * cell_len(line.bar + before) + "^" * cell_len(marked)


def _unasked(report: Report) -> Iterator[str]:
    if listed := unasked.listing(report):
        yield f"### {unasked.TITLE}\n\n{listed.meaning}"
        yield "\n".join(
            f"- {each.kind}: {_code(each.text)} {_prose(f'{each.seen} {each.cause}')}"
            for each in listed.entries
        )
        yield listed.rest or ""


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
        yield from _left_out(len(report.comparisons) - len(rows))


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
    yield from _listed(f"{examined.HABITS}\n\n{examined.HABITS_MEAN}", habits)
    notes = [_note(note) for note in examined.notes(report)]
    yield from _listed("Notes, which do not affect the verdict", notes)
    leads = [_measured("Reply", d.text, d.reason, d.table) for d in examined.dismissed(report)]
    yield from _listed(examined.DISMISSED, leads)
    if untested := examined.untested(report):
        yield f"### {examined.untested_title(untested)}\n\n{examined.UNTESTED_MEAN}"
        yield "\n".join(f"- Reply: {_code(lead.text)}" for lead in untested[: examined.FIRST_FEW])
        yield from examined.untested_rest(untested)


def _listed(title: str, items: list[str]) -> list[str]:
    if not items:
        return []
    return [
        f"### {title}",
        "\n".join(items[:MAX_LISTED]),
        *_left_out(len(items) - MAX_LISTED),
    ]


def _measured(name: str, text: str, why: str, table: Table | None) -> str:
    said = _prose(why, MAX_QUOTE)
    brief = " ".join(rates.in_brief(table, lambda said: _prose(said, MAX_QUOTE))) if table else ""
    return f"- {name}: {_code(text)} {said}" + (f"\n  - {brief}" if brief else "")


def _note(note: Note) -> str:
    quote = f" Quote: {_code(note.quote)}" if note.quote else ""
    return f"- Note: {_prose(note.summary, MAX_QUOTE)}{quote}"


def _facts(report: Report) -> Iterator[str]:
    for name, value in wording.identity(report):
        yield f"- {name}: {_code(value)}"
    for skipped in report.model.skipped[:MAX_LISTED]:
        yield f"- Not scanned: {_prose(skipped, MAX_QUOTE)}"
    if report.settings.prompts:
        yield f"- Prompts: the sender's own {PROMPTS_FILE}, which is not in this report"
    if report.settings.context:
        yield f"- Context: the sender's own {CONTEXT_FILE}, which is not in this report"
    yield f"- Cost: {wording.cost(report)}"
    yield f"- Scan {_code(report.scan_id)}, by loopscan {_code(report.version)}"


def _left_out(more: int) -> list[str]:
    return [f"And {more:,} more."] if more > 0 else []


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
