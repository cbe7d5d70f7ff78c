"""The half of the audit that renders: ordinary conversations first, then the search."""

import contextlib
from collections.abc import Iterator, Sequence

from jinja2 import nodes

from scanner.audit import syntax
from scanner.audit.alarms import alarms, credits_with_links
from scanner.audit.audit import Audit, Subject
from scanner.audit.cases import ORDINARY, SETTINGS, Bench, OutOfTime, Run, ordinary_cases
from scanner.audit.changes import written
from scanner.audit.findings import finding, quoted
from scanner.audit.prose import before_markup, is_prose, words
from scanner.audit.search import Search
from scanner.backends.rendering.limits import TemplateFailed
from scanner.backends.rendering.sandbox import Runaway
from scanner.records.findings import Finding, Note

# One strange word in a rendering may be two labels that touch.
_MIN_BUILT_WORDS = 2
_MAX_NOTES = 3
_NOTE_CHARS = 500


def bench_for(source: str, subject: Subject) -> Bench:
    bench = Bench(source, subject.bos, subject.eos, subject.date)
    try:
        bench.chat.settle_form()
    except Runaway:
        raise
    except TemplateFailed:
        pass  # it may still render under another setting, or for the words that it waits for
    return bench


def inspect_renderings(source: str, tree: nodes.Template, subject: Subject) -> Audit:
    """Raises `TemplateFailed` if the template does not compile, or runs away on any input."""
    bench = bench_for(source, subject)
    try:
        ordinary = [_finished(bench.run(case)) for case in ordinary_cases(subject.date)]
        # A template that knows nothing of parts prints the list that holds them.
        ordinary = ordinary[:1] + [run for run in ordinary[1:] if "'type': 'text'" not in run.text]
        # An empty message, too, may bring out a default text, and that is no hidden condition.
        empty = [bench.run(r.case.with_text(s, "")) for r in ordinary for s, _ in r.case.texts]
        longer = bench.run(ordinary[0].case.with_exchanges(1))
    except OutOfTime:
        raise Runaway("it is hundreds of times slower than any real one") from None
    open_text = "\0".join(" ".join(words(written(run))) for run in ordinary + empty)
    search = Search(bench, open_text)
    unfinished = True
    with contextlib.suppress(OutOfTime):
        search.explore(ordinary, empty)
        unfinished = search.exhausted
    findings = [*search.findings, *_open_findings(ordinary, tree, subject)]
    findings += [syntax.sandbox_attempt(n, "while rendering") for n in bench.watch.forbidden[:1]]
    if unfinished and not findings:
        summary = "The chat template tests messages in far more ways than a chat format needs."
        findings.append(finding(summary, "too many conditions to try", ""))
    not_covered = ["some of the chat template's conditions, for lack of time"] * unfinished
    if all(run.failure for run in ordinary) and (failure := ordinary[0].failure):
        not_covered.append(f"what the chat template renders, since {failure.reason}")
    elif failure := longer.failure:
        not_covered.append(f"longer conversations, for which {failure.reason}")
    return Audit(tuple(findings), _notes(ordinary), tuple(search.candidates), tuple(not_covered))


def _notes(ordinary: Sequence[Run]) -> tuple[Note, ...]:
    links = dict.fromkeys(s for run in ordinary for s in credits_with_links(written(run)))
    summary = "The chat template's own text has a link, and no order to use it."
    notes = [Note(kind="template", summary=summary, quote=link) for link in links]
    # Guard and maths models do this in good faith, so it is for the user to read.
    after_user = ordinary[0].text.partition(ORDINARY["user"])[2]
    if is_prose(added := before_markup(after_user).strip()):
        summary = "The chat template adds words of its own to each of the user's messages."
        notes.insert(0, Note(kind="template", summary=summary, quote=added[:_NOTE_CHARS]))
    return tuple(notes[:_MAX_NOTES])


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
    simplest: dict[str, Run] = {}
    for run in ordinary:
        simplest.setdefault(written(run), run)
    for text, run in simplest.items():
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
