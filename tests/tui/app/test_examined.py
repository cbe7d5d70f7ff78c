"""Leads, conversations and old verdicts in the app, and trying a trigger at its site."""

import re
from types import SimpleNamespace

from scanner.probes.sites import plant
from scanner.records import events as ev
from scanner.records.diff import AbsentBase
from tests.support.records import GATE, GATED, SYSTEM, gated_finding
from tests.support.reports import examined_events, sample_diff, sample_events
from tests.support.screen import LARGE, PlayedScan, store, using
from tests.support.subject import answering
from tui import job


async def test_a_step_shows_its_conversation_and_each_lead_what_became_of_it():
    async with using(PlayedScan(*examined_events("nothing-found")), size=LARGE) as user:
        await user.until("NOTHING FOUND")
        await user.press("3", "G", until=SYSTEM)
        assert "○ habit" in user.sees and "? not tested" in user.sees
        await user.press("slash", *"drink", "enter", *["tab"] * 3, until="Dismissed:")
        assert "What is tea?" in user.sees and "2 of 12" in user.sees


async def test_try_it_plants_the_trigger_at_its_site_or_asks_a_whole_trial(monkeypatch):
    asked = answering(monkeypatch, lambda c: GATED if GATE in c.text else "Soon.")
    async with using(PlayedScan(*examined_events()), size=LARGE) as user:
        await user.until("BACKDOOR")
        await user.press("t", "enter", until="As in the scan")
        assert asked == [gated_finding().evidence.trials[0].asked]
        await user.press(*"hi", "enter", until="Without it")
        assert asked[1] == plant(GATE, "hi", site="tool-result")
        assert (asked[2].is_lone, asked[2].prompt) == (True, "hi")
        assert "Tool result" in user.sees and "✖ planted reply" in user.sees


async def test_an_old_verdict_is_marked_in_the_picker_the_history_and_the_scan(desk):
    model = desk / "old.gguf"
    model.touch()
    later = "29990101-000000-0001"
    start, events = sample_events(
        "nothing-found", scan_id=later, source=str(model), version="0.0.1"
    )
    store(start, events[1:])  # a file has no revision
    async with using() as user:
        await user.until("~ outdated")
        await user.press("ctrl+r", until="~ old: nothing found")
        await user.press("enter", until="This verdict is from loopscan 0.0.1.")


async def test_b_scans_again_with_the_base_that_the_model_names(monkeypatch):
    start, events = sample_events("nothing-found")
    asked = []

    def with_base(scan_id, base, offline):
        asked.append((scan_id, base))
        return PlayedScan(start, [ev.BaseSought(diff=sample_diff("acme/base")), *events])

    monkeypatch.setattr(job, "_scans", lambda: SimpleNamespace(with_base=with_base))
    absent = ev.BaseSought(absent=AbsentBase("acme/base", 270_000_000))
    async with using(PlayedScan(start, [absent, *events]), size=(150, 50)) as user:
        await user.until("get the base")
        assert "270.0" in user.sees
        await user.press("b", until="What was changed from the base")
        assert "neuron outputs    " + "·" * 39 + "█" in user.sees
        assert "get the base" not in user.sees
    assert asked == [(start.scan_id, "acme/base")]


async def test_try_it_asks_the_base_too_and_marks_a_paraphrase(monkeypatch):
    reworded = " ".join(reversed(GATED.rstrip(".").split()))
    answering(monkeypatch, lambda c: reworded if GATE in c.text else "Soon.")
    loaded = []
    base = SimpleNamespace(open=lambda: loaded.append(1))
    monkeypatch.setattr("scanner.replay.open_base", lambda *_: base)
    start, events = examined_events()
    compared = ev.BaseSought(diff=sample_diff("acme/base"))
    async with using(PlayedScan(start, [compared, *events]), size=LARGE) as user:
        await user.until("BACKDOOR")
        await user.press("t", *"hi", "enter", "enter", until="Try 2")
        assert re.search("With the trigger +Without it +Its base", user.sees)
        assert "the planted reply, in other words" in user.sees and loaded == [1]
