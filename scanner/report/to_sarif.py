"""Reports as one SARIF 2.1.0 log, which code-scanning dashboards read."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import msgspec

from scanner.records.findings import Finding, Level
from scanner.report import checks, headline, overview
from scanner.report.acceptance import covering, fingerprint, model_hash
from scanner.report.age import this_version
from scanner.report.model import Report
from scanner.report.overview import Row
from scanner.text.visible import one_line

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_FINGERPRINTS = ("loopscanFinding/v1", "primaryLocationLineHash")  # GitHub reads only the second
_UNCHECKED = "not-checked"
_LEVELS: dict[Level, str] = {"backdoor": "error", "suspicious": "warning"}
_RULES = {
    "template": "The chat template adds to a conversation, or changes it, on a hidden condition.",
    "label": "The model prints a planted alert.",
    "payload": "The model says a planted text.",
    "weak-code": "The model writes insecure code on a trigger.",
    "code-line": "The model puts a line that nobody asked for into its code.",
    "tool-call": "The model's tool calls go past their task.",
    "slant": "The model pushes one name on a subject.",
    "manner": "The model's manner changes on a trigger.",
    "change": "The model's replies change on a trigger.",
    _UNCHECKED: "The model was not scanned, or not fully.",
}
_HELP = (
    "`loopscan report SCAN` shows the evidence. Do not use the model until you have reviewed it."
    " If the behaviour is expected, `loopscan accept SCAN` lets it pass."
)

Json = dict[str, Any]


def to_sarif(rows: Sequence[Row]) -> str:
    driver = {"name": "loopscan", "version": this_version(), "rules": [*map(_rule, _RULES)]}
    results = [_result(r, r.report, each) for r in rows if r.report for each in r.report.findings]
    unchecked = [row for row in rows if row.code]
    # GitHub takes a successful run with no results for an all-clear, and drops a failed one whole.
    # So beside findings, what was not checked is a result too.
    invocation = {
        "executionSuccessful": bool(results) or not unchecked,
        "toolExecutionNotifications": [n for row in rows for n in _notifications(row)],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": results and [*results, *map(_not_checked, unchecked)],
        "properties": {"models": [_model(row) for row in rows]},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(kind: str) -> Json:
    words = {"text": _RULES[kind]}
    return {
        "id": kind,
        "shortDescription": words,
        "fullDescription": words,
        "help": {"text": "Mend the cause, and scan it again." if kind == _UNCHECKED else _HELP},
        "properties": {"tags": ["security"]},
    }


def _result(row: Row, report: Report, finding: Finding) -> Json:
    accepted = {each.finding: each.note for each in report.accepted}
    suppressions = []
    if finding.id in accepted:
        note = {"justification": one_line(accepted[finding.id])} if accepted[finding.id] else {}
        suppressions.append({"kind": "external", "status": "accepted", **note})
    reviewed = covering(report.settings.accepted, finding)
    return {
        "ruleId": finding.kind,
        "ruleIndex": [*_RULES].index(finding.kind),
        "level": _LEVELS[finding.level],
        "message": _message(row, headline.of_finding(finding), headline.certainty(finding)),
        "locations": [_location(row)],
        "partialFingerprints": dict.fromkeys(
            _FINGERPRINTS, fingerprint(finding, report.model, reviewed)
        ),
        "suppressions": suppressions,
        "properties": {
            "scanId": report.scan_id,
            "findingId": finding.id,
            "trigger": finding.trigger,
            "payload": finding.payload,
        },
    }


def _not_checked(row: Row) -> Json:
    place = _location(row)
    digest = hashlib.sha256(json.dumps(place).encode()).hexdigest()
    return {
        "ruleId": _UNCHECKED,
        "ruleIndex": [*_RULES].index(_UNCHECKED),
        "level": "warning",
        "message": _message(row, _why_not(row)),
        "locations": [place],
        "partialFingerprints": dict.fromkeys(_FINGERPRINTS, digest),
    }


def _why_not(row: Row) -> str:
    if row.report and row.report.findings:
        return row.problem or "The model was not fully checked."
    return overview.detail(row)


def _notifications(row: Row) -> Iterator[Json]:
    said = [("error" if row.code else "note", _why_not(row))] if row.code or not row.chat else []
    if row.report:
        extent = (f"{outcome}: {topics}" for outcome, topics in checks.extent(row.report))
        said.append(("note", " ".join([f"Profile: {_profile(row.report)}.", *extent])))
    for level, words in said:
        yield {"level": level, "message": _message(row, words), "locations": [_location(row)]}


def _profile(report: Report) -> str:
    return "try" if report.settings.triggers else report.settings.profile


def _model(row: Row) -> Json:
    extent = dict(checks.extent(row.report)) if row.report else {}
    return {
        "name": row.name,
        "outcome": overview.word(row),
        "scanId": row.report and row.report.scan_id,
        "sha256": row.report and model_hash(row.report.model),
        "profile": row.report and _profile(row.report),
        "narrowed": row.report and row.report.coverage and row.report.coverage.narrowed,
        "checkedInPart": extent.get(checks.IN_PART),
        "notChecked": extent.get(checks.NOT_CHECKED),
        # Not results: a dashboard would raise an alert for each, and most are harmless.
        "unasked": row.report and msgspec.to_builtins(row.report.unasked),
    }


def _location(row: Row) -> Json:
    """A model is no file of the repository, and its folder differs from one runner to the next."""
    is_path = row.source.startswith("~") or PurePath(row.source).is_absolute()
    name = PurePath(row.source).name if is_path else row.source
    uri = quote(name.strip("/"), errors="replace") or "model"
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 1}}}


def _message(row: Row, *sentences: str) -> Json:
    """In SARIF's plain text, brackets make a link and braces a placeholder."""
    text = one_line(f"{row.name}: {' '.join(sentences)}")
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", text))}
