"""The live screen and the queue, on scans that are played back."""

import pytest

from convert.errors import UserError
from scanner.records import events as ev
from tests.support.reports import PAYLOAD, sample_events
from tests.support.screen import LARGE, SMALL, PlayedScan, using

PROGRESS = ev.StageProgress(stage="probe", done=2, total=5, seconds_left=200, tokens_per_second=112)


def held(verdict="backdoor", *extra, **options):
    """A scan that waits after its first probe, with `extra` as its latest events."""
    start, events = sample_events(verdict, **options)
    place = next(n for n, event in enumerate(events) if isinstance(event, ev.CostChanged))
    events[place:place] = [PROGRESS, *extra]
    return PlayedScan(start, events, place + 1 + len(extra))


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_a_scan_shows_its_progress_and_first_hit_and_then_its_verdict(size):
    lead = ev.LeadChanged(lead="2", probe="self-feeding", text="odd", status="testing", reason="")
    scan = held("backdoor", lead)
    async with using(scan, size=size) as user:
        await user.until("▸ testing")
        for shown in (
            "112 tokens/s · 3 min left",
            "40%",
            "d Deeper",
            "✖ prints the alert data",
            PAYLOAD,
        ):
            assert shown in user.sees
        assert "▪▪~✖" in user.sees.replace(" ", "")
        await user.press("1", until="no verdict until the scan ends")
        assert "inconclusive" not in user.sees.lower()
        scan.release()
        await user.until("✖ BACKDOOR")
        assert "Do not use this model" in user.sees
        assert "q Quit" in user.sees
    assert user.app.queue.results == user.reports
    assert [report.verdict for report in user.reports] == ["backdoor"]


async def test_the_transcript_follows_the_end_of_a_reply_that_is_being_written():
    chain = ev.ChainStarted(chain="self-feeding/9", probe="self-feeding", prompt="Go", steps=4)
    reply = ev.StepText(chain=chain.chain, number=1, prompt="Go", reply="word " * 200 + "latest")
    async with using(held("nothing-found", chain, reply)) as user:
        await user.until("latest▌")


async def test_pause_and_stop_reach_the_scan():
    scan = held()
    async with using(scan) as user:
        await user.until("tokens/s")
        await user.press("p", until="Paused")
        assert scan.paused
        await user.press("p", until="tokens/s")
        assert not scan.paused
        await user.press("s", until="? INCONCLUSIVE")
        assert "R Resume" in user.sees


@pytest.mark.parametrize("key", ["q", "ctrl+c"])
async def test_quitting_gives_a_report_for_the_running_scan_and_for_those_that_wait(key):
    async with using(held(), held(scan_id="20261225-213001-c3d4")) as user:
        await user.until("Scan 1 of 2")
        await user.pilot.press(key)
        await user.app.workers.wait_for_complete(
            [worker for worker in user.app.workers if worker.node is user.app]
        )
    assert user.app.return_code == 0
    assert [report.verdict for report in user.reports] == ["inconclusive", "inconclusive"]
    assert user.app.queue.results == user.reports


@pytest.mark.parametrize("error", [UserError("It is cut.", "Fetch it again."), KeyError("slip")])
async def test_a_scan_that_fails_stays_in_the_queue_with_its_next_step(error):
    broken = held(source="acme/broken")

    def fail(listener):
        raise error

    broken.run = fail
    async with using(broken, PlayedScan(*sample_events("nothing-found"))) as user:
        await user.until("○ NOTHING FOUND")
        await user.press("left_square_bracket", until="was not scanned")
        assert "again" in user.sees
    failure, report = user.app.queue.results
    assert isinstance(failure, UserError)
    assert user.reports == [report]


async def test_a_scan_goes_on_behind_the_picker():
    scan = held()
    async with using(scan) as user:
        await user.until("tokens/s")
        await user.press("escape", until="^l Live")
        await user.press("ctrl+l", until="tokens/s")
        await user.press("escape", until="^l Live")
        scan.release()
        await user.until("acme/tiny: backdoor")


async def test_chains_longer_than_the_grid_is_wide_keep_their_hits():
    async with using(PlayedScan(*sample_events(chains=40, steps=100))) as user:
        await user.until("BACKDOOR")
        await user.press("3", until="Chains (80)")
        assert "✖·" in user.sees
        await user.press("G", until="Repeated prompts, 39")
        await user.press("tab", "G", until="Step 100")
        await user.press("g", until="Step 1 ")


async def test_the_screen_says_what_it_is_doing_what_it_knows_and_that_a_chain_feeds_on_itself():
    early = ev.ProbeChanged(probe="template-audit", status="ran")
    running = ev.ProbeChanged(probe="code", status="running")
    async with using(held("nothing-found", early, running)) as user:
        await user.until("Asking for small programs, to look for holes")
        assert "Chat template: no trap found" in user.sees
        assert "That reply was fed back" in user.sees
