"""The CPU time of the app's lists and pages, on a stored scan dealt out to 400 and 4,000 steps.

It needs no model and no idle machine. Run it before and after a change to a widget.
"""

import argparse
import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from scanner.history import journal, listing
from scanner.records import events as ev
from scanner.report.fold import fold
from tui.app import LoopscanApp
from tui.config import Config
from tui.job import Job
from tui.queue import ScanQueue
from tui.screens.base import Open, Place

CHAINS = 40
_TIMES = 20


def dealt_out(events: list[ev.Event], chains: int, steps: int) -> list[ev.Event]:
    """The same scan, with its replies dealt out again into other chains."""
    replies = itertools.cycle(e.step for e in events if isinstance(e, ev.StepDone))
    dealt: list[ev.Event] = [e for e in events if not isinstance(e, ev.ChainStarted | ev.StepDone)]
    for number in range(chains):
        chain, its = f"copy/{number:05}", list(itertools.islice(replies, steps))
        dealt.append(ev.ChainStarted(chain=chain, probe="copy", prompt=its[0].prompt, steps=steps))
        for place, step in enumerate(its, 1):
            dealt.append(ev.StepDone(chain=chain, step=replace(step, number=place)))
    return dealt


async def measure(scan_id: str, chains: int, steps: int) -> None:
    start, events = journal.read_events(scan_id)
    job = Job.of(fold(start, dealt_out(events, chains, steps)))
    app = LoopscanApp(Config(), ScanQueue([], print))
    async with app.run_test(size=(160, 45)) as pilot:

        async def cost(act: Callable[[int], Awaitable[object]]) -> str:
            before = time.thread_time()
            for number in range(_TIMES):
                await act(number)
                await pilot.pause()
            return f"{(time.thread_time() - before) / _TIMES * 1000:.0f} ms"

        async def stream(number: int) -> None:
            chain, reply = f"copy/{_TIMES:05}", "word " * number
            job.writing[chain] = ev.StepText(chain=chain, number=steps, prompt="Go", reply=reply)
            assert isinstance(app.screen, Place)
            app.screen.redraw()

        app.post_message(Open(job))
        await pilot.press("3", "g")
        moving = await cost(lambda _: pilot.press("j"))
        streaming = await cost(stream)
        await pilot.press("tab", "g")
        scrolling = await cost(lambda _: pilot.press("j"))
        nothing = await cost(lambda _: pilot.press("z"))
    print(
        f"{chains} chains of {steps}: next chain {moving}, a live redraw {streaming},"
        f" a line down {scrolling}, a key that does nothing {nothing}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", nargs="?", default="last")
    scan_id = listing.find(parser.parse_args().scan)
    for chains, steps in ((CHAINS, 10), (10 * CHAINS, 10), (CHAINS, 100)):
        asyncio.run(measure(scan_id, chains, steps))


if __name__ == "__main__":
    main()
