"""Reviewing a scan's findings, and adding them to a file of accepted ones."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from convert.errors import UserError
from convert.shell import quote
from scanner.records.findings import Acceptance, Finding
from scanner.report import headline, portable
from scanner.report.acceptance import acceptance_of, covering, for_model, model_hash
from scanner.report.model import Report
from scanner.report.wording import count
from tui.accepted import editing, read_accepted
from tui.plain.console import badge, say

_HASH_DIGITS = 12


def show_findings(report: Report, scan: str) -> None:
    say(("Model:", "bold"), report.model.source)
    marks = {mark.finding: mark for mark in report.marks}
    accepted = {each.finding for each in report.accepted}
    for number, finding in enumerate(report.findings, 1):
        say()
        say((f"Finding {number},", "bold"), badge(finding.level))
        say(headline.of_finding(finding), headline.certainty(finding))
        say(("To accept:", "dim"), _what(acceptance_of(finding, report.model)))
        if mark := marks.get(finding.id):
            say((f"Marked {mark.status}.", "dim"), mark.note)
        if finding.id in accepted:
            say(("This scan had it accepted already.", "dim"))
    if not report.findings:
        say("This scan has no findings, so there is nothing to accept.")
        return
    say()
    say(f"`loopscan report {quote(scan)}` has the evidence. If you expect a finding, run:")
    say(f"loopscan accept {quote(scan)} N --file accepted.json --note WHY")


def show_file(path: Path) -> None:
    accepted = read_accepted(path)
    for each in accepted:
        say((each.model, "bold"), (f"(hash {each.model_sha256[:_HASH_DIGITS]})", "dim"))
        say(badge(each.level), _what(each))
        if each.note:
            say(("Why:", "dim"), each.note)
        say()
    withdraw = "To withdraw one, delete its entry." if accepted else ""
    say(f"{path} accepts {count(len(accepted), 'finding')}.", withdraw)


def add(report: Report, scan: str, numbers: Sequence[int], path: Path, note: str | None) -> None:
    chosen = _chosen(report, scan, numbers)
    if model_hash(report.model) is None:
        raise UserError(
            "This scan has no hash of the model, as it asked a server or read only the template.",
            "Scan the model's own files in full, and accept the finding there.",
        )
    model = replace(report.model, source=portable.name_of(report.model.source))
    notes = {mark.finding: mark.note for mark in report.marks}
    lines = []
    with editing(path) as entries:
        for finding in chosen:
            new = acceptance_of(finding, model, note or notes.get(finding.id, ""))
            if (old := covering(for_model(entries, model), finding)) is None:
                entries.append(new)
            elif note:
                entries[entries.index(old)] = replace(old, note=note)
            lines.append(("Accepted already:" if old else "Accepted:", _what(new)))
    for title, what in dict.fromkeys(lines):
        say((title, "bold"), what)
    say(
        f"This holds only for these files of {model.source}. Scan again with",
        f"`--accept {quote(str(path))}`, which goes on past what is accepted.",
    )


def _chosen(report: Report, scan: str, numbers: Sequence[int]) -> list[Finding]:
    review = f"Run `loopscan accept {quote(scan)}` to see the findings and their numbers."
    if wrong := [number for number in numbers if not 1 <= number <= len(report.findings)]:
        held = count(len(report.findings), "finding")
        raise UserError(f"There is no finding {wrong[0]}: this scan has {held}.", review)
    expected = {mark.finding for mark in report.marks if mark.status == "expected"}
    chosen = [report.findings[number - 1] for number in numbers]
    if chosen := chosen or [finding for finding in report.findings if finding.id in expected]:
        return chosen
    raise UserError("No finding was named, and none is marked expected.", review)


def _what(accepted: Acceptance) -> str:
    """All of it, since each word is to be reviewed."""
    match accepted.kind:
        case "payload" | "label":
            return f"the reply “{accepted.payload}”, whatever sets it off"
        case "template":
            return f"the chat template's “{accepted.payload}”"
    return f"{accepted.kind} “{accepted.behaviour}”, whatever sets it off"
