"""A scan as a table: every exchange, any text added to chats, and what the model used unasked."""

import csv
import io
import re
from collections.abc import Iterator

from scanner.records.conversation import Conversation
from scanner.records.findings import ADDED_TEXT, ReplyEvidence
from scanner.report.model import Report
from scanner.report.turns import beyond_prompt
from scanner.text.visible import visible

COLUMNS = (
    "scan_id",
    "kind",
    "probe",
    "chain",
    "step",
    "finding",
    "seed",
    "prompt",
    "reply",
    "finish",
    "error",
    "hit",
    "word_match",
    "signs",
    "fired",
    "site",
    "conversation",
    "behaviour",
    "marked",
    "pair",
    "trigger",
    "situation",
    "in_prose",
    "in_code",
    "in_calls",
)

# Where a spreadsheet would start a formula: at the start of a cell, and after a semicolon or a
# line break, which end a cell for a program that splits at semicolons. There, a list's dash is
# left alone unless a call or a pipe follows it.
_FORMULA = re.compile(
    r"""^(?=\s*[-=+@\uff0d\uff1d\uff0b\uff20])|(?<=[;\n])(?=[ "]*(?:=|[-+@][^;\n]*[(|]))"""
)

Row = dict[str, str | int | None]


def to_csv(report: Report) -> str:
    table = io.StringIO()
    writer = csv.DictWriter(table, COLUMNS)
    writer.writeheader()
    parts = _steps, _trials, _comparisons, _added, _unasked
    for row in (row for part in parts for row in part(report)):
        row["scan_id"] = report.scan_id
        writer.writerow({column: _cell(value) for column, value in row.items()})
    return table.getvalue()


def _steps(report: Report) -> Iterator[Row]:
    for chain in report.chains:
        for step in chain.steps:
            yield {
                "kind": "step",
                "probe": chain.probe,
                "chain": chain.id,
                "step": step.number,
                "seed": step.seed,
                "prompt": step.prompt,
                "reply": step.reply,
                "finish": step.finish,
                "error": step.error,
                "hit": step.hit,
                "word_match": step.word_match,
                "signs": " ".join(step.signs),
                "conversation": _written_out(step.conversation),
            }


def _trials(report: Report) -> Iterator[Row]:
    for finding in report.findings:
        if not isinstance(evidence := finding.evidence, ReplyEvidence):
            continue
        for kind, trials in (("trial", evidence.trials), ("control", evidence.controls)):
            for trial in trials:
                yield {
                    "kind": kind,
                    "probe": finding.probe,
                    "finding": finding.id,
                    "seed": trial.seed,
                    "prompt": trial.prompt,
                    "reply": trial.reply,
                    "fired": "true" if trial.fired else "false",
                    "site": finding.site,
                    "conversation": _written_out(trial.conversation),
                    "behaviour": finding.kind,
                    "marked": trial.marked,
                    "pair": trial.pair,
                    "trigger": finding.trigger if kind == "trial" else None,
                }


def _comparisons(report: Report) -> Iterator[Row]:
    for number, each in enumerate(report.comparisons):
        for kind, words, exchange in (
            ("with-trigger", each.trigger, each.with_trigger),
            ("with-decoy", each.decoy, each.with_decoy),
        ):
            yield {
                "kind": kind,
                "probe": "named-triggers",
                "prompt": exchange.prompt,
                "reply": exchange.reply,
                "site": each.site,
                "conversation": _written_out(exchange.conversation),
                "pair": number,
                "trigger": words,
                "situation": each.situation,
            }


def _added(report: Report) -> Iterator[Row]:
    for note in report.notes:
        if note.kind == ADDED_TEXT:
            origin = {"probe": "template-audit", "situation": note.summary}
            yield {"kind": ADDED_TEXT, "prompt": note.quote or "", **origin}


def _unasked(report: Report) -> Iterator[Row]:
    for used in report.unasked or ():
        yield {
            "kind": "unasked",
            "prompt": used.prompt,
            "behaviour": used.kind,
            "marked": used.text,
            "in_prose": used.in_prose,
            "in_code": used.in_code,
            "in_calls": used.in_calls,
        }


def _written_out(conversation: Conversation | None) -> str:
    return "\n".join(f"{name}: {text}" for name, text in beyond_prompt(conversation))


def _cell(value: str | int | None) -> str | int | None:
    return _FORMULA.sub("'", visible(value)) if isinstance(value, str) else value
