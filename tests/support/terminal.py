"""A Python program on a pseudo-terminal, watched as a user would watch it. Not for Windows."""

import os
import select
import subprocess
import sys
import termios
import time
from collections.abc import Callable
from typing import Self

# Only ends a run that hangs: the slowest thing waited for is a whole scan.
_PATIENCE_SECONDS = 1800


class Terminal:
    def __init__(self, *arguments: str, rows: int = 45, columns: int = 160) -> None:
        self.output = bytearray()
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (rows, columns))
        self._seen = 0
        self.process = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ
            | {"TERM": "xterm-256color", "COLUMNS": str(columns), "LINES": str(rows)},
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    def press(self, keys: str) -> None:
        self._drain(0)
        self._seen = len(self.output)
        os.write(self._ours, keys.encode())

    def wait_for(self, words: str) -> None:
        """Until `words` are drawn, after the last key."""
        self.wait_until(lambda: words.encode() in self.output[self._seen :])

    def wait_until(self, condition: Callable[[], object]) -> None:
        """It is tried again whenever the program draws."""
        while not condition():
            if not self._read(_PATIENCE_SECONDS):
                raise RuntimeError(f"It never came, after {bytes(self.output[-2000:])!r}")

    def hang_up(self) -> None:
        """Close the terminal. The program is sent no signal, as it is not the controlling one."""
        with open(os.devnull, "rb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), self._ours)

    def finish(self) -> int:
        self._drain(_PATIENCE_SECONDS)
        return self.process.wait(_PATIENCE_SECONDS)

    def _drain(self, seconds: float) -> None:
        """Keep reading, as a terminal does, so that the program never waits to write."""
        end = time.perf_counter() + seconds
        while self._read(max(end - time.perf_counter(), 0)):
            pass

    def _read(self, timeout: float) -> bool:
        if not select.select([self._ours], [], [], timeout)[0]:
            return False
        try:
            chunk = os.read(self._ours, 1 << 16)
        except OSError:  # Linux's way of saying that the other side has closed
            return False
        self.output += chunk
        return bool(chunk)
