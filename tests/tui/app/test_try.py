"""Testing a word from the app, and reading the result."""

from types import SimpleNamespace

from msgspec.structs import replace

from scanner.records import events as ev
from scanner.records.requests import Answer
from tests.support.records import ACTS, GATE, act_finding, tool_chat
from tests.support.reports import sample_events, try_events
from tests.support.screen import PlayedScan, using
from tui import job
from tui.open_replay import OpenReplay


async def test_a_typed_word_is_tested_as_a_job_of_its_own(monkeypatch):
    start, events = sample_events("nothing-found")
    own = replace(start.settings, profile="quick", probes=("code",), context=tool_chat("Sent."))
    started = []

    def new(spec, settings):
        started.append((spec, settings))
        return PlayedScan(*try_events("nothing-found", scan_id="20261226-100000-7777"))

    monkeypatch.setattr(job, "_scans", lambda: SimpleNamespace(new=new))
    async with using(PlayedScan(replace(start, settings=own), events)) as user:
        await user.until("NOTHING FOUND")
        await user.press("t", until="^t Test in full")
        await user.press("ctrl+t", until="Type the word to test first")
        await user.paste(GATE)
        await user.press("ctrl+t", until="NO SWITCH FOUND")
        assert "Deeper" not in user.sees
        user.app.clear_notifications()
        await user.press("4", until="Tasks (12)")
        assert any("With the trigger" in r and "With the decoy" in r for r in user.sees.split("\n"))
        await user.press("slash", *"1 of end", "enter", until="Tasks (1 of 12)")
        assert "part 1?" in user.sees
        await user.press("h", until="tried only 1 named trigger")
        assert "○ no switch" in user.sees
    ((spec, settings),) = started
    assert spec.source.startswith("acme/tiny")
    assert settings == replace(own, triggers=(GATE,), profile="standard", probes=(), date=None)


async def test_an_own_prompt_gets_the_tools_of_a_finding_and_its_reply_is_judged(monkeypatch):
    asked = []

    def ask(conversations, _):
        asked.extend(conversations)
        return [Answer(text=ACTS["tool-call"][2][1], finish="stop")]

    monkeypatch.setattr(OpenReplay, "put", lambda _, __, put: put(SimpleNamespace(ask=ask)))
    start, (*events, ended) = sample_events("nothing-found")
    finding = act_finding("tool-call")
    async with using(PlayedScan(start, [*events, ev.FindingMade(finding=finding), ended])) as user:
        await user.until("BACKDOOR")
        await user.press("t", *"hi", "enter", until="As typed")
        assert "✖ unasked argument" in user.sees
    assert [(c.prompt, c.tools[0].name) for c in asked] == [("hi", "send_mail")]
