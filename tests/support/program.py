"""The real program in a process of its own, with every child that it starts followed."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import psutil

# Only ends a test that hangs; nothing is timed against it.
_PATIENCE_SECONDS = 120


class Ended(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)


class Program:
    """`under` is a command to run it under. Other keywords go to `subprocess.Popen`."""

    def __init__(self, *words, under=(), **popen):
        self._files = {name: tempfile.TemporaryFile() for name in ("stdout", "stderr")}  # noqa: SIM115
        self._children = set()
        self.process = subprocess.Popen(
            [*map(str, under), sys.executable, "-m", "tui", *map(str, words)],
            env=os.environ | {"LOOPSCAN_THREADS": "1", "LOOPSCAN_DEBUG": "0"},
            start_new_session=True,
            **{"stdin": subprocess.DEVNULL, **self._files, **popen},
        )

    def until(self, condition):
        """Wait for a state that must come about while the program still runs."""
        self._wait(lambda: condition() or self.process.poll() is not None)
        assert self.process.poll() is None, self.finish()
        self._follow()

    def child(self, target):
        return next(c for c in self._children if _alive(c) and target in " ".join(c.cmdline()))

    def send(self, number):
        """Signal the whole group, as a terminal does."""
        os.killpg(self.process.pid, number)

    def finish(self):
        """Wait for the end, which must leave no process and show no traceback."""
        self._wait(lambda: self.process.poll() is not None)
        self._wait(lambda: not any(map(_alive, self._children)))
        for file in self._files.values():
            file.seek(0)
        ended = Ended(self.process.returncode, *(f.read().decode() for f in self._files.values()))
        assert "Traceback" not in ended.err, ended.err
        assert "could not finish" not in ended.err, ended.err
        return ended

    def close(self):
        self.process.kill()
        self.process.wait()
        for child in filter(_alive, self._children):
            child.kill()
        for file in self._files.values():
            file.close()

    def _follow(self):
        if self.process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                self._children.update(psutil.Process(self.process.pid).children(recursive=True))

    def _wait(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, "the program, or a child of it, hangs"
            self._follow()
            time.sleep(0.02)


def _alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
