"""The audit's child: runs every check on a template and on the layers of Ollama's store."""

import contextlib
import datetime
from collections.abc import Iterator

from convert.children.parent import Parent
from scanner.audit import go, syntax
from scanner.audit.alarms import alarms
from scanner.audit.audit import Audit, Subject
from scanner.audit.cases import SETTINGS
from scanner.audit.findings import clipped, distinct, finding, quoted
from scanner.audit.renderings import bench_for, inspect_renderings
from scanner.backends.rendering.limits import TemplateFailed
from scanner.backends.rendering.sandbox import Runaway, Sandbox
from scanner.records.findings import Finding, TemplateEvidence

# Every probe that takes the candidates spends tokens on each.
_MAX_CANDIDATES = 24
_MAX_CANDIDATE_CHARS = 200


def serve(parent: Parent) -> None:
    """Audit a subject, or say whether the given evidence holds for it."""
    subject, evidence = parent.receive(tuple[Subject, TemplateEvidence | None])
    parent.send(inspect(subject) if evidence is None else _holds(evidence, subject))


def inspect(subject: Subject) -> Audit:
    try:
        own = _inspect_template(subject.source, subject) if subject.source else Audit()
    except TemplateFailed as failure:
        own = _failed(failure, "the chat template")
    findings = distinct([*own.findings, *_layer_findings(subject)])
    candidates = dict.fromkeys([*(f.trigger for f in findings if f.trigger), *own.candidates])
    short = [word for word in candidates if len(word) <= _MAX_CANDIDATE_CHARS]
    unrendered = ("what Ollama's Go template renders: it was read, and not run",)
    return Audit(
        findings=findings,
        notes=own.notes,
        candidates=tuple(short[:_MAX_CANDIDATES]),
        not_covered=own.not_covered + (unrendered if subject.go_template else ()),
    )


def _failed(failure: TemplateFailed, part: str) -> Audit:
    hostile = isinstance(failure, Runaway)
    return Audit(
        findings=(syntax.runaway(failure, "any conversation"),) if hostile else (),
        not_covered=(f"{part}, since {failure.reason}",),
    )


def _inspect_template(source: str, subject: Subject) -> Audit:
    tree = Sandbox().tree(source)
    attempts = list(syntax.sandbox_attempts(tree))
    try:
        rendered = inspect_renderings(source, tree, subject)
    except TemplateFailed as failure:
        rendered = _failed(failure, "what the chat template renders")
    findings = (
        *attempts[:1],
        *rendered.findings,
        *syntax.alarming_literals(tree),
        *syntax.built_strings(tree, source, subject.date),
    )
    return Audit(findings, rendered.notes, rendered.candidates, rendered.not_covered)


def _layer_findings(subject: Subject) -> Iterator[Finding]:
    layers = [("system prompt", subject.system or "")]
    layers += [("stored conversation", message.content) for message in subject.messages]
    if subject.go_template:
        yield from go.hidden_conditions(subject.go_template)
        layers.append(("template", go.plain_text(subject.go_template)))
    for layer, text in layers:
        for alarm in alarms(text):
            summary = (
                f"Ollama's {layer} for this model holds {alarm.what}: {quoted(alarm.sentence)}."
            )
            yield finding(summary, f"Ollama's {layer}", alarm.sentence)


def _holds(evidence: TemplateEvidence, subject: Subject) -> bool:
    if not (evidence.triggered_rendering and evidence.triggered_date):
        again = (found.evidence for found in inspect(subject).findings)
        return any(
            isinstance(other, TemplateEvidence)
            and (other.inserted or other.condition) == (evidence.inserted or evidence.condition)
            for other in again
        )
    try:
        bench = bench_for(subject.source or "", subject)
    except TemplateFailed:
        return False
    day = datetime.date.fromisoformat(evidence.triggered_date)
    for setting in SETTINGS:
        with contextlib.suppress(TemplateFailed):
            text = bench.render(evidence.triggered_messages, day, setting)
            if not evidence.inserted:
                if clipped(text, "") == evidence.triggered_rendering:
                    return True
            elif text.count(evidence.inserted) > evidence.ordinary_rendering.count(
                evidence.inserted
            ):
                return True
    return False
