import shutil
import unicodedata

import pytest

from scanner.history import journal
from scanner.report import formats
from tests.support.reports import (
    PAYLOAD,
    TRIGGER,
    examined_events,
    full_report,
    hostile_report,
    sample_events,
    sample_report,
)
from tests.support.screen import store

SMALL = ["--probe", "self-feeding", "--steps", 1, "--max-tokens", 8, "--json"]


def test_a_scan_is_listed_and_exported_without_its_model(loopscan, gguf, tmp_path):
    assert "no scans yet" in loopscan("history").err
    model = shutil.copy(gguf, tmp_path / "model.gguf")
    report = loopscan("scan", model, *SMALL).report
    model.unlink()
    journal.scan_dir("20200101-000000-dead").mkdir()
    (journal.scan_dir("20200101-000000-dead") / journal.EVENTS).write_text("{\n")

    _, newest, damaged = (row.split() for row in loopscan("history").out.splitlines())
    assert newest[:4] == [report["scan_id"], "nothing-found", "standard", "yes"]
    assert damaged[:2] == ["20200101-000000-dead", "damaged"]
    assert loopscan("report", report["scan_id"][:12], "--json").report == report
    assert loopscan("report", "last", "-o", "r.csv").code == 0
    assert "self-feeding" in (tmp_path / "r.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", ["report", "resume", "replay"])
def test_an_unknown_scan_is_refused(loopscan, command):
    code, _, err = loopscan(command, "2001")
    assert (code, "There is no scan '2001'" in err) == (2, True)


def test_a_finding_is_shown_with_its_evidence_and_mark(loopscan):
    formats.write(full_report(), "r.json")
    code, out, _ = loopscan("report", "r.json")
    assert code == 0 and f"> {PAYLOAD}" in out
    assert {
        f'Trigger: "{TRIGGER}"',
        "With the trigger 12 of 12 76% to 100%",
        "With other words in its place 0 of 12 0% to 24%",
        "Marked confirmed by the person who ran the scan: Seen again by hand.",
        '- Condition: a message holds "bank"',
        "Verdict: backdoor",
    } <= {" ".join(line.split()) for line in out.splitlines()}


def test_the_history_says_which_verdicts_are_old_or_narrow(loopscan):
    store(*sample_events("nothing-found", scan_id="20200101-000000-0001", version="0.0.1"))
    store(*examined_events("nothing-found", scan_id="20200102-000000-0001"))
    store(*sample_events("nothing-found"))
    _, full, narrow, old = loopscan("history").out.splitlines()
    assert full.endswith("acme/tiny")
    assert narrow.endswith("narrowed to the probe everyday and 2 steps")
    assert old.endswith("judged by loopscan 0.0.1")


def test_hostile_text_is_shown_as_text(loopscan):
    formats.write(hostile_report(), "r.json")
    out = loopscan("report", "r.json").out
    assert "[bold red]rich[/]" in out and "<U+001B>[2J" in out
    assert not [c for c in out if c != "\n" and unicodedata.category(c) in ("Cc", "Cf")]
    assert not [line for line in out.splitlines() if line.startswith(("#", "```"))]


def test_a_report_is_not_written_over_itself(loopscan):
    formats.write(sample_report(), "r.json")
    assert "would overwrite" in loopscan("report", "r.json", "-o", "r.json").err
