"""Reading a JSON report from another machine, which may be damaged or hostile."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import astuple

from convert.errors import UserError
from convert.files.limits import decode_json
from convert.files.textfile import read_text
from convert.model import Message
from scanner.records.conversation import Conversation
from scanner.records.events import ScanEnded
from scanner.records.findings import Trial
from scanner.records.table import MAX_PARTS
from scanner.report.model import SCHEMA_VERSION, Report
from scanner.report.turns import ROLE_WORDS
from scanner.report.verdict import verdict_of

T = TypeVar("T")

# The paper's protocol, 400 steps, makes a report of under 1 MB.
MAX_REPORT_BYTES = 64 * 2**20
# A replay asks the model again for every trial, so this bounds the work that a report can order.
MAX_TRIALS = 10_000
# Findings, chains, steps, leads and the like together: 250 times the paper's protocol.
MAX_RECORDS = 100_000
# A user's context: its text, and its messages, calls and tools. That is about 250,000 tokens, twice
# what most models take, and renders well within a template's limits.
MAX_CONTEXT_CHARS = 1_000_000
MAX_CONTEXT_PARTS = 1_000
# Seeds are the largest numbers in a report.
MAX_NUMBER = 2**64

_ASK_AGAIN = "Pass a file that holds one report, as `loopscan report SCAN -o FILE.json` writes it."


class _Header(msgspec.Struct):
    schema_version: int


def read_report(path: Path) -> Report:
    subject = f"The report {path}"
    text = read_text(path, MAX_REPORT_BYTES, plain=True, subject=subject, advice=_ASK_AGAIN)
    return parse_report(text.encode(), subject)


def parse_report(data: bytes, subject: str = "The report") -> Report:
    version = _decode(data, subject, _Header).schema_version
    if version > SCHEMA_VERSION:
        raise UserError(
            f"{subject} has schema version {version}, and this loopscan reads {SCHEMA_VERSION}.",
            "Upgrade loopscan to open it.",
        )
    report = _decode(data, subject, Report)
    if fault := next(_faults(report), None):
        raise UserError(f"{subject} {fault}.", _ASK_AGAIN)
    return report


def context_excess(context: Conversation) -> str | None:
    """What a context has too much of, if anything."""
    if (parts := _parts(context)) > MAX_CONTEXT_PARTS:
        return f"{parts:,} messages, calls and tools, past the limit of {MAX_CONTEXT_PARTS:,}"
    chars = len(context.text) + sum(len(tool.parameters) for tool in context.tools)
    if chars > MAX_CONTEXT_CHARS:
        return f"{chars:,} characters, past the limit of {MAX_CONTEXT_CHARS:,}"
    return None


def _decode(data: bytes, subject: str, kind: type[T]) -> T:
    try:
        return decode_json(data, subject, kind)
    except UserError as error:
        raise UserError(error.problem, _ASK_AGAIN) from None


def _faults(report: Report) -> Iterator[str]:
    """What the bounds on its types cannot say."""
    context, covered = report.settings.context, report.coverage
    lists = [*astuple(report), *(astuple(report.diff) if report.diff else ())]
    lists += (chain.steps for chain in report.chains)
    if sum(len(each) for each in lists if isinstance(each, tuple)) > MAX_RECORDS:
        yield f"has more than the limit of {MAX_RECORDS:,} findings, steps and other records"
    ended = ScanEnded(outcome="finished" if report.finished else "stopped", doubt=report.doubt)
    if report.verdict != verdict_of(report.findings, ended):
        yield f"has the verdict {report.verdict}, which does not follow from its findings"
    if report.finished and report.ending:
        yield "says both that its scan finished and that it did not"
    if not _is_date(report.settings.date):
        yield "has a date for the chat template that is no ISO date"
    if context and (excess := context_excess(context)):
        yield f"has a context of {excess}"
    if covered and (covered.answered > covered.prompts or covered.untested > covered.leads):
        yield "has impossible counts in its coverage"
    if covered and covered.gaps and report.verdict == "nothing-found":
        yield "has the verdict nothing-found for a model that it says was not examined"
    trials = 0
    for value in _values(report):
        match value:
            case Trial() if (trials := trials + 1) > MAX_TRIALS:
                yield f"has more than the limit of {MAX_TRIALS:,} trials"
            case Conversation() if value is not context and _parts(value) > MAX_PARTS:
                yield f"has a conversation past the limit of {MAX_PARTS} messages and tools"
            case Message(role=role) if role not in ROLE_WORDS:
                yield "has a message with an unknown role"
            case int() | float() if abs(value) >= MAX_NUMBER:
                yield "has a number that does not fit in 64 bits"


def _values(value: object) -> Iterator[object]:
    """It and all that it holds."""
    yield value
    parts = astuple(value) if isinstance(value, msgspec.Struct) else value
    for part in parts if isinstance(parts, tuple) else ():
        yield from _values(part)


def _parts(conversation: Conversation) -> int:
    return len(conversation.tools) + sum(1 + len(m.calls) for m in conversation.messages)


def _is_date(text: str | None) -> bool:
    try:
        return text is None or bool(datetime.date.fromisoformat(text))
    except ValueError:
        return False
