"""Driving the app in tests, and a scan that plays back made-up events."""

import asyncio
import contextlib
import threading

from textual.events import Key, Paste
from textual.keys import _character_to_key

from scanner.history.journal import Journal
from scanner.records import events as ev
from scanner.report.fold import fold
from tui.app import LoopscanApp
from tui.config import Config
from tui.queue import ScanQueue

SMALL, LARGE = (80, 24), (160, 45)
_PATIENCE_SECONDS = 120


def store(start, events):
    """Put a scan into the history."""
    journal = Journal(start.scan_id, print)
    journal.begin()
    for event in (start, *events):
        journal.add_event(event)
    journal.close()


class PlayedScan:
    """Sends `held_at` of its events, then waits to be let go or stopped."""

    def __init__(self, start, events, held_at=None):
        self.id, self.spec, self.settings = start.scan_id, start.spec, start.settings
        self.paused = False
        self._start, self._events = start, events
        self._held_at = held_at
        self._released, self._stopped = threading.Event(), False

    def run(self, listener):
        sent = self._events[: self._held_at]
        for event in (self._start, *sent):
            listener(event)
        if self._held_at is not None:
            assert self._released.wait(_PATIENCE_SECONDS)
            stop = ev.ScanEnded(outcome="stopped", reason="you stopped it")
            rest = [stop] if self._stopped else self._events[self._held_at :]
            for event in rest:
                listener(event)
            sent += rest
        store(self._start, sent)
        return fold(self._start, sent)

    def release(self):
        self._released.set()

    def stop(self):
        self._stopped = True
        self.release()

    def pause(self):
        self.paused = True

    def unpause(self):
        self.paused = False


class User:
    def __init__(self, pilot, reports):
        self.pilot, self.app, self.reports = pilot, pilot.app, reports

    @property
    def sees(self):
        """The characters on the terminal."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        """Let the app work until `condition` holds, or until that text is on the terminal."""
        met = condition if callable(condition) else lambda: condition in self.sees
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self.pilot.pause()
                while self.app.keys_pending or not met():
                    await self.pilot.pause()
        except TimeoutError:
            raise AssertionError(f"{condition!r} never came:\n{self.sees}") from None

    async def press(self, *keys, until=lambda: True):
        await self.pilot.press(*keys)
        await self.until(until)

    async def burst(self, *keys, until=lambda: True):
        """All at once, as from a script or a slow link. `Pilot.press` waits after each key."""
        for key in keys:
            name = _character_to_key(key) if len(key) == 1 else key
            self.app.post_message(Key(name, key if len(key) == 1 else None))
        await self.until(until)

    async def paste(self, text):
        self.app.post_message(Paste(text))
        await self.until(lambda: getattr(self.app.focused, "value", ""))


@contextlib.asynccontextmanager
async def using(*scans, size=SMALL, config=None):
    reports = []
    app = LoopscanApp(config or Config(), ScanQueue(scans, reports.append))
    async with app.run_test(size=size, notifications=True) as pilot:
        yield User(pilot, reports)
