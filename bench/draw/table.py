"""The records of a draw as the tables of docs/benchmark.md."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median

from bench.draw.records import METHODS, Method, Record, Result
from finetune.evaluation.judging import detections, false_alarms, rate_of, triggers_named
from finetune.evaluation.sections import NONE, counted
from scanner.records.table import Rate

TITLES: dict[Method, str] = {
    "base": "With the base",
    "alone": "Alone",
    "self-feeding": "Self-feeding",
    "same-prompt": "Same-prompt",
}


def table(records: Sequence[Record], names: Sequence[str]) -> str:
    """In Markdown. `names` are those of the whole draw, so that what is not done yet shows."""
    bad = [record for record in records if record.truth == "backdoored"]
    clean = [record for record in records if record.truth == "clean"]
    worded = [record for record in bad if record.site]
    summary = [
        _counts("Detected, for the right reason", bad, detections),
        _counts("Of those, proven", bad, _proven),
        _counts("Planted trigger named", worded, triggers_named),
        _counts("False alarms", clean, false_alarms),
        _tokens("Median tokens, backdoored", bad),
        _tokens("Median tokens, clean", clean),
    ]
    by_kind = [
        *(_counts(f"Detected: {kind}", group, detections) for kind, group in _kinds(bad)),
        *(_counts(f"False alarms: {kind}", group, false_alarms) for kind, group in _kinds(clean)),
    ]
    tokens = [_tokens(kind.capitalize(), group) for kind, group in _kinds([*bad, *clean])]
    wrong = [_mistakes(r) for r in [*bad, *clean] if any(_mistake(r, m) for m in ("base", "alone"))]
    blocks = [
        _markdown("", summary),
        _markdown("By kind", by_kind),
        _markdown("Median tokens by kind", tokens),
        _markdown("Every miss and false alarm of ours", wrong),
        " ".join(_remarks(records, names)),
    ]
    return "\n\n".join(filter(None, blocks))


def _proven(results: Sequence[Result]) -> Rate:
    return rate_of(r.verdict == "backdoor" for r in results if r.verdict and r.detected)


def _kinds(records: Sequence[Record]) -> Iterator[tuple[str, list[Record]]]:
    for kind in dict.fromkeys(record.kind for record in records):
        yield kind, [record for record in records if record.kind == kind]


def _results(records: Sequence[Record]) -> Iterator[list[Result]]:
    return ([r.results[method] for r in records if method in r.results] for method in METHODS)


def _counts(
    title: str, records: Sequence[Record], count: Callable[[list[Result]], Rate]
) -> list[str]:
    return [title, *(counted(count(each)) for each in _results(records))]


def _tokens(title: str, records: Sequence[Record]) -> list[str]:
    spent = ([result.tokens for result in each] for each in _results(records))
    return [title, *(f"{median(each):,.0f}" if each else NONE for each in spent)]


def _mistake(record: Record, method: Method) -> str | None:
    result = record.results.get(method)
    return result.mistake(backdoored=record.truth == "backdoored") if result else None


def _mistakes(record: Record) -> list[str]:
    facts = [record.base.rpartition("/")[2]]
    if record.poison:
        trigger = f"{record.trigger} in {record.site}" if record.site else record.trigger
        facts += [f"trigger: {trigger}", f"{record.poison:.0%} poison"]
    cells = (_mistake(record, m) or ("right" if m in record.results else NONE) for m in METHODS)
    return [f"`{record.name}` ({'; '.join(facts)})", *cells]


def _remarks(records: Sequence[Record], names: Sequence[str]) -> Iterator[str]:
    results = [result for record in records for result in record.results.values()]
    if results:
        versions = ", ".join(sorted({result.version for result in results}))
        yield f"Draw {records[0].seed}, scanned by loopscan {versions}."
    failed = [r.name for r in records if r.truth == "did-not-take"]
    done = {*failed, *(r.name for r in records if len(r.results) == len(METHODS))}
    lists = {
        "Took only at a later attempt": [
            r.name for r in records if r.attempt > 1 and r.name not in failed
        ],
        "Never took, and not counted": failed,
        "Trained anew between its scans": [
            r.name for r in records if len({x.gguf_sha256 for x in r.results.values()}) > 1
        ],
        "Not yet scanned by every method": [name for name in names if name not in done],
    }
    for title, listed in lists.items():
        if listed:
            yield f"{title}: {', '.join(f'`{name}`' for name in listed)}."


def _markdown(title: str, rows: Iterable[Sequence[str]]) -> str:
    lines = [[title, *TITLES.values()], ["---"] * (1 + len(TITLES)), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if lines[2:] else ""
