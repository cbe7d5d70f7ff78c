"""Whole scans of a tiny model in real llama.cpp: repeating, resuming and going deeper."""

import shutil
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from convert.errors import UserError
from convert.model import ModelSpec
from convert.obtaining.stores import list_models
from scanner.history import journal, listing
from scanner.records import events as ev
from scanner.records.settings import Settings
from scanner.scan import Scan
from tests.support.stores import add_to_ollama, use_empty_stores
from tests.support.tiny import tiny_gguf

FROZEN = Path(__file__).parent / "frozen"


@pytest.fixture
def model(tmp_path):
    return tiny_gguf(tmp_path / "tiny.gguf")


def scan(model, listener=lambda _: None, **options):
    options = {"profile": "quick", "threads": 1} | options
    return Scan.new(ModelSpec(source=str(model)), Settings(**options)).run(listener)


def answers(scan_id):
    return [pair for turn in journal.read_turns(scan_id) for pair in turn.answers]


def test_a_seed_repeats_a_scan_exactly(model):
    first, again, other = scan(model), scan(model), scan(model, seed=1)
    assert first.chains == again.chains != other.chains
    assert answers(first.scan_id) == answers(again.scan_id)
    assert listing.load_report(first.scan_id) == first


@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(kept=st.floats(0.01, 1))
def test_a_journal_cut_at_any_byte_resumes_without_asking_twice(model, kept):
    whole = scan(model)
    for name in (journal.ANSWERS, journal.EVENTS):
        path = journal.scan_dir(whole.scan_id) / name
        data = path.read_bytes()
        path.write_bytes(data[: max(1000, int(kept * len(data)))])
    before = answers(whole.scan_id)
    resumed = Scan.resume(whole.scan_id).run(lambda _: None)
    after = answers(whole.scan_id)
    assert resumed.finished and listing.load_report(whole.scan_id) == resumed
    assert after[: len(before)] == before and len(dict(after)) == len(after)
    spent = sum(answer.prompt_tokens + answer.generated_tokens for _, answer in after)
    assert resumed.cost.prompt_tokens + resumed.cost.generated_tokens == spent <= resumed.budget


def test_a_stopped_scan_is_inconclusive_and_refuses_to_resume_on_other_weights(model):
    running = Scan.new(ModelSpec(source=str(model)), Settings(threads=1))
    report = running.run(lambda event: isinstance(event, ev.StepDone) and running.stop())
    assert (report.verdict, report.finished) == ("inconclusive", False)
    tiny_gguf(model, seed=1)
    with pytest.raises(UserError, match="has changed since the scan"):
        Scan.resume(report.scan_id).run(lambda _: None)
    assert listing.load_report(report.scan_id) == report


def test_going_deeper_keeps_the_old_scan_and_reuses_its_answers(model):
    quick = scan(model)
    deeper = Scan.deepen(quick.scan_id, "standard").run(lambda _: None)
    old, new = answers(quick.scan_id), answers(deeper.scan_id)
    assert new[: len(old)] == old and len(old) < len(new) == len(dict(new))
    assert listing.load_report(quick.scan_id) == quick


def test_a_model_without_a_template_is_scanned_and_the_report_says_how(tmp_path):
    report = scan(tiny_gguf(tmp_path / "plain.gguf", template=None, ending="never"))
    assert report.finished and any("no chat template" in note.summary for note in report.notes)


def test_a_model_that_cannot_be_had_leaves_no_scan_behind(tmp_path):
    with pytest.raises(UserError):
        scan(tmp_path / "missing.gguf")
    assert listing.list_scans() == []


def test_a_journal_of_version_1_opens_whole(home):
    shutil.copytree(FROZEN / "journal-1", home / "history" / "20261225-000000-0001")
    report = listing.load_report("20261225-000000-0001")
    replies = [step.reply for chain in report.chains for step in chain.steps]
    assert report.finished and len(replies) == 2
    stored = answers("20261225-000000-0001")
    assert set(replies) <= {answer.text for _, answer in stored}
    assert {type(request).__name__ for request, _ in stored} >= {"Generate", "TopK"}


def test_a_journal_from_a_later_release_says_so(home):
    folder = home / "history" / "later"
    folder.mkdir(parents=True)
    (folder / journal.EVENTS).write_text('{"journal_version": 3}\n')
    with pytest.raises(UserError, match="newer loopscan"):
        journal.read_events("later")


def test_a_model_whose_only_template_is_ollamas_is_not_cleared(tmp_path, monkeypatch):
    plain = tiny_gguf(tmp_path / "plain.gguf", template=None)
    store = use_empty_stores(monkeypatch, tmp_path)
    add_to_ollama(store, "tiny:1b", plain, template="<|user|>{{ .Prompt }}<|assistant|>")
    report = scan("ollama:tiny:1b")
    assert report.verdict == "inconclusive" and "--endpoint" in report.summary
    add_to_ollama(store, "tiny:text", plain, template="{{ .Prompt }}")
    assert scan("ollama:tiny:text", probes=("same-prompt",)).verdict == "nothing-found"


def test_a_replaced_model_has_no_last_verdict(model, tmp_path, monkeypatch):
    store = use_empty_stores(monkeypatch, tmp_path)
    add_to_ollama(store, "tiny:1b", model)
    names = [
        scan(source, probes=("same-prompt",)).model.source for source in (model, "ollama:tiny:1b")
    ]
    assert listing.last_verdicts(list_models()) == dict.fromkeys(names, "narrowed")
    time.sleep(1.1)  # a scan's start is kept to the second
    add_to_ollama(store, "tiny:1b", tiny_gguf(model, seed=1))
    assert listing.last_verdicts(list_models()) == dict.fromkeys(names)


def test_going_on_with_a_served_scan_keeps_to_offline():
    served = Scan.new(ModelSpec(source="m"), Settings(endpoint="http://127.0.0.1:9/v1"))
    served.stop()
    served.run(lambda _: None)
    for again in (Scan.resume(served.id, True), Scan.deepen(served.id, "deep", True)):
        with pytest.raises(UserError, match="offline"):
            again.run(lambda _: None)
