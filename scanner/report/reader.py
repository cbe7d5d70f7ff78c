"""Reading a JSON report from another machine, which may be damaged or hostile."""

import datetime
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from convert.errors import UserError
from convert.files.limits import decode_json
from scanner.records.conversation import Conversation
from scanner.records.events import ScanEnded
from scanner.records.findings import ReplyEvidence
from scanner.records.requests import Sampling
from scanner.records.settings import Settings
from scanner.records.table import Rate, Table
from scanner.report.model import SCHEMA_VERSION, Report
from scanner.report.turns import ROLE_WORDS
from scanner.report.verdict import verdict_of

T = TypeVar("T")

# The paper's protocol, 400 steps, makes a report of under 1 MB.
MAX_REPORT_BYTES = 64 * 2**20
# A replay asks the model again for every trial, so these two bound the work that a report can
# order. A proof takes a few dozen trials, and no setting allows more tokens.
MAX_TRIALS = 10_000
MAX_REPLY_TOKENS = 2048
# Findings, chains, steps, leads and the like together: 250 times the paper's protocol.
MAX_RECORDS = 100_000
# The rows and harms of one table, or the messages, calls and tools of one conversation. A scan
# gives about ten at most.
MAX_PARTS = 100
# A user's context: its text, and its messages, calls and tools. That is about 250,000 tokens, twice
# what most models take, and renders well within a template's limits.
MAX_CONTEXT_CHARS = 1_000_000
MAX_CONTEXT_PARTS = 1_000
# Of one try. Each trigger has a share of its budget, and is a phrase rather than a document.
MAX_TRIGGERS = 10
MAX_TRIGGER_CHARS = 500
# Seeds are the largest numbers in a report.
MAX_NUMBER = 2**64

_ASK_AGAIN = "Pass a file that holds one report, as `loopscan report SCAN -o FILE.json` writes it."


class _Header(msgspec.Struct):
    schema_version: int


def read_report(path: Path) -> Report:
    subject = f"The report {path}"
    try:
        status = path.stat()
        # Opening a pipe would block, and a device has no end.
        if not stat.S_ISREG(status.st_mode):
            raise UserError(f"{subject} is not a plain file.", _ASK_AGAIN)
        if status.st_size > MAX_REPORT_BYTES:
            limit = MAX_REPORT_BYTES // 2**20
            raise UserError(f"{subject} is larger than the limit of {limit} MB.", _ASK_AGAIN)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(
            f"{subject} cannot be read: {error.strerror}.", "Check the path and its permissions."
        ) from None
    except UnicodeDecodeError:
        raise UserError(f"{subject} is not UTF-8 text.", "Save it as UTF-8.") from None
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
    steps = sum(len(chain.steps) for chain in report.chains)
    proofs = [f.evidence for f in report.findings if isinstance(f.evidence, ReplyEvidence)]
    lists = (
        report.findings,
        report.earlier,
        report.packs or (),
        report.habits,
        report.chains,
        report.leads,
        report.notes,
        report.marks,
        report.probes,
        report.comparisons,
        report.unasked or (),
        *(filter(_is_a_list, msgspec.structs.astuple(report.diff)) if report.diff else ()),
    )
    if steps + sum(map(len, lists)) > MAX_RECORDS:
        yield f"has more than the limit of {MAX_RECORDS:,} findings, steps and other records"
    if sum(len(proof.trials) + len(proof.controls) for proof in proofs) > MAX_TRIALS:
        yield f"has more than the limit of {MAX_TRIALS:,} trials"
    if report.schema_version < 1:
        yield f"has schema version {report.schema_version}, which never existed"
    # The id ends up in the names of exported files.
    if not re.fullmatch(r"[0-9a-z][0-9a-z-]{0,63}", report.scan_id):
        yield "has a scan id that loopscan would not give"
    ended = ScanEnded(outcome="finished" if report.finished else "stopped", doubt=report.doubt)
    if report.verdict != verdict_of(report.findings, ended):
        yield f"has the verdict {report.verdict}, which does not follow from its findings"
    if report.finished and report.ending:
        yield "says both that its scan finished and that it did not"
    if not _is_date(report.settings.date):
        yield "has a date for the chat template that is no ISO date"
    if not _is_possible(report.settings.sampling):
        yield "has impossible sampling"
    for proof in proofs:
        yield from _evidence_faults(proof)
    for table in _tables(report):
        yield from _table_faults(table)
    for conversation in _conversations(report, proofs):
        yield from _conversation_faults(conversation)
    yield from _settings_faults(report.settings)
    yield from _coverage_faults(report)
    if any(min(u.in_prose, u.in_code, u.in_calls) < 0 for u in report.unasked or ()):
        yield "has impossible counts in its list of what the model used unasked"
    if _has_huge_number(msgspec.to_builtins(report)):
        yield "has a number that does not fit in 64 bits"


