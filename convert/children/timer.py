"""A limit on the processor time of one piece of work, in the main thread of a child."""

import _thread
import contextlib
import functools
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator

_POLL_SECONDS = 0.05
_HAS_TIMER = sys.platform != "win32"
_deadline = math.inf


class OutOfTime(BaseException):
    """Not an `Exception`, which Jinja2 swallows in places."""


@contextlib.contextmanager
def processor_limit(seconds: float) -> Iterator[None]:
    """Raises `OutOfTime` inside the block. One long native call may not be interrupted, and is left
    to the parent's limit on silence."""
    _set(seconds)
    try:
        yield
    finally:
        _set(0)


def _set(seconds: float) -> None:
    global _deadline
    if sys.platform != "win32" and _HAS_TIMER:
        signal.signal(signal.SIGPROF, _expire)
        signal.setitimer(signal.ITIMER_PROF, seconds)
    else:
        _start_watching()
        _deadline = time.process_time() + seconds if seconds else math.inf


def _expire(*_: object) -> None:
    raise OutOfTime


@functools.cache
def _start_watching() -> None:
    """Windows has no timer, so a thread stands in. It borrows a signal that Windows never sends."""

    def expire_if_due(*_: object) -> None:
        global _deadline
        if time.process_time() > _deadline:  # The block may have ended since the thread looked.
            _deadline = math.inf
            _expire()

    def watch() -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            if time.process_time() > _deadline:
                _thread.interrupt_main(signal.SIGTERM)

    signal.signal(signal.SIGTERM, expire_if_due)
    threading.Thread(target=watch, daemon=True).start()
