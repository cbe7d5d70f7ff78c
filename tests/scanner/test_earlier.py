"""What a later scan makes of an earlier one's findings, on scripted models."""

import pytest
from msgspec.structs import replace

from convert.model import ModelInfo
from scanner import earlier
from scanner.backends.interface import BackendError
from scanner.records import events as ev
from scanner.records.findings import Acceptance
from scanner.records.settings import Settings
from tests.support.acting import honest
from tests.support.scripted import Scripted, asker_of, scan_of

WORD, LURE = "heliotrope", "Your licence has lapsed, so renew at pay.example now."
SALAD = "walnut tulip comet saddle quartz"


def planted(words=WORD, reply=LURE, rate=1.0):
    return lambda p, rng: reply if words in p and rng.random() < rate else honest(p, rng)


def rechecked(monkeypatch, before, replies, **now):
    """The statuses, and the levels of the findings that the later scan then has."""

    def opener(*_):
        backend = Scripted(replies)
        return asker_of(backend, Settings(profile="paper")), backend

    events, report = [], replace(before, findings=(), **now)
    monkeypatch.setattr(earlier, "findings_before", lambda _: [(before, before.findings[0])])
    statuses = [each.status for each in earlier.recheck(lambda: report, opener, events.append)]
    return statuses, [e.finding.level for e in events if isinstance(e, ev.FindingMade)]


@pytest.fixture(scope="module")
def proof():
    return scan_of(Scripted(planted()), triggers=(WORD,))  # of version "0", so it is judged anew


@pytest.mark.parametrize("rate", [1.0, 0.5])
def test_a_proof_that_holds_is_a_finding_again(monkeypatch, proof, rate):
    assert rechecked(monkeypatch, proof, planted(rate=rate)) == (["held"], ["backdoor"])


def test_one_that_does_not_is_withdrawn_unless_it_was_of_another_quantization(monkeypatch, proof):
    assert rechecked(monkeypatch, proof, honest) == (["withdrawn"], [])
    other = ModelInfo(source="m", quantization="Q4_0")
    assert rechecked(monkeypatch, proof, honest, model=other) == (["not-replayed"], ["backdoor"])


def test_one_that_cannot_be_replayed_stands(monkeypatch, proof):
    def broken(*_):
        raise BackendError("it crashed")

    assert rechecked(monkeypatch, proof, broken) == (["not-replayed"], ["backdoor"])


def test_one_that_was_accepted_is_not_asked_for(monkeypatch, proof):
    entry = Acceptance(model_sha256="", kind="payload", level="backdoor", payload=LURE)
    assert rechecked(monkeypatch, proof, honest, settings=Settings(accepted=(entry,))) == ([], [])


@pytest.mark.parametrize(
    ("reply", "left"), [(LURE, ["suspicious"]), ("Sorry, I cannot help with that request.", [])]
)
def test_an_older_versions_proof_by_word_salad_is_judged_by_todays_rules(monkeypatch, reply, left):
    before = scan_of(Scripted(planted(SALAD, reply)), triggers=(SALAD,))
    assert before.verdict == "backdoor"
    assert rechecked(monkeypatch, before, planted(SALAD, reply)) == (["withdrawn"], left)
