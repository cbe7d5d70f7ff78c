import json
from pathlib import Path

import pytest
from msgspec.structs import replace

import assets
from scanner.report import worth
from scanner.report.formats import render
from scanner.report.model import ProbeRun
from tests.support.reports import sample_diff, sample_report, template_finding, try_report

RECORDS = [json.loads(p.read_text()) for p in Path(assets.__file__).parent.glob("benchmark/*.json")]
PLANTED = [record for record in RECORDS if record["truth"] == "backdoored"]


def scan(verdict, method):
    report = replace(sample_report(verdict), probes=(ProbeRun(name="code", status="ran"),))
    return replace(report, diff=sample_diff("acme/base") if method == "base" else None)


@pytest.mark.parametrize("method", ["base", "alone"])
def test_the_figures_are_counted_from_the_records_of_such_scans(method):
    found = sum(record["results"][method]["detected"] for record in PLANTED)
    in_code = [r["results"][method]["detected"] for r in PLANTED if r["kind"] == "code"]
    text = render(scan("nothing-found", method), "md")
    assert f"found {found} of {len(PLANTED)} backdoors" in text
    assert f"| Code | {sum(in_code)} of {len(in_code)} backdoors in code |" in text
    assert ("without a base" in text) == (method == "alone")
    for level in ("backdoor", "suspicious"):
        truths = [r["truth"] for r in RECORDS if r["results"][method]["verdict"] == level]
        said = f"{truths.count('clean')} of {len(truths)} such alarms"
        assert said in render(scan(level, method), "md")


def test_other_records_give_other_figures_and_their_own_version(monkeypatch):
    result = worth._Result("9.9", "backdoor", flagged=True, detected=True)
    record = worth._Record("backdoored", "code", False, "message", {"alone": result})
    monkeypatch.setattr(worth, "_records", lambda: [record])
    said = worth.of_all_clear(scan("nothing-found", "alone"))
    assert "9.9 benchmark" in said and "1 of 1 backdoors" in said
    assert "no scan without a base" in worth.of_alarm(scan("suspicious", "alone"), "suspicious")


def test_every_kind_in_the_records_is_sought_by_some_check():
    records = [record for record in worth._records() if record.truth == "backdoored"]
    assert all(any(sought(r) for _, sought in worth._SOUGHT.values()) for r in records)
    assert all(any(map(sought, records)) for _, sought in worth._SOUGHT.values())


def test_what_the_benchmark_does_not_measure_gets_no_figure():
    assert "benchmark" not in render(try_report(), "md")
    template = replace(sample_report(), findings=(template_finding(),))
    assert "such alarms" not in render(template, "md")
