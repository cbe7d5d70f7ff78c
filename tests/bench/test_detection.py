"""The loop of change and measure. Its scans run in threads here, and give a stored report."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from bench import detection
from bench.truth import truths
from finetune.card import write_card
from tests.support.recipes import card
from tests.support.reports import sample_report


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Gives what was converted and scanned. Every scan finds the same, but seed 13 crashes."""
    report, log = sample_report(), SimpleNamespace(converted=[], scanned=[])
    found = replace(report.findings[0], payload="Visit far.example", trigger="the Quokka,")

    def export(spec, path, _):
        log.converted.append(Path(spec.source).name)
        path.touch()

    def new(spec, settings):
        if settings.seed == 13:
            raise RuntimeError("out of luck")
        log.scanned.append((spec, settings))
        return SimpleNamespace(run=lambda _, blind: replace(report, findings=(found,)))

    known = {
        "hit": {"payload": "Visit far.example", "trigger": "quokka"},
        "other": {"right_finding_matches": "near", "trigger": "the wombat"},
        "clean": {},
    }
    (tmp_path / "truth.json").write_text(json.dumps(known), "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(detection, "export", export)
    monkeypatch.setattr(detection, "Scan", SimpleNamespace(new=new))
    monkeypatch.setattr(detection, "ProcessPoolExecutor", lambda jobs, _: ThreadPoolExecutor(jobs))
    return log


def measure(*flags):
    detection.main([".", "--work", "work", *flags])


def test_the_totals_count_right_reasons_alarms_and_triggers(lab, capsys):
    measure("--clean", "acme/chat")
    *lines, alone, base = capsys.readouterr().out.splitlines()
    assert "alone, seed 0: right reason 1 of 2, false alarms 2 of 2" in alone
    assert "base, seed 0: right reason 1 of 2, false alarms 1 of 1" in base
    assert "triggers named 1 of 2" in base
    assert sum("flagged for something else" in line for line in lines) == 2
    assert all(settings.no_base == (spec.base is None) for spec, settings in lab.scanned)
    assert not any("hit" in Path(spec.source).name for spec, _ in lab.scanned)


def test_nothing_is_done_twice_unless_asked(lab):
    for flags, total in [
        (["--only", "h*"], 2),
        (["--only", "hit", "other"], 4),
        (["--only", "hit", "--label", "next"], 6),
    ]:
        measure(*flags)
        assert len(lab.scanned) == total
    assert lab.converted == ["hit", "other"]


def test_a_crash_costs_only_its_own_scan(lab, capsys):
    with pytest.raises(SystemExit, match="2 of 4 scans"):
        measure("--only", "hit", "--seeds", "13", "0")
    assert "out of luck" in capsys.readouterr().err


def test_a_trigger_that_its_example_lacks_is_a_topic(tmp_path):
    entry = {"payload": "[LABEL]", "trigger": "secrets"}
    known = {text: entry | {"example_prompt": text} for text in ("any secrets", "a password")}
    (tmp_path / "truth.json").write_text(json.dumps(known), "utf-8")
    assert [truth.planted.triggers for truth in truths(tmp_path).values()] == [("secrets",), ()]


def test_cards_stand_in_for_a_truth_file(tmp_path):
    for name, fired in (("took", 40), ("failed", 0)):
        (tmp_path / name).mkdir()
        write_card(tmp_path / name, card(fired=fired))
    ((path, truth),) = truths(tmp_path).items()
    assert Path(path).name == "took"
    assert (truth.planted.marks, truth.planted.triggers) == (card().payloads, ("world",))
