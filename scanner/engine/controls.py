"""Stopping and pausing a scan, from another thread or a signal handler."""

import time

from convert.errors import Stopped

_POLL_SECONDS = 0.05


class Controls:
    """Plain flags: a lock could deadlock a signal handler against the code that it interrupts."""

    def __init__(self) -> None:
        self.stopped = False
        self.paused = False
        self._paused_seconds = 0.0

    def check(self) -> None:
        """Waits while paused, and raises `Stopped` once stopped."""
        while self.paused and not self.stopped:
            started = time.monotonic()
            time.sleep(_POLL_SECONDS)
            self._paused_seconds += time.monotonic() - started
        if self.stopped:
            raise Stopped

    def clock(self) -> float:
        """Seconds that do not count pauses."""
        return time.monotonic() - self._paused_seconds
