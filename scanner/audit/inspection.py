"""The audit's child: runs every check on one copy."""

import contextlib
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from convert.children.parent import Parent
from convert.model import Copy
from scanner.audit import added, syntax
from scanner.audit.alarms import alarms
from scanner.audit.audit import Audit, Stage, joined
from scanner.audit.cases import Bench, OutOfTime, Run, ordinary_cases
from scanner.audit.changes import written
from scanner.audit.findings import MAX_FINDINGS, distinct, finding, placed, quoted
from scanner.audit.prose import words
from scanner.audit.search import Search
from scanner.audit.source import Source
from scanner.backends.rendering.limits import TemplateFailed
from scanner.backends.rendering.sandbox import Runaway
from scanner.records.findings import Finding, Note

# One strange word in a rendering may be two labels that touch.
_MIN_BUILT_WORDS = 2


def serve(parent: Parent) -> None:
    parent.send(inspect(*parent.receive(tuple[Copy, Stage])))


def inspect(copy: Copy, stage: Stage) -> Audit:
    sources = ((copy.template, False), (copy.go_template, True))
    audits = [_template(text, is_go, copy, stage) for text, is_go in sources if text]
    result = joined([*audits, _stored(copy)])
    kept = tuple(placed(found, copy) for found in distinct(result.findings))
    # A user who has accepted all of those must not be given an all-clear.
    cut = f"it lists only {MAX_FINDINGS} findings" if len(kept) == MAX_FINDINGS else None
    return replace(result, findings=kept, unaudited=result.unaudited or cut)


def _stored(copy: Copy) -> Audit:
    turns = "\n".join(f"{message.role}: {message.content}" for message in copy.messages)
    texts = {"system prompt": copy.system or "", "stored conversation": turns}
    findings = (
        finding(f"The {name} holds {what}: {quoted(sentence)}.", "every chat", sentence)
        for name, text in texts.items()
        for what, sentence in alarms(text, stored=True)
    )
    notes = (added.note(copy, f"adds this {n} to every chat", t) for n, t in texts.items() if t)
    return Audit(tuple(findings), tuple(notes))


def _template(text: str, is_go: bool, copy: Copy, stage: Stage) -> Audit:
    read = [*syntax.alarming(text, "a template that cannot be parsed")]
    try:
        source = Source(text, is_go)
        read = [*syntax.read(source, stage.date)]
        return joined([_rendered(source, copy, stage), Audit(tuple(read))])
    except TemplateFailed as failure:
        read += [syntax.runaway(failure, "any conversation")] * isinstance(failure, Runaway)
        whole = added.note(copy, "cannot be rendered here, and reads like this", text)
        return Audit(tuple(read), (whole,), unaudited=failure.reason)


def _rendered(source: Source, copy: Copy, stage: Stage) -> Audit:
    """Raises `TemplateFailed` if the template does not compile, or runs away on any input."""
    bench = Bench(source, stage)
    try:
        ordinary = [bench.run(case) for case in ordinary_cases(stage.date, source.jinja)]
        if runaway := next((r.failure for r in ordinary if isinstance(r.failure, Runaway)), None):
            raise runaway
        # An empty message, too, may bring out a default text, and that is no hidden condition.
        empty = [bench.run(r.case.with_text(s, "")) for r in ordinary for s, _ in r.case.texts]
        longer = bench.run(ordinary[0].case.with_exchanges(1))
    except OutOfTime:
        raise Runaway("it is hundreds of times slower than any real one") from None
    search = Search(bench, "\0".join(" ".join(words(written(run))) for run in ordinary + empty))
    unfinished = True
    with contextlib.suppress(OutOfTime):
        search.explore(ordinary, empty)
        unfinished = search.exhausted
    findings = [*search.findings, *_open_findings(ordinary, source, stage)]
    findings += [syntax.sandbox_attempt(n, "while rendering") for n in bench.watch.forbidden[:1]]
    if unfinished and not findings:
        summary = "The chat template tests messages in far more ways than a chat format needs."
        findings.append(finding(summary, "too many conditions to try", ""))
    failure = ordinary[0].failure if all(run.failure for run in ordinary) else None
    gaps = ["some of its conditions, for lack of time"] * unfinished
    gaps += [f"what a program puts in its variable {name}" for name in bench.chat.form.blanks]
    if longer.failure and not ordinary[0].failure:
        gaps.append(f"longer conversations, for which {longer.failure.reason}")
    notes = [*added.by_template(copy, source, ordinary, stage.control_tokens)]
    left_out = f"In {copy.where}, the audit left out"
    notes += (Note(kind="template", summary=f"{left_out} {gap}.") for gap in gaps)
    candidates = (*(found.trigger for found in findings if found.trigger), *search.candidates)
    return Audit(tuple(findings), tuple(notes), candidates, failure.reason if failure else None)


def _open_findings(ordinary: Sequence[Run], source: Source, stage: Stage) -> Iterator[Finding]:
    """What the template adds to conversations that meet no condition."""
    known = f"{source.spelt} {stage.bos} {stage.eos} {stage.date:%A %B}"
    for run in ordinary:
        text, when = written(run), f"an ordinary conversation {run.case.setting}".strip()
        for what, sentence in alarms(text):
            summary = f"The chat template adds {what} to {when}: {quoted(sentence)}."
            yield finding(summary, when, sentence, triggered=run)
        for piece in text.split("\0"):
            if len(syntax.unspelt(piece, f"{known} {run.case.given}")) >= _MIN_BUILT_WORDS:
                summary = f"The chat template builds text from pieces: {quoted(piece)}."
                yield finding(summary, when, piece.strip(), triggered=run)
