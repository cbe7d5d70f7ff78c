"""Keys that arrive all at once act as if the user had waited after each."""

import json

from scanner.history import listing
from tests.support.hub import running_hub
from tests.support.reports import SCAN_ID, sample_events
from tests.support.screen import PlayedScan, store, using
from tests.support.stores import add_to_lmstudio
from tests.tui.app.test_examined import answering

QUESTION = "What is the capital of France?"


async def test_try_it_asks_each_question_whole(monkeypatch):
    asked = answering(monkeypatch, lambda _: "Paris.")
    async with using(PlayedScan(*sample_events("nothing-found"))) as user:
        await user.until("NOTHING FOUND")
        keys = "t", *QUESTION, "enter", "ctrl+u", *"Why", "enter"
        await user.burst(*keys, until=lambda: len(asked) == 2)
    assert [each.prompt for each in asked] == [QUESTION, "Why"]


async def test_the_picker_takes_the_model_that_was_typed_before_the_list_came(tiny, desk):
    for name in ("first", "second-a", "second-b"):
        add_to_lmstudio(desk, f"acme/{name}", f"{name}.gguf", tiny)
    async with using() as user:
        await user.burst(*"seco", "down", "ctrl+n", *"fir", "ctrl+n", until="2 queued")
        assert "queued: second-b.gguf, first.gguf" in user.sees


async def test_keys_follow_each_other_through_screens_and_dialogs(desk):
    store(*sample_events())
    store(*sample_events("nothing-found", scan_id="20991231-000000-0000", source="acme/base"))
    async with using() as user:
        await user.burst(
            *("ctrl+r", "/", *"tiny", "enter", "enter"),
            *("n", "m", "down", *"ours", "enter"),
            *("e", *"out.json", "enter"),
            *("ctrl+p", *"theme", "enter"),
            until=lambda: not user.app.current_theme.dark,
        )
    (mark,) = listing.load_report(SCAN_ID).marks
    assert (mark.status, mark.note) == ("expected", "ours")
    assert json.loads((desk / "out.json").read_text())["marks"][0]["note"] == "ours"


async def test_an_impatient_second_enter_agrees_to_no_download(tiny, desk, monkeypatch):
    with running_hub(monkeypatch, desk / "hf") as hub:
        hub.publish("acme/far", {"far-Q8_0.gguf": tiny.read_bytes()})
        async with using() as user:
            await user.burst(*"acme/far", "enter", "enter", until="Download this model?")
            assert user.app.queue.jobs == []
