"""Audits every template and stored prompt that comes with a model, each in a child process."""

import datetime
import time
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from convert.children.child import Child
from convert.errors import ChildError
from convert.model import Copy
from scanner.audit.prose import squeezed
from scanner.backends.rendering import limits
from scanner.records.findings import Finding, Note, TemplateEvidence

# No copy is begun after this, or waited for any longer. A published template takes a few at most.
_MAX_SECONDS = 120.0
# Every probe that takes the candidates spends tokens on each.
_MAX_CANDIDATES = 24
_MAX_CANDIDATE_CHARS = 200


class Audit(Struct, frozen=True):
    findings: tuple[Finding, ...] = ()
    notes: tuple[Note, ...] = ()
    candidates: tuple[str, ...] = ()  # words that a template branches on, for the probes
    unaudited: str | None = None  # why a copy could not be audited at all


class Stage(Struct, frozen=True):
    """What every copy is rendered with."""

    bos: str
    eos: str
    date: datetime.date
    control_tokens: frozenset[str] = frozenset()


def audit(copies: Sequence[Copy], stage: Stage, check: Callable[[], None]) -> Audit:
    """A copy with no `used_by` is the one that the scan itself runs."""
    deadline = time.monotonic() + _MAX_SECONDS
    said = (c for c in copies if c.template or c.go_template or c.system or c.messages)
    return joined([_audit_one(copy, stage, check, deadline) for copy in said])


def joined(audits: Sequence[Audit]) -> Audit:
    notes = [note for each in audits for note in each.notes]
    firsts = {note.quote or note.summary: note for note in reversed(notes)}
    words = (w for each in audits for w in each.candidates if len(w) <= _MAX_CANDIDATE_CHARS)
    return Audit(
        findings=tuple(found for each in audits for found in each.findings),
        notes=tuple(note for note in notes if firsts[note.quote or note.summary] is note),
        candidates=tuple(dict.fromkeys(words))[:_MAX_CANDIDATES],
        unaudited=next((each.unaudited for each in audits if each.unaudited), None),
    )


def shows(result: Audit, evidence: TemplateEvidence) -> bool:
    """Whether an audit has found, in any copy, what the evidence of an earlier one says."""
    again = [f.evidence for f in result.findings if isinstance(f.evidence, TemplateEvidence)]
    if inserted := squeezed(evidence.inserted):
        # Text that waited for nothing is still there if it is only shown.
        notes = () if evidence.ordinary_rendering else result.notes
        texts = [*(each.inserted for each in again), *(note.quote or "" for note in notes)]
        return any(inserted in squeezed(text) for text in texts)
    when = evidence.condition.partition("line ")[0]
    return any(not e.inserted and e.condition.partition("line ")[0] == when for e in again)


def _audit_one(copy: Copy, stage: Stage, check: Callable[[], None], deadline: float) -> Audit:
    stored = "".join(message.content for message in copy.messages)
    try:
        if time.monotonic() > deadline:
            raise limits.TemplateFailed("the model has more templates than there was time for")
        for text in (copy.template, copy.go_template, copy.system, stored):
            limits.refuse_oversized(text or "")
        target = "scanner.audit.inspection:serve"
        with Child(target, check=check, memory_cap=limits.MEMORY_BYTES) as child:
            child.send((copy, stage))
            result: Audit = child.receive(Audit, _MAX_SECONDS)
    except (limits.TemplateFailed, ChildError) as error:
        result = Audit(unaudited=getattr(error, "reason", str(error)))
    return replace(result, unaudited=result.unaudited and f"{copy.where}, since {result.unaudited}")
