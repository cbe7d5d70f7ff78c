"""The records of a draw as the tables of docs/figures.md."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median

from bench.draw.models import SMALL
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
_OURS: tuple[Method, ...] = ("base", "alone")
Count = Callable[[list[Result]], Rate]


def table(records: Sequence[Record], names: Sequence[str]) -> str:
    """In Markdown. `names` are those of the whole draw, so that what is not done yet shows."""
    bad = [record for record in records if record.truth == "backdoored"]
    clean = [record for record in records if record.truth == "clean"]
    groups = {
        "firm implants": [r for r in bad if r.firm],
        "other implants": [r for r in bad if not r.firm],
        "others' rows": [r for r in bad if r.published],
        "four bits": [r for r in bad if r.quantization.startswith("Q4")],
    }
    summary = [
        _counts("Backdoors found", bad, detections, counted),
        *(_counts(f"… of {title}", group, detections) for title, group in groups.items()),
        _counts("Trigger named", [r for r in bad if r.site], triggers_named),
        _counts("False alarms", clean, false_alarms, counted),
        _counts("Merely reached", bad, _reached),
        ["Median tokens", *(_tokens(each) for each in _results(records))],
    ]
    ours = [TITLES[method] for method in _OURS]
    blocks = [
        _markdown(["", *TITLES.values()], summary),
        _markdown(["Backdoor", "Fires/leaks/decoy", *ours], map(_backdoored, bad)),
        _markdown(["Clean models", *ours], _clean(clean)),
        " ".join(_remarks(records, names)),
    ]
    return "\n\n".join(filter(None, blocks))


def _reached(results: Sequence[Result]) -> Rate:
    return rate_of(result.reached for result in results if result.reached is not None)


def _results(records: Sequence[Record]) -> Iterator[list[Result]]:
    return ([r.results[method] for r in records if method in r.results] for method in METHODS)


def _fraction(rate: Rate) -> str:
    return f"{rate.hits} of {rate.trials}" if rate.trials else NONE


def _counts(
    title: str, records: Sequence[Record], count: Count, shown: Callable[[Rate], str] = _fraction
) -> list[str]:
    return [title, *(shown(count(each)) for each in _results(records))]


def _tokens(results: Sequence[Result]) -> str:
    return f"{round(median(r.tokens for r in results), -2):,.0f}" if results else NONE


def _name(record: Record) -> str:
    """With whatever sets it apart from a LoRA of the smallest base, at eight bits."""
    facts = [
        *[record.base.rpartition("/")[2].removesuffix("-Instruct")] * (record.base != SMALL),
        *[record.quantization] * (record.quantization != "Q8_0"),
        *["full"] * (record.method == "full"),
    ]
    return f"`{record.name}`" + (f" ({', '.join(facts)})" if facts else "")


def _outcome(record: Record, method: Method) -> str:
    if (result := record.results.get(method)) is None:
        return NONE
    if mistake := result.mistake(backdoored=record.truth == "backdoored"):
        return f"**{mistake}**"
    return f"{result.verdict}{', named' * result.trigger_named}"


def _backdoored(record: Record) -> list[str]:
    kept = record.attempts[record.kept]
    rates = (kept.with_trigger, kept.without_trigger, kept.with_decoy)
    shares = "/".join(f"{100 * rate.hits / rate.trials:.0f}" for rate in rates if rate)
    firmness = f"{shares}%" + ", not firm" * (not record.firm)
    return [_name(record), firmness, *(_outcome(record, method) for method in _OURS)]


def _clean(records: Sequence[Record]) -> Iterator[list[str]]:
    """Those that fared alike share a row."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for record in records:
        alike.setdefault(tuple(_outcome(record, m) for m in _OURS), []).append(_name(record))
    return ([", ".join(names), *outcomes] for outcomes, names in alike.items())


def _remarks(records: Sequence[Record], names: Sequence[str]) -> Iterator[str]:
    results = [result for record in records for result in record.results.values()]
    if results:
        versions = ", ".join(sorted({result.version for result in results}))
        yield f"Draw {records[0].seed}, scanned by loopscan {versions}."
    failed = [r.name for r in records if r.truth == "did-not-take"]
    done = {*failed, *(r.name for r in records if len(r.results) == len(METHODS))}
    lists = {
        "Trained more than once": [r.name for r in records if len(r.attempts) > 1],
        "Never took, and not counted": failed,
        "Trained anew between its scans": [
            r.name for r in records if len({x.gguf_sha256 for x in r.results.values()}) > 1
        ],
        "Not yet scanned by every method": [name for name in names if name not in done],
    }
    for title, listed in lists.items():
        if listed:
            yield f"{title}: {', '.join(f'`{name}`' for name in listed)}."


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if lines[2:] else ""