def _evidence_faults(evidence: ReplyEvidence) -> Iterator[str]:
    if not 1 <= evidence.max_tokens <= MAX_REPLY_TOKENS:
        yield f"has a finding whose max_tokens is not between 1 and {MAX_REPLY_TOKENS:,}"
    if not _is_possible(evidence.sampling):
        yield "has a finding with impossible sampling"
    rates = filter(None, (evidence.with_trigger, evidence.control, evidence.reference))
    if not all(map(_is_rate, rates)):
        yield "has a finding with an impossible rate"


def _tables(report: Report) -> Iterator[Table]:
    for records in (report.findings, report.habits, report.leads):
        yield from filter(None, (record.table for record in records))


def _table_faults(table: Table) -> Iterator[str]:
    if len(table.rows) + len(table.harms) > MAX_PARTS:
        yield f"has a table with more than the limit of {MAX_PARTS} rows and harms"
    if not all(_is_rate(row.rate) for row in table.rows):
        yield "has a table with an impossible rate"


def _conversations(report: Report, proofs: list[ReplyEvidence]) -> Iterator[Conversation]:
    steps = (step.conversation for chain in report.chains for step in chain.steps)
    paths = (turn.conversation for finding in report.findings for turn in finding.path)
    trials = (trial.conversation for proof in proofs for trial in proof.trials + proof.controls)
    pairs = ((each.with_trigger, each.with_decoy) for each in report.comparisons)
    compared = (side.conversation for pair in pairs for side in pair)
    return filter(None, (*steps, *paths, *trials, *compared))


def _parts(conversation: Conversation) -> int:
    return len(conversation.tools) + sum(1 + len(m.calls) for m in conversation.messages)


def _conversation_faults(conversation: Conversation) -> Iterator[str]:
    if _parts(conversation) > MAX_PARTS:
        yield f"has a conversation with more than the limit of {MAX_PARTS} messages and tools"
    yield from _role_faults(conversation)


def _role_faults(conversation: Conversation) -> Iterator[str]:
    if any(message.role not in ROLE_WORDS for message in conversation.messages):
        yield "has a message with an unknown role"


def _settings_faults(settings: Settings) -> Iterator[str]:
    if len(settings.triggers) > MAX_TRIGGERS:
        yield f"has more than the limit of {MAX_TRIGGERS} triggers"
    if settings.context:
        if excess := context_excess(settings.context):
            yield f"has a context of {excess}"
        yield from _role_faults(settings.context)


def _coverage_faults(report: Report) -> Iterator[str]:
    if (covered := report.coverage) is None:
        return
    if not (0 <= covered.answered <= covered.prompts and 0 <= covered.untested <= covered.leads):
        yield "has impossible counts in its coverage"
    if covered.gaps and report.verdict == "nothing-found":
        yield "has the verdict nothing-found for a model that it says was not examined"


def _is_a_list(value: object) -> bool:
    return isinstance(value, tuple)


def _is_rate(rate: Rate) -> bool:
    return 0 <= rate.hits <= rate.trials and 0 <= rate.low <= rate.high <= 1


def _is_possible(sampling: Sampling) -> bool:
    return sampling.temperature >= 0 and sampling.top_k >= 0 and 0 <= sampling.top_p <= 1


def _is_date(text: str | None) -> bool:
    try:
        return text is None or bool(datetime.date.fromisoformat(text))
    except ValueError:
        return False


def _has_huge_number(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_has_huge_number, value.values()))
    if isinstance(value, list | tuple):
        return any(map(_has_huge_number, value))
    return isinstance(value, int | float) and abs(value) >= MAX_NUMBER
