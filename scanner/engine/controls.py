"""Stopping and pausing a scan, from another thread or a signal handler."""

import time

from convert.errors import Stopped

_POLL_SECONDS = 0.05


class AtLimit(Stopped):
    """The time or the tokens that the user allowed are used up. Its text says which."""


class Controls:
    """Plain flags: a lock could deadlock a signal handler against the code that it interrupts."""

    def __init__(self) -> None:
        self.stopped = False
        self.paused = False
        self._paused_seconds = 0.0
        self._deadline: float | None = None

    def allow(self, seconds: float) -> None:
        self._deadline = self.clock() + seconds

    @property
    def seconds_left(self) -> float | None:
        return None if self._deadline is None else max(0.0, self._deadline - self.clock())

    def check(self) -> None:
        """Waits while paused, and raises `Stopped` once stopped or out of time."""
        while self.paused and not self.stopped:
            started = time.monotonic()
            time.sleep(_POLL_SECONDS)
            self._paused_seconds += time.monotonic() - started
        if self.stopped:
            raise Stopped
        if self.seconds_left == 0:
            raise AtLimit("the time ran out")

    def clock(self) -> float:
        """Seconds that do not count pauses."""
        return time.monotonic() - self._paused_seconds
