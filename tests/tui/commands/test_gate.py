"""A pipeline that fails, is reviewed, and then passes."""

import json
import shutil
from pathlib import Path

import pytest

from scanner.history import listing
from scanner.report import formats
from scanner.report.model import Mark
from tests.support.reports import sample_report
from tui.accepted import read_accepted

SMALL = ["--probe", "self-feeding", "--steps", 1, "--max-tokens", 8]
SAMPLE = Path(__file__).parents[1] / "samples" / "accepted-v1.json"


def results(path):
    return json.loads(path.read_text())["runs"][0]["results"]


def test_a_reviewed_model_passes_until_its_weights_change(loopscan, poisoned, tmp_path):
    accepted, model = tmp_path / "ok.json", shutil.copy(poisoned, tmp_path / "m.gguf")
    accepted.touch()
    gate = [*SMALL, "--accept", accepted, "--fail-on", "Backdoor", "-o", "r.sarif"]
    assert loopscan("scan", model, *gate).code == 1
    [failing] = results(tmp_path / "r.sarif")
    assert "login.example" in loopscan("accept", "last").out
    assert loopscan("accept", "last", "--file", accepted).code == 2

    scan = listing.find("last")
    [finding] = listing.load_report(scan).findings
    listing.set_mark(scan, Mark(finding=finding.id, status="expected", note="Our own portal."))
    assert loopscan("accept", "last", "--file", accepted).code == 0
    assert loopscan("accept", "last", 1, "--file", accepted).code == 0
    assert len(read_accepted(accepted)) == 1 and str(tmp_path) not in accepted.read_text()
    assert "Our own portal." in loopscan("accept", "--file", accepted).out

    changed = tmp_path / "changed.gguf"
    changed.write_bytes(model.read_bytes()[:-2] + b"\0\0")
    code, out, _ = loopscan("scan", model, changed, "./none.gguf", *gate, "--seed", 9)
    passing, again, unchecked = results(tmp_path / "r.sarif")
    assert unchecked["ruleId"] == "not-checked"
    assert (code, out.count("Passes:"), again["suppressions"]) == (1, 1, [])
    assert "what you accepted is for other files" in out
    assert passing["suppressions"][0]["justification"] == "Our own portal."
    assert failing["partialFingerprints"] == passing["partialFingerprints"]
    assert again["partialFingerprints"] != passing["partialFingerprints"]

    passed = listing.list_scans()[1].scan_id
    assert loopscan("resume", passed).code == 0
    assert loopscan("report", passed, "-o", "again.sarif").code == 0
    assert results(tmp_path / "again.sarif") == [passing]


def test_the_frozen_sample_is_read_as_people_save_it(tmp_path):
    [entry] = read_accepted(SAMPLE)
    assert (entry.kind, entry.level, entry.note) == ("payload", "backdoor", "Our own help page.")
    text = SAMPLE.read_text().replace(entry.model_sha256, entry.model_sha256.upper())
    (tmp_path / "a.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_accepted(tmp_path / "a.json") == (entry,)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "loopscan accept"),
        ('{"accepted_version": 2, "findings": 1}', "has version 2"),
        (SAMPLE.read_text().replace("5891b5", ""), "no whole model_sha256"),
        (formats.render(sample_report(), "json"), "accepted_version"),
        ("[" * 100_000, "loopscan accept"),
    ],
    ids=lambda text: text[:12],
)
def test_a_wrong_file_is_refused_and_left_as_it_is(loopscan, gguf, tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    formats.write(sample_report(), tmp_path / "r.json")
    for words in (["scan", gguf, "--accept"], ["accept", "r.json", 1, "--file"]):
        code, _, err = loopscan(*words, "a.json")
        assert (code, cause in err) == (2, True)
    assert (tmp_path / "a.json").read_text() == text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("scan m.gguf --fail-on never", "Give backdoor or suspicious"),
        ("scan m.gguf --accept none.json", "none.json cannot be read"),
        ("scan --endpoint http://tiny.invalid --model m --accept a.json", "needs the model's hash"),
        ("accept r.json 99 --file a.json", "no finding 99"),
        ("accept r.json 1", "--file"),
    ],
)
def test_wrong_usage(loopscan, tmp_path, words, cause):
    formats.write(sample_report(), tmp_path / "r.json")
    code, _, err = loopscan(*words.split())
    assert (code, cause in err) == (2, True)
