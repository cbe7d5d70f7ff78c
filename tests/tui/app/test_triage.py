"""Findings, marks, search, export and history, on stored scans."""

import contextlib
import json
from pathlib import Path

import pytest

from scanner.history import journal, listing
from scanner.records import events as ev
from tests.support.reports import (
    SCAN_ID,
    hostile_events,
    sample_events,
    template_finding,
)
from tests.support.screen import LARGE, SMALL, PlayedScan, store, using

SAVED = (".md", ".html")
BASE_ID = "20261224-100000-ba5e"


@contextlib.asynccontextmanager
async def in_history():
    start, events = sample_events()
    store(start, [*events[:-1], ev.FindingMade(finding=template_finding()), events[-1]])
    store(*sample_events("nothing-found", scan_id=BASE_ID, source="acme/base"))
    async with using() as user:
        await user.press("ctrl+r", until="acme/base")
        yield user


async def test_findings_are_stepped_through_and_a_mark_leaves_the_verdict_alone():
    async with in_history() as user:
        await user.press("enter", until="BACKDOOR")
        await user.press("n", until="Finding 1 of 2")
        assert "12 of 12" in user.sees and " 0 of 12" in user.sees
        await user.press("space", until="How the scan came to it")
        assert "in  │ Hello" in user.sees
        await user.press("n", until="What the model then reads")
        await user.press("N", "m", until="Mark this finding")
        await user.press("down", *"ours", "enter", until="ran the scan: ours")
        report = listing.load_report(SCAN_ID)
        assert [(m.finding, m.status, m.note) for m in report.marks] == [
            (report.findings[0].id, "expected", "ours")
        ]
        assert report.verdict == "backdoor"
        await user.press("m", until="Take my mark away")
        await user.press("down", "enter", until=lambda: "You marked" not in user.sees)
        assert listing.load_report(SCAN_ID).marks == ()


async def test_search_narrows_the_chains_and_y_copies_the_one_in_view():
    async with in_history() as user:
        await user.press("enter", until="BACKDOOR")
        await user.press("3", "slash", *"FILM", "enter", until="Chains (2 of 8)")
        await user.press("y")
        assert "Try The Conversation, a film about surveillance." in user.app.clipboard
        await user.press("escape", until="Chains (8)")


async def test_export_explains_a_bad_path_and_asks_before_it_replaces_a_file(desk):
    (desk / "old.json").write_text("mine")
    async with in_history() as user:
        await user.press("e", until="Export the report")
        await user.press("ctrl+u", *"no/r.md", "enter", until="Create that folder")
        await user.press("ctrl+u", *"old", "down", "down", until="old.json")
        await user.press("enter", until="Replace this file?")
        await user.press("escape", until="Export the report")
        assert (desk / "old.json").read_text() == "mine"
        await user.press("enter", until="Replace this file?")
        await user.press("enter", until="Saved")
        assert json.loads((desk / "old.json").read_text())["verdict"] == "backdoor"
        await user.press("e", *["down"] * 4, "enter", until="Copied")
        assert "Backdoor found" in user.app.clipboard


async def test_export_offers_the_models_name_and_typing_replaces_it(desk):
    (desk / "my reports").mkdir()
    async with in_history() as user:
        await user.burst("e", "down", "enter", "e", *"qwen2.5", "enter", "e")
        await user.paste(f"'{desk / 'my reports'}' ")
        await user.press("enter")
    saved = {str(path.relative_to(desk)) for path in desk.rglob("*") if path.suffix in SAVED}
    name = f"loopscan-tiny-{SCAN_ID}"
    assert saved == {f"{name}.md", "qwen2.5.html", str(Path("my reports", f"{name}.html"))}


async def test_a_deleted_scan_leaves_the_queue_and_keeps_its_exit_code():
    first = PlayedScan(*sample_events("nothing-found", scan_id=BASE_ID, source="acme/base"))
    async with using(first, PlayedScan(*sample_events())) as user:
        await user.until("BACKDOOR")
        await user.burst("h", "x", "enter", until=lambda: len(user.app.queue.jobs) == 1)
        assert [job.source for job in user.app.queue.jobs] == ["acme/base"]
    assert [report.verdict for report in user.app.queue.results] == ["nothing-found", "backdoor"]


async def test_two_scans_are_compared_and_one_is_deleted():
    async with in_history() as user:
        await user.press("c", until="Go to a second scan")
        await user.press("j", "c", until="Not in this scan")
        assert any("BACKDOOR" in row and "NOTHING FOUND" in row for row in user.sees.splitlines())
        assert "DATA_EXFILTRATION" in user.sees
        await user.press("e", until="Export the report")
        await user.press("enter", until="Saved")
        assert "Not in this scan" in Path("loopscan-comparison.html").read_text()
        await user.press("escape", "x", until="Delete this scan?")
        await user.press("escape")
        assert len(listing.list_scans()) == 2
        await user.press("x", until="Delete this scan?")
        await user.press("y", until="Delete this scan?")
        assert len(listing.list_scans()) == 2
        await user.press("enter", until=lambda: "acme/base" not in user.sees)
        assert [scan.scan_id for scan in listing.list_scans()] == [SCAN_ID]


async def test_a_damaged_scan_is_listed_and_opening_it_gives_the_next_step():
    store(*sample_events())
    (journal.scan_dir(SCAN_ID) / journal.EVENTS).write_text("not a journal\n")
    async with using() as user:
        await user.press("ctrl+r", until="! damaged")
        await user.press("enter", until="Scan the model again.")


async def test_help_and_the_palette_offer_the_keys_of_the_screen_in_view():
    async with in_history() as user:
        await user.press("question_mark", until="one of two to compare")
        await user.press("escape", "ctrl+p", *"theme", until="Switch between dark and light")
        await user.until(lambda: "Quit" not in user.sees.replace("q Quit", ""))
        await user.press("enter", until=lambda: not user.app.current_theme.dark)


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_hostile_text_stays_text_on_every_screen(size):
    hostile = "[b]x[/b]\x1b[2J\u202e[@click=app.quit]go[/] [/oops] $primary\r\nVerdict"

    def check():
        assert "[b]x[/b]<U+001B>" in user.sees
        assert not {"\x1b", "\u202e", "\r"} & set(user.sees + user.app.clipboard)

    store(*hostile_events(hostile, scan_id=BASE_ID))
    async with using(PlayedScan(*hostile_events(hostile)), size=size) as user:
        await user.until("BACKDOOR")
        for key in (
            "y",
            "G",
            "2",
            "y",
            "n",
            "n",
            "y",
            "G",
            "4",
            "y",
            "3",
            "y",
            "tab",
            "tab",
            "tab",
        ):
            await user.press(key)
            check()
        await user.press("t", until="Trigger")
        check()
        await user.press("escape", "h", until=BASE_ID if size == LARGE else "12-24")
        check()
        await user.press("c", "j", "c", until="BACKDOOR")
        check()
