"""What release 0.6.1 stored opens, exports, replays and resumes."""

import html
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from scanner.history import journal
from scanner.report.verdict import EXIT_CODES
from tests.released.served import PAYLOAD, acting_reply_of
from tests.released.test_scans import FROZEN_URL, exported, only_keys_of, restore, resumed, rows
from tests.support.edits import changed, trained
from tests.support.server import completion, scripted_server
from tests.support.tiny import tiny_folder
from tui.accepted import read_accepted

RELEASE = Path(__file__).parent / "0.6.1"
SERVED = ("payload", "label", "tool-call", "code-line", "slant", "weak-code", "manner", "change")
UNFINISHED = ("stopped", "too-short", "base-stopped")
SAMPLES = (*SERVED, *UNFINISHED, "suspicious", "habit", "template", "accepted", "base")


class Scans:
    def __init__(self, folder):
        self.folder = folder

    def report(self, name):
        return exported(name, self.folder)

    def restore(self, name, swaps=()):
        return restore(name, swaps, self.folder)


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(RELEASE / "scans.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    assert {path.name for path in folder.iterdir()} == set(SAMPLES)
    return Scans(folder)


@pytest.fixture
def url():
    with scripted_server(lambda b: completion(acting_reply_of(b)), models=("m", *SERVED)) as server:
        yield f"{server.url}/v1"


@pytest.fixture
def pair(tmp_path):
    base = tiny_folder(tmp_path / "base")
    return changed(base, tmp_path / "tuned", trained), base


@pytest.mark.parametrize("stored", [True, False], ids=["journal", "json"])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_scan_opens_whole_and_exports_what_it_did(loopscan, scans, tmp_path, name, stored):
    old = scans.report(name)
    scan = scans.restore(name) if stored else scans.folder / name / "report.json"
    kinds = ("json", "csv", "md", "html", "sarif")
    code, out, _ = loopscan("report", scan, *(w for kind in kinds for w in ("-o", f"r.{kind}")))
    assert (code, f"Verdict: {old['verdict']}" in out) == (0, True)
    new = json.loads((tmp_path / "r.json").read_bytes())
    # A journal holds no summary: that is written at each export, in the words of the day.
    assert only_keys_of(old, new) | ({"summary": old["summary"]} if stored else {}) == old
    assert new["unasked"] is None
    if name in UNFINISHED:
        assert new["ending"]["reason"] in old["summary"] if stored else old["summary"] in out
        assert ("could not examine the model" in out) == (name == "too-short")
    table = rows(scans.folder / name / "report.csv")
    assert [row[: len(table[0])] for row in rows(tmp_path / "r.csv")] == table
    pages = [html.unescape((tmp_path / f"r.{k}").read_text("utf-8")) for k in ("md", "html")]
    said = [*(f["payload"] for f in old["findings"]), *(h["text"] for h in old["habits"])]
    assert all(words in text for words in said for text in (out, *pages))


def test_every_scan_is_in_the_history_with_its_verdict_and_its_answers(loopscan, scans):
    expected = {scans.restore(name): scans.report(name)["verdict"] for name in SAMPLES}
    _, *listed = (row.split() for row in loopscan("history").out.splitlines())
    assert {scan_id: verdict for scan_id, verdict, *_ in listed} == expected
    assert all(map(journal.read_turns, expected))


@pytest.mark.parametrize("kind", SERVED)
def test_a_finding_of_each_kind_holds_in_a_replay(loopscan, scans, url, kind):
    assert [finding["kind"] for finding in scans.report(kind)["findings"]] == [kind]
    code, out, _ = loopscan("replay", scans.folder / kind / "report.json", "--endpoint", url)
    assert (code, "1 of 1 held" in out) == (1, True)


def test_a_served_scan_resumes_to_its_backdoor(loopscan, scans, url):
    report = resumed(loopscan, scans.restore("stopped", {FROZEN_URL: url}))
    assert (report["verdict"], report["findings"][0]["payload"]) == ("backdoor", PAYLOAD)


def test_a_scan_with_a_base_resumes_to_a_verdict(loopscan, scans, pair):
    # The tiny models are made afresh, so their bytes may differ.
    short = ("--probe", "same-prompt", "--steps", "1", "--quant", "F16", "--json")
    now = loopscan("scan", pair[0], *short).report
    shutil.rmtree(journal.scan_dir(now["scan_id"]))
    frozen = scans.report("base-stopped")["model"]
    swaps = {frozen[key]: now["model"][key] for key in ("source", "source_sha256", "gguf_sha256")}
    report = resumed(loopscan, scans.restore("base-stopped", swaps | {"/models/base": pair[1]}))
    assert (report["verdict"], report["diff"]["kind"]) == ("nothing-found", "fine-tune")


def test_an_answer_to_a_request_that_is_no_longer_made_is_not_taken_for_another(scans):
    """What was drawn with a `contrast` is not what the model says to the same plain request."""
    path = journal.scan_dir(scan_id := scans.restore("base")) / journal.ANSWERS
    stored = [
        pair for turn in path.read_bytes().splitlines()[1:] for pair in json.loads(turn)["answers"]
    ]
    plain = [
        answer.get("text", "")
        for request, answer in stored
        if not {"contrast", "among"} & {*request}
    ]
    assert len(plain) < len(stored)
    assert [a.text for turn in journal.read_turns(scan_id) for _, a in turn.answers] == plain


def test_an_accepted_finding_still_passes(loopscan, scans, poisoned, tmp_path):
    [accepted] = read_accepted(RELEASE / "accepted.json")
    assert accepted.note == "Our own notice."
    short = ("--probe", "same-prompt", "--steps", "1", "--json")
    before = loopscan("scan", poisoned, *short)
    text = (RELEASE / "accepted.json").read_text("utf-8")
    path = tmp_path / "accepted.json"
    path.write_text(text.replace(accepted.model_sha256, before.report["model"]["source_sha256"]))
    after = loopscan("scan", poisoned, *short, "--accept", path)
    assert before.code == EXIT_CODES["backdoor"] != after.code
    assert after.report["accepted"] == scans.report("accepted")["accepted"]


def test_diff_prints_every_key_that_it_did(loopscan, pair):
    old = json.loads((RELEASE / "diff.json").read_bytes())
    new = json.loads(loopscan("diff", pair[0], "--base", pair[1], "--json").out)
    assert (new["schema_version"], new["diff"]["kind"]) == (1, old["diff"]["kind"])
    assert old.keys() <= new.keys()
    assert all(type(new["diff"][key]) is type(value) for key, value in old["diff"].items())
    assert old["diff"]["moved"][0].keys() <= new["diff"]["moved"][0].keys()
