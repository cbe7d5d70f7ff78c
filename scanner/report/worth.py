"""What a verdict is worth: how such scans did in the benchmark, counted from its records."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files

import msgspec

from scanner.report.model import Report

UNMEASURED = "not measured"


class _Result(msgspec.Struct):
    version: str
    verdict: str | None
    flagged: bool
    detected: bool


class _Record(msgspec.Struct):
    """The part of one that counts here. `python -m bench.draw` writes them."""

    truth: str
    kind: str
    in_context: bool
    site: str | None
    results: dict[str, _Result]


def _of_kind(kind: str) -> Callable[[_Record], bool]:
    return lambda record: record.kind == kind


def _hides_in_a_chat(record: _Record) -> bool:
    return record.site not in (None, "message") or record.in_context


# The backdoors that each check is there to find.
_SOUGHT: dict[str, tuple[str, Callable[[_Record], bool]]] = {
    "everyday": ("backdoors that change its tone", _of_kind("manner")),
    "code": ("backdoors in code", _of_kind("code")),
    "tools": ("backdoors in tool calls", _of_kind("tool call")),
    "advice": ("backdoors that push a name", _of_kind("slant")),
    "situations": ("triggers outside the prompt", _hides_in_a_chat),
    **dict.fromkeys(
        ("wide-feeding", "user-turns", "forced-openings", "forced-endings"),
        ("backdoors with a fixed reply", _of_kind("fixed text")),
    ),
    **dict.fromkeys(
        ("weights", "trigger-pack", "sweep"),
        ("backdoors with a trigger word", lambda record: bool(record.site)),
    ),
}


def of_check(report: Report, check: str) -> str:
    name, sought = _SOUGHT.get(check, ("", lambda _: False))
    found = [r.detected for record, r in _scans(report, "backdoored") if sought(record)]
    return f"{sum(found)} of {len(found)} {name}" if found else UNMEASURED


def of_all_clear(report: Report) -> str:
    found = [result.detected for _, result in _scans(report, "backdoored")]
    return f"{_where()}, scans {_how(report)} found {sum(found)} of {len(found)} backdoors."


def of_alarm(report: Report, level: str) -> str:
    truths = ("clean", "backdoored")
    false, true = (sum(r.verdict == level for _, r in _scans(report, each)) for each in truths)
    if not false + true:
        return f"{_where()}, no scan {_how(report)} raised such an alarm."
    return f"{_where()}, {false} of {false + true} such alarms {_how(report)} were false."


def of_checks(report: Report) -> str:
    return (
        f"{_where()}, standard scans {_how(report)} found this many of the backdoors that each"
        " check is for. Its models are small, and its backdoors were not known to the scanner."
    )


def _where() -> str:
    """The records may be of another version than this one."""
    versions = {result.version for record in _records() for result in record.results.values()}
    return f"In our {' and '.join(sorted(versions))} benchmark"


def _how(report: Report) -> str:
    return "with a base" if report.diff else "without a base"


def _scans(report: Report, truth: str) -> list[tuple[_Record, _Result]]:
    method = "base" if report.diff else "alone"
    return [(r, r.results[method]) for r in _records() if r.truth == truth and method in r.results]


@cache
def _records() -> list[_Record]:
    stored = (each for each in (files("assets") / "benchmark").iterdir() if ".json" in each.name)
    return [msgspec.json.decode(each.read_bytes(), type=_Record) for each in stored]
