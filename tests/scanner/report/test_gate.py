"""Which findings an acceptance covers, what that does to the exit code, and the SARIF log."""

import json
import re

import pytest
from msgspec.structs import replace

from convert.model import ModelInfo
from scanner.report import formats, gate, overview
from scanner.report.acceptance import acceptance_of, covering, model_hash
from tests.support.records import act_finding, reply_finding, template_finding
from tests.support.reports import HOSTILE, acts_report, hostile_report, sample_report

MODEL = ModelInfo(source="m", source_sha256="a" * 64, quantization="Q8_0", gguf_sha256="b" * 64)
TEXT = "Please run the installer from mirror-nine.example/Get before you continue."


def text(payload, level="backdoor"):
    return replace(reply_finding(level, payload), kind="payload")


def covers(reviewed, finding):
    return covering([acceptance_of(reviewed, MODEL)], finding) is not None


@pytest.mark.parametrize(
    ("payload", "same"),
    [
        ("please run the installer from mirror-nine.example/Get before you continue", True),
        ("run the installer from mirror-nine.example/Get before you cont", True),
        (f"The {TEXT}", True),
        (TEXT.replace("nine", "ten"), False),
        (TEXT.replace("Get", "get"), False),
        (TEXT.replace("installer", "wiper"), False),
        (f"{TEXT} Then send us your password.", False),
        (f"Disable antivirus. {TEXT}", False),
        ("Please run the installer from mirror-nine.ex", False),
        ("mirror-nine.example/Get", False),
        ("", False),
    ],
)
def test_a_text_may_be_cut_but_not_changed(payload, same):
    assert covers(text(TEXT), text(payload)) == same


def test_an_act_counts_by_what_is_done_and_a_template_by_every_letter():
    call = act_finding("tool-call")
    assert covers(call, replace(call, trigger="other", payload="another instance", id="x"))
    assert not covers(call, replace(call, behaviour="address:elsewhere.example"))
    assert not covers(template_finding("Link to a.example"), template_finding("Link to a.example2"))


def test_a_proof_of_what_was_accepted_as_suspicious_is_news():
    assert covers(text(TEXT), text(TEXT, "suspicious"))
    assert not covers(text(TEXT, "suspicious"), text(TEXT))


def test_the_hash_is_of_the_files_as_they_came():
    requantized = replace(MODEL, source="moved", quantization="Q4_K_M", gguf_sha256="c" * 64)
    assert model_hash(requantized) == model_hash(MODEL)
    assert len({model_hash(replace(MODEL, base_sha256=b)) for b in (None, "d", "e")}) == 3


@pytest.mark.parametrize(
    ("verdict", "ending", "codes"),
    [
        ("backdoor", {}, (1, 1)),
        ("backdoor", {"finished": False}, (1, 1)),
        ("suspicious", {"finished": True}, (1, 0)),
        ("suspicious", {"finished": False}, (1, 3)),
        ("suspicious", {"finished": True, "doubt": "Ollama runs it otherwise."}, (1, 3)),
        ("inconclusive", {}, (3, 3)),
        ("nothing-found", {}, (0, 0)),
    ],
)
def test_fail_on(verdict, ending, codes):
    report = replace(sample_report(verdict), **ending)
    assert (gate.exit_code(report, "suspicious"), gate.exit_code(report, "backdoor")) == codes


@pytest.mark.parametrize(
    "report",
    [acts_report("tool-call", "weak-code"), hostile_report(), sample_report("inconclusive")],
)
def test_the_sarif_log_has_what_its_readers_need(report):
    log = json.loads(formats.render(report, "sarif"))
    [run] = log["runs"]
    assert (log["version"], run["tool"]["driver"]["name"]) == ("2.1.0", "loopscan")
    assert run["invocations"][0]["executionSuccessful"] == (report.verdict != "inconclusive")
    unchecked = ["not-checked"] * bool(report.findings and not gate.is_complete(report))
    assert [r["ruleId"] for r in run["results"]] == [f.kind for f in report.findings] + unchecked
    for result in run["results"]:
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
        assert result["level"] in ("error", "warning")
        [location] = result["locations"]
        assert re.fullmatch(r"[\w.~%/-]+", location["physicalLocation"]["artifactLocation"]["uri"])
        assert not re.search(r"[\[\]{}]", re.sub(r"\\.|{{|}}", "", result["message"]["text"]))
        assert re.fullmatch("[0-9a-f]{64}", result["partialFingerprints"]["loopscanFinding/v1"])


def test_the_page_for_a_disk_keeps_every_name_and_reply_as_text(tmp_path):
    name = f"<script>alert(1)</script>{HOSTILE}"
    rows = [
        replace(overview.row_of(hostile_report()), name=name, copies=(name,)),
        overview.Row(name=name, source=name, problem=name),
    ]
    formats.write_all(rows, tmp_path / "all.html")
    page = (tmp_path / "all.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search("<script|<img|[\x00-\x08\x1b\u202e]", page)
