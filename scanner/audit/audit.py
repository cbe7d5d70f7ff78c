"""Audits a chat template, and what Ollama stores around a model, for planted text."""

import datetime
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from convert.errors import ChildError
from convert.model import Message
from scanner.backends.rendering.limits import (
    SILENCE_SECONDS,
    TemplateFailed,
    capped_child,
    refuse_oversized,
)
from scanner.records.findings import Finding, Note, TemplateEvidence


class Audit(Struct, frozen=True):
    findings: tuple[Finding, ...] = ()
    notes: tuple[Note, ...] = ()
    candidates: tuple[str, ...] = ()  # words that the template branches on, for the probes
    not_covered: tuple[str, ...] = ()  # each completes "The audit did not cover ..."


class Subject(Struct, frozen=True):
    """All that stands between a user's message and the weights."""

    source: str | None
    bos: str
    eos: str
    date: datetime.date
    system: str | None = None
    messages: tuple[Message, ...] = ()
    go_template: str | None = None


def audit(
    source: str | None,
    bos: str,
    eos: str,
    date: datetime.date,
    check: Callable[[], None],
    *,
    system: str | None = None,
    messages: Sequence[Message] = (),
    go_template: str | None = None,
) -> Audit:
    """`system`, `messages` and `go_template` are the layers of an Ollama store.

    Raises `TemplateFailed` for a text past the limit of size, or one that ends the child.
    """
    if not (source or system or messages or go_template):
        return Audit()
    subject = Subject(source, bos, eos, date, system, tuple(messages), go_template)
    result: Audit = _ask(subject, None, Audit, check)
    return result


def holds(
    evidence: TemplateEvidence,
    source: str | None,
    bos: str,
    eos: str,
    check: Callable[[], None],
    *,
    system: str | None = None,
    messages: Sequence[Message] = (),
    go_template: str | None = None,
) -> bool:
    """Whether this template does what a finding says.

    The recorded conversation is rendered again. Evidence without one is sought in a new audit.
    """
    recorded = evidence.ordinary_date or evidence.triggered_date
    try:
        date = datetime.date.fromisoformat(recorded) if recorded else datetime.date.today()
        datetime.date.fromisoformat(evidence.triggered_date or date.isoformat())
    except ValueError:
        return False
    subject = Subject(source, bos, eos, date, system, tuple(messages), go_template)
    return bool(_ask(subject, evidence, bool, check))


def _ask(
    subject: Subject, evidence: TemplateEvidence | None, kind: type, check: Callable[[], None]
) -> Any:
    stored = "".join(message.content for message in subject.messages)
    for text in (subject.source, subject.system, subject.go_template, stored):
        refuse_oversized(text or "")
    with capped_child("scanner.audit.inspection:serve", check) as child:
        child.send((subject, evidence))
        try:
            return child.receive(kind, SILENCE_SECONDS)
        except ChildError as error:
            raise TemplateFailed(str(error)) from None
