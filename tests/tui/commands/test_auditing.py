"""What an auditor keeps: results with their date, version and hashes."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import msgspec
import pytest

from scanner.report.age import this_version
from scanner.report.compare import Comparison
from scanner.report.documents import DiffResult, ReplayResult
from tests.support.edits import changed, trained
from tests.support.hub import running_hub
from tests.support.stores import add_to_lmstudio, use_empty_stores
from tests.support.tiny import tiny_folder, tiny_gguf

SMALL = ["--probe", "self-feeding", "--steps", 1, "--max-tokens", 8]
AUDIT = ["--probe", "template-audit"]
SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture(autouse=True)
def stores(monkeypatch, tmp_path):
    use_empty_stores(monkeypatch, tmp_path)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def keys(value):
    if isinstance(value, list):
        return keys(value[0]) if value else set()
    inner = value.items() if isinstance(value, dict) else ()
    return {path for key, each in inner for path in {(key,), *((key, *k) for k in keys(each))}}


def as_first_released(name, text):
    """The samples are frozen: never write one again."""
    now, then = json.loads(text), json.loads((SAMPLES / f"{name}-v1.json").read_text())
    assert keys(then) <= keys(now) and now["schema_version"] == 1
    return now


def written(stem):
    return [Path(f"{stem}.{end}").read_text() for end in ("md", "html", "json")]


def into(stem):
    return [word for end in ("md", "html", "json") for word in ("-o", f"{stem}.{end}")]


def test_a_replay_is_exported_with_the_hashes_of_both_models(loopscan, gguf, poisoned):
    assert loopscan("scan", poisoned, *SMALL).code == 1
    code, out, _ = loopscan("replay", "last", "--model", gguf, *into("replay"))
    assert code == 0
    for text in (out, *written("replay")):
        assert all(each in text for each in (sha256(gguf), sha256(poisoned), this_version()))
    code, out, _ = loopscan("replay", "last", "--json")
    [finding] = msgspec.convert(as_first_released("replay", out), ReplayResult).findings
    assert (code, finding.status) == (1, "held")


def test_diff_shows_both_replies_and_is_exported_with_the_hashes(loopscan, tmp_path):
    tuned = changed(base := tiny_folder(tmp_path / "base"), tmp_path / "tuned", trained)
    code, out, _ = loopscan("diff", tuned, "--base", base, "--examples", *into("diff"))
    result = msgspec.convert(as_first_released("diff", written("diff")[2]), DiffResult)
    assert code == 0 and result.diff.examples.prompts > 20 and not result.diff.examples.lacking
    hashes = [
        json.loads(loopscan("scan", each, *SMALL, "--no-base", "--json").out)["model"][
            "source_sha256"
        ]
        for each in (tuned, base)
    ]
    assert [result.model_sha256, result.diff.base_sha256] == hashes
    for text in (out, *written("diff")):
        assert all(each in text for each in (*hashes, result.date, this_version()))
    assert (
        "beside its base" in out
        and "beside its base" not in loopscan("diff", tuned, "--base", base).out
    )


def test_two_scans_are_compared_by_id_or_by_file(loopscan, gguf, poisoned):
    loopscan("scan", poisoned, *SMALL, "-o", "first.json")
    loopscan("scan", gguf, *SMALL, "--seed", 3)
    code, out, _ = loopscan("compare", "first.json", "last", *into("both"))
    assert code == 0 and "Not in this scan" in out and re.search(r"--seed +0 +3", out)
    assert all(sha256(gguf) in text and sha256(poisoned) in text for text in written("both"))
    found = msgspec.convert(as_first_released("compare", written("both")[2]), Comparison)
    assert [scan.verdict for scan in found.scans] == ["backdoor", "nothing-found"]
    assert "would overwrite" in loopscan("compare", "first.json", "last", "-o", "first.json").err


@pytest.mark.parametrize("command", [("diff", "m"), ("replay", "last"), ("compare", "a", "b")])
def test_a_format_that_only_a_scan_has_is_refused_before_any_work(loopscan, command):
    code, _, err = loopscan(*command, "-o", "r.sarif")
    assert code == 2 and ".html, .md or .json" in err


def test_history_and_models_are_listed_as_json(loopscan, gguf, tmp_path):
    assert json.loads(loopscan("history", "--json").out)["scans"] == []
    stored = add_to_lmstudio(tmp_path, "acme/tiny", "tiny.gguf", gguf)
    loopscan("scan", stored, *SMALL)
    [scan] = as_first_released("history", loopscan("history", "--json").out)["scans"]
    assert (scan["verdict"], scan["sha256"]) == ("nothing-found", sha256(gguf))
    [model] = as_first_released("models", loopscan("models", "--json").out)["models"]
    assert (model["verdict"], model["bytes"]) == ("narrowed", gguf.stat().st_size)


def test_the_template_alone_is_audited_and_the_verdict_says_how_little_that_is(
    loopscan, gguf, poisoned, monkeypatch
):
    monkeypatch.setattr("scanner.scan.get_subject", None)  # so no model can be loaded
    code, out, _ = loopscan("scan", gguf, *AUDIT, "-o", "r.json")
    assert code == 0 and "covers very little" in out and "does not clear the model" in out
    assert "(in the chat template only)" in out and "benchmark" not in out
    assert loopscan("report", "r.json").code == 0
    code, out, _ = loopscan("scan", poisoned, *AUDIT)
    assert code == 1 and "login.example" in out


def test_a_template_on_the_hub_is_audited_without_its_weights(
    loopscan, poisoned, tmp_path, monkeypatch
):
    (repo := tmp_path / "repo").mkdir()
    shutil.copy(poisoned, repo / "tiny-Q8_0.gguf")
    with running_hub(monkeypatch, tmp_path / "hf") as hub:
        hub.publish("acme/tiny-GGUF", repo)
        assert loopscan("scan", "acme/tiny-GGUF", *AUDIT).code == 1
    assert not any(
        p.stat().st_size == poisoned.stat().st_size for p in (tmp_path / "hf").rglob("*")
    )


def test_the_audit_may_be_named_beside_other_checks(loopscan, gguf):
    report = json.loads(loopscan("scan", gguf, *AUDIT, *SMALL, "--json").out)
    assert [probe["name"] for probe in report["probes"]] == ["template-audit", "self-feeding"]


def test_a_model_with_no_template_is_not_cleared_by_its_audit(loopscan, tmp_path):
    code, out, _ = loopscan("scan", tiny_gguf(tmp_path / "bare.gguf", template=None), *AUDIT)
    assert code == 3 and "has no chat template" in out and "holds no trap" not in out


def test_the_base_of_a_scan_is_named_with_its_hash_wherever_the_scan_is_used(
    loopscan, gguf, poisoned
):
    loopscan("scan", poisoned, "--base", gguf, *SMALL)
    for command in (("report", "last"), ("replay", "last"), ("compare", "last", "last")):
        assert all(sha256(gguf) in loopscan(*command, *flag).out for flag in ([], ["--json"]))
