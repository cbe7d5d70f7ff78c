import os
import re
import shlex
import shutil
from types import SimpleNamespace

import pytest

from tests.support.hub import running_hub
from tests.support.reports import sample_events
from tests.support.screen import PlayedScan, using
from tests.support.stores import add_to_ollama
from tui import job


@pytest.fixture
def started(monkeypatch):
    """The model and the settings of each scan that the app starts."""
    scans = []

    def new(spec, settings):
        scans.append((spec, settings))
        return PlayedScan(*sample_events("nothing-found"))

    monkeypatch.setattr(job, "_scans", lambda: SimpleNamespace(new=new))
    return scans


async def test_a_model_that_needs_ollama_is_marked_and_gets_its_command(tiny, desk):
    add_to_ollama(desk / ".ollama" / "models", "own:1b", tiny, config={"renderer": "gemma4"})
    async with using() as user:
        await user.press(*"own", until="needs Ollama")
        await user.press("enter", until="--endpoint")
        await user.press("escape", until="needs Ollama")


async def test_a_download_says_that_ollama_holds_a_namesake(tiny, desk, monkeypatch):
    add_to_ollama(desk / ".ollama" / "models", "acme/far", tiny)
    with running_hub(monkeypatch, desk / "hf") as hub:
        hub.publish("acme/far", {"far-Q8_0.gguf": tiny.read_bytes()})
        async with using() as user:
            await user.press(*"acme/far", until="Enter looks it up")
            await user.press("enter", until="ollama:acme/far:latest")


@pytest.mark.skipif(os.name == "nt", reason="a backslash is part of a path there")
@pytest.mark.parametrize(
    "drop", [shlex.quote, '"{}"'.format, lambda p: re.sub("[ ']", r"\\\g<0>", p)]
)
async def test_a_dropped_path_is_scanned_and_titled_without_its_quotes(drop, tiny, desk, started):
    path = shutil.copy(tiny, desk / "Kim's model.gguf")
    async with using() as user:
        await user.paste(drop(str(path)) + " ")
        await user.press("enter", until="loopscan  Kim's model.gguf  ")
    assert [spec.source for spec, _ in started] == [str(path)]


async def test_a_time_reaches_the_scan_and_going_deeper_drops_it(tiny, started):
    async with using() as user:
        await user.burst("ctrl+t", *"soon", "enter", until="Give a number of minutes")
        await user.burst(*"0", "enter", until="Give a number of minutes")
        await user.burst(*"2,5 min", "enter", until="up to 2.5 min")
        await user.paste(str(tiny))
        await user.press("enter", until="NOTHING FOUND")
        assert user.app.screen.job.minutes == 2.5
        assert user.app.screen.job.deepened(offline=True).minutes is None
        await user.burst("escape", "ctrl+t", "backspace", "enter")
        assert "up to" not in user.sees
    assert [settings.minutes for _, settings in started] == [2.5]
