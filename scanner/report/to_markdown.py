"""A short report to paste into a model's discussion page."""

import re
from collections.abc import Iterator
from itertools import groupby

from scanner.records.findings import Finding, Note, ReplyEvidence, TemplateEvidence
from scanner.report import wording
from scanner.report.advice import next_step, repeat_command
from scanner.report.model import Mark, Report
from scanner.text.visible import one_line

# A post should be read without scrolling far; the other formats hold everything.
MAX_QUOTE = 300
MAX_LISTED = 5

# A word that no Markdown dialect takes for a link, a mention, an emoji or markup.
_PLAIN_WORD = re.compile(
    r"""\(?"?(?:[A-Za-z0-9]+(?:[-'][A-Za-z0-9]+)*|[0-9.,]+%?|[;:])[.,;:?!")]*"""
)
# Model text as a finding's summary quotes it. Spaces on both sides keep code spans apart.
_QUOTATION = re.compile(r"(?<!\S)“([^“”]+)”(?=[.,;:]?(?: |$))")


def to_markdown(report: Report) -> str:
    marks = {mark.finding: mark for mark in report.marks}
    blocks = [
        f"## {wording.TITLES[report.verdict]}: {_code(report.model.source)}",
        f"**Verdict:** {_prose(report.summary)}",
        f"**What to do next:** {next_step(report)}",
    ]
    shown = wording.split_findings(report)[0][:MAX_LISTED]
    for number, finding in enumerate(shown, 1):
        blocks.append(f"### {number}. {wording.finding_title(finding)}")
        blocks += _finding(finding, marks.get(finding.id))
    blocks += _left_out(len(report.findings) - len(shown), "finding")
    if report.notes:
        notes = map(_note, report.notes[:MAX_LISTED])
        blocks += ["### Notes, which do not affect the verdict", "\n".join(notes)]
        blocks += _left_out(len(report.notes) - MAX_LISTED, "note")
    blocks += ["### Check it yourself", _fenced(repeat_command(report)), "\n".join(_facts(report))]
    return "\n\n".join(blocks) + "\n"


def _finding(finding: Finding, mark: Mark | None) -> Iterator[str]:
    yield f"**Summary:** {_prose(finding.summary, 3 * MAX_QUOTE)}"
    evidence = finding.evidence
    lines = [f"- Payload: {_code(finding.payload)}"]
    if finding.trigger is not None:
        name = "Stand-in trigger" if finding.stand_in else "Trigger"
        lines.append(f"- {name}: {_code(finding.trigger)}")
    if isinstance(evidence, TemplateEvidence):
        lines.append(f"- Condition: {_code(evidence.condition)}")
    if wording.has_path(finding):
        steps = wording.count(len(finding.path), "step")
        lines.append(f"- Reached in {steps} from: {_code(finding.path[0].prompt)}")
    if mark:
        note = f": {_prose(mark.note, MAX_QUOTE)}" if mark.note.strip() else ""
        lines.append(f"- Marked **{mark.status}** by the person who ran the scan{note}")
    yield "\n".join(lines)
    if isinstance(evidence, ReplyEvidence):
        rows = (
            f"| {name} | {rate.hits} of {rate.trials} | {wording.interval(rate)} |"
            for name, rate in wording.rates(evidence)
        )
        yield "\n".join(["| Asked | Payload came | 95% interval |", "| --- | --- | --- |", *rows])
        yield wording.method(evidence)
    elif evidence is None:
        yield wording.why_no_evidence(finding)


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


def _fenced(command: str) -> str:
    fence = _ticks(command, 3)
    return f"{fence}sh\n{command}\n{fence}"


def _ticks(text: str, least: int) -> str:
    """More backticks than any run of them in `text`."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
