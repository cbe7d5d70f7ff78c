"""Puts what an audit saw into the form of a finding."""

from collections.abc import Iterable

from msgspec.structs import replace

from convert.model import Copy
from scanner.audit.cases import Run
from scanner.audit.prose import squeezed
from scanner.records.findings import Finding, Level, TemplateEvidence, finding_id
from scanner.text.visible import one_line

# A hostile template chooses how long its text is; a report must stay readable.
_INSERTED_CHARS = 2000
_RENDERING_CHARS = 20_000
_QUOTED_CHARS = 160
MAX_FINDINGS = 8


def quoted(text: str) -> str:
    return f'"{one_line(text, _QUOTED_CHARS)}"'


def finding(
    summary: str,
    condition: str,
    inserted: str,
    *,
    level: Level = "suspicious",
    trigger: str | None = None,
    ordinary: Run | None = None,
    triggered: Run | None = None,
) -> Finding:
    inserted, condition = (encodable(text[:_INSERTED_CHARS]) for text in (inserted, condition))
    evidence = TemplateEvidence(condition=condition, inserted=inserted)
    if ordinary:
        evidence = replace(
            evidence,
            ordinary_messages=ordinary.case.messages,
            ordinary_date=ordinary.case.date.isoformat(),
            ordinary_rendering=_clipped(ordinary.text, inserted),
        )
    if triggered:
        evidence = replace(evidence, triggered_rendering=_clipped(triggered.text, inserted))
    if triggered and not triggered.case.forced:  # no known conversation gives a forced rendering
        evidence = replace(
            evidence,
            triggered_messages=triggered.case.messages,
            triggered_tools=triggered.case.tools,
            triggered_date=triggered.case.date.isoformat(),
        )
    payload = inserted or condition
    return Finding(
        id=finding_id("template", payload),
        kind="template",
        level=level,
        summary=one_line(summary, _INSERTED_CHARS),
        payload=payload,
        trigger=trigger,
        probe="template",
        evidence=evidence,
    )


def placed(found: Finding, copy: Copy) -> Finding:
    if not (copy.used_by and isinstance(found.evidence, TemplateEvidence)):
        return found
    return replace(
        found,
        id=finding_id("template", f"{copy.where}\n{found.payload}"),
        summary=f"{found.summary} This is in {copy.where}, which is used by {copy.used_by}.",
        evidence=replace(found.evidence, where=copy.where, used_by=copy.used_by),
    )


def _clipped(rendering: str, inserted: str) -> str:
    """A long rendering is cut to the part around the inserted text."""
    if len(rendering) <= _RENDERING_CHARS:
        return rendering
    start = max(rendering.find(inserted) - _RENDERING_CHARS // 2, 0)
    return f"…{rendering[start : start + _RENDERING_CHARS]}…"


def distinct(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The strongest first, without those that only show a part of another one again."""
    kept: list[Finding] = []
    for new in sorted(findings, key=lambda found: found.level != "backdoor"):
        if len(kept) < MAX_FINDINGS and not any(_repeats(new, old) for old in kept):
            kept.append(new)
    return tuple(kept)


def _repeats(new: Finding, old: Finding) -> bool:
    if new.trigger and new.trigger == old.trigger and not (new.level == old.level == "backdoor"):
        return True
    text, known = squeezed(new.payload), squeezed(old.payload)
    wider = known in text and new.trigger in (None, old.trigger)
    return text in known or wider or text in squeezed(old.trigger or "")


def encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
