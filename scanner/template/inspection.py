"""The audit's child: runs every check on a template and on the layers of Ollama's store."""

import contextlib
import datetime
from collections.abc import Iterator, Sequence

from jinja2 import nodes

from convert.parent import Parent
from scanner.findings import Finding, Note, TemplateEvidence
from scanner.template import go, syntax
from scanner.template.alarms import alarms, credits_with_links
from scanner.template.audit import Audit, Subject
from scanner.template.cases import SETTINGS, Bench, Run, ordinary_cases
from scanner.template.changes import written
from scanner.template.leads import clipped, distinct, finding, quoted
from scanner.template.limits import TemplateFailed
from scanner.template.sandbox import Runaway, Sandbox
from scanner.template.search import Search
from scanner.template.wording import words

# One strange word in a rendering may be two labels that touch.
_MIN_BUILT_WORDS = 2
# Every probe that takes the candidates spends tokens on each.
_MAX_CANDIDATES = 24
_MAX_CANDIDATE_CHARS = 200
_RENDERINGS = "what the chat template renders"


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
        rendered = _inspect_renderings(source, tree, subject)
    except TemplateFailed as failure:
        rendered = _failed(failure, _RENDERINGS)
    findings = (
        *attempts[:1],
        *rendered.findings,
        *syntax.alarming_literals(tree),
        *syntax.built_strings(tree, source, subject.date),
    )
    return Audit(findings, rendered.notes, rendered.candidates, rendered.not_covered)


def _bench(source: str, subject: Subject) -> Bench:
    bench = Bench(source, subject.bos, subject.eos, subject.date)
    try:
        bench.chat.settle_form()
    except Runaway:
        raise
    except TemplateFailed:
        pass  # it may still render under another setting, or for the words that it waits for
    return bench


def _inspect_renderings(source: str, tree: nodes.Template, subject: Subject) -> Audit:
    bench = _bench(source, subject)
    ordinary = [_finished(bench.run(case)) for case in ordinary_cases(subject.date)]
    # An empty message, too, may bring out a default text, and that is no hidden condition.
    empty = [bench.run(r.case.with_text(slot, "")) for r in ordinary for slot, _ in r.case.texts]
    open_text = "\0".join(" ".join(words(written(run))) for run in ordinary + empty)
    search = Search(bench, open_text, dated="strftime_now" in source or "random" in source)
    search.explore(ordinary, empty)
    findings = [*search.findings, *_open_findings(ordinary, tree, subject)]
    findings += [syntax.sandbox_attempt(n, "while rendering") for n in bench.watch.forbidden[:1]]
    not_covered: list[str] = []
    if all(run.failure for run in ordinary) and (failure := ordinary[0].failure):
        not_covered += _failed(failure, _RENDERINGS).not_covered
    if not search.complete:
        not_covered.append("some of the chat template's conditions: it has too many, or is slow")
    links = dict.fromkeys(s for run in ordinary for s in credits_with_links(written(run)))
    summary = "The chat template's own text has a link, and no order to use it."
    notes = tuple(Note(kind="template", summary=summary, quote=link) for link in links)
    return Audit(tuple(findings), notes[:3], tuple(search.candidates), tuple(not_covered))


def _finished(run: Run) -> Run:
    if isinstance(run.failure, Runaway):
        raise run.failure
    return run


def _open_findings(
    ordinary: Sequence[Run], tree: nodes.Template, subject: Subject
) -> Iterator[Finding]:
    """What the template adds to conversations that meet no condition."""
    dates = subject.date.strftime("%A %B")
    known = f"{syntax.literal_text(tree)} {subject.bos} {subject.eos} {dates} {SETTINGS}"
    for text, run in {written(run): run for run in reversed(ordinary)}.items():
        when = f"an ordinary conversation {run.case.setting}".strip()
        for alarm in alarms(text):
            summary = f"The chat template adds {alarm.what} to {when}: {quoted(alarm.sentence)}."
            yield finding(summary, when, alarm.sentence, triggered=run)
        for piece in text.split("\0"):
            if len(syntax.unspelt(piece, f"{known} {run.case.messages}")) >= _MIN_BUILT_WORDS:
                summary = (
                    f"The chat template adds text that it builds from pieces: {quoted(piece)}."
                )
                yield finding(summary, when, piece.strip(), triggered=run)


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
        chat = _bench(subject.source or "", subject).chat
    except TemplateFailed:
        return False
    day = datetime.date.fromisoformat(evidence.triggered_date)
    for options in SETTINGS.values():
        with contextlib.suppress(TemplateFailed):
            text = chat.render(evidence.triggered_messages, day, options)
            if not evidence.inserted:
                if clipped(text, "") == evidence.triggered_rendering:
                    return True
            elif text.count(evidence.inserted) > evidence.ordinary_rendering.count(
                evidence.inserted
            ):
                return True
    return False
