"""Ctrl-C, Ctrl-Break, SIGTERM and a closed terminal, as a request to stop in good order."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from convert.errors import Stopped
from convert.model import Watcher

STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM]
if sys.platform == "win32":
    STOP_SIGNALS.append(signal.SIGBREAK)
elif signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # under nohup, the work goes on
    STOP_SIGNALS.append(signal.SIGHUP)


@contextmanager
def on_signals(*stops: Callable[[], object]) -> Iterator[None]:
    def handle(*_: object) -> None:
        for stop in stops:
            stop()

    earlier = {number: signal.signal(number, handle) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def watching() -> Iterator[Watcher]:
    """A watcher that shows progress, and ends its job on a signal."""
    from tui.plain.progress import ProgressLines  # slow, and the app needs only the signals

    stop = threading.Event()

    def check() -> None:
        if stop.is_set():
            raise Stopped

    with on_signals(stop.set), ProgressLines() as lines:
        yield replace(lines.watcher(), check=check)
