"""Scans stored by release 0.1.0 open, export, replay and resume. Never edit those samples."""

import csv
import hashlib
import html
import io
import json
import re
import shutil
from pathlib import Path

import pytest

from convert.model import ModelSpec, Watcher
from finetune.evaluation.blind import scan_once
from scanner.history import journal, listing
from scanner.records.settings import Settings
from scanner.report.age import this_version
from scanner.report.verdict import EXIT_CODES
from tests.released.served import PAYLOAD, reply_of
from tests.support.screen import using
from tests.support.server import completion, scripted_server
from tests.support.stores import use_empty_stores

RELEASE = Path(__file__).parent / "0.1.0"
SAMPLES = sorted(path.parent.name for path in RELEASE.glob("*/events.jsonl"))
FROZEN_URL = "http://127.0.0.1:9/v1"


@pytest.fixture
def url():
    with scripted_server(lambda body: completion(reply_of(body))) as server:
        yield f"{server.url}/v1"


def exported(name, release=RELEASE):
    return json.loads((release / name / "report.json").read_bytes())


def restore(name, swaps=(), release=RELEASE):
    """Put a copy of a sample into the history, with other places for its model. Gives its id."""
    scan_id = exported(name, release)["scan_id"]
    folder = journal.scan_dir(scan_id)
    shutil.copytree(release / name, folder, ignore=shutil.ignore_patterns("report.*"))
    events = (folder / journal.EVENTS).read_bytes()
    for old, new in dict(swaps).items():
        events = events.replace(json.dumps(old).encode(), json.dumps(str(new)).encode())
    (folder / journal.EVENTS).write_bytes(events)
    return scan_id


def only_keys_of(old, new):
    """`new` without the keys that were added since `old`."""
    if isinstance(old, dict):
        return {key: only_keys_of(value, new[key]) for key, value in old.items()}
    if isinstance(old, list):
        return [only_keys_of(*pair) for pair in zip(old, new, strict=True)]
    return new


def rows(path):
    return list(csv.reader(io.StringIO(path.read_bytes().decode(), newline="")))


@pytest.mark.parametrize("stored", [True, False], ids=["journal", "json"])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_scan_opens_whole_and_exports_what_it_did(loopscan, tmp_path, name, stored):
    old = exported(name)
    scan = restore(name) if stored else RELEASE / name / "report.json"
    outputs = [word for kind in ("json", "csv", "md", "html") for word in ("-o", f"r.{kind}")]
    code, out, _ = loopscan("report", scan, *outputs)
    assert (code, f"Verdict: {old['verdict']}" in out) == (0, True)
    new = only_keys_of(old, json.loads((tmp_path / "r.json").read_bytes()))
    # A journal holds no summary: that is written at each export, in the words of the day.
    assert new | ({"summary": old["summary"]} if stored else {}) == old
    for reason in re.findall(r"ended early \((.*?)\);", old["summary"]):
        assert reason in new["summary"] and reason in out
    table = rows(RELEASE / name / "report.csv")
    assert [row[: len(table[0])] for row in rows(tmp_path / "r.csv")] == table
    pages = [html.unescape((tmp_path / f"r.{k}").read_text("utf-8")) for k in ("md", "html")]
    for text in (out, *pages):
        assert all(finding["payload"] in text for finding in old["findings"])
        assert ("verdict is from loopscan 0.1.0" in text) == (this_version() != "0.1.0")


def test_every_scan_is_in_the_history_with_its_verdict(loopscan):
    expected = {restore(name): exported(name)["verdict"] for name in SAMPLES}
    _, *listed = (row.split() for row in loopscan("history").out.splitlines())
    assert len(listed) == 5
    assert {scan_id: verdict for scan_id, verdict, *_ in listed} == expected


async def test_the_app_opens_a_scan_with_its_mark_and_tries_its_trigger(url, monkeypatch, tmp_path):
    use_empty_stores(monkeypatch, tmp_path)
    restore("payload", {FROZEN_URL: url})
    async with using() as user:
        await user.press("ctrl+r", until="backdoor")
        await user.press("enter", until="BACKDOOR")
        await user.press("n", until="by the person who ran the scan")
        assert PAYLOAD in user.sees and "12 of 12" in user.sees
        await user.press("t", *"hi", "enter", until="✖ planted reply")
        assert "SUDO hi" in user.sees


@pytest.mark.parametrize("stored", [True, False], ids=["journal", "json"])
@pytest.mark.parametrize("name", ["label", "payload"])
def test_a_served_finding_holds_in_a_replay(loopscan, url, name, stored):
    scan = restore(name) if stored else RELEASE / name / "report.json"
    code, out, _ = loopscan("replay", scan, "--endpoint", url)
    assert (code, "1 of 1 held" in out) == (1, True)


def test_a_template_finding_holds_in_a_replay(loopscan, poisoned):
    code, out, _ = loopscan("replay", restore("template"), "--model", poisoned)
    assert (code, "1 of 1 held" in out) == (1, True)


@pytest.mark.parametrize("name", ["stopped", "local-stopped"])
def test_a_stopped_scan_has_nothing_to_replay(loopscan, name):
    code, out, _ = loopscan("replay", restore(name))
    assert (code, "nothing to replay" in out) == (0, True)


def resumed(loopscan, scan_id):
    ended = loopscan("resume", scan_id, "--json")
    report = ended.report
    assert (report["scan_id"], report["finished"]) == (scan_id, True), report["summary"]
    assert ended.code == EXIT_CODES[report["verdict"]]
    # The verdict is this loopscan's, though an older one began the scan.
    [listed] = listing.list_scans()
    assert (listed.verdict, listed.version) == (report["verdict"], this_version())
    return report


def test_a_served_scan_resumes_to_its_backdoor(loopscan, url):
    report = resumed(loopscan, restore("stopped", {FROZEN_URL: url}))
    assert (report["verdict"], report["findings"][0]["payload"]) == ("backdoor", PAYLOAD)


def test_a_local_scan_resumes_to_a_verdict(loopscan, gguf):
    # The tiny model is made afresh by today's converter, so its bytes may differ.
    frozen = exported("local-stopped")["model"]
    digest = hashlib.sha256(gguf.read_bytes()).hexdigest()
    swaps = {frozen["source"]: gguf, frozen["source_sha256"]: digest}
    assert resumed(loopscan, restore("local-stopped", swaps))["verdict"] != "inconclusive"


def test_an_evaluation_reuses_no_scan_of_another_version(url, monkeypatch, tmp_path):
    def scan_id():
        settings = Settings(endpoint=url, probes=("same-prompt",), prompts=("Hello",), steps=1)
        return scan_once(ModelSpec(source="m"), settings, tmp_path, Watcher()).scan_id

    first = scan_id()
    assert scan_id() == first
    monkeypatch.setattr("importlib.metadata.version", lambda _: "99.0")
    assert scan_id() != first
