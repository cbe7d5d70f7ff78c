"""The child's side of `convert.children.child`: its line to the parent, and its entry point."""

import contextlib
import importlib
import io
import os
import queue
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from convert.children.frames import Frame, Kind, read_frame, write_frame
from convert.errors import UserError


class Parent:
    """What a child's function is given. The process ends as soon as the parent's pipe closes."""

    def __init__(self) -> None:
        # Native code prints to descriptor 1, so frames move to a private copy of it.
        self._out = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        if isinstance(sys.stderr, io.TextIOWrapper):  # The parent reads it as UTF-8.
            sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
        # On Windows, a library that looks at descriptor 0 as it loads, as numpy's do, would wait
        # for ever behind the thread that reads it.
        self._in = os.fdopen(os.dup(0), "rb")
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        self._write("started", os.getpid())
        self._inbox: queue.SimpleQueue[Frame] = queue.SimpleQueue()
        self._cleanups: list[Callable[[], object]] = []
        threading.Thread(target=self._listen, daemon=True).start()

    def receive(self, kind: Any) -> Any:
        """Wait for the next message, decoded as the type `kind`."""
        return self._inbox.get().decoded(kind)

    def send(self, message: object) -> None:
        self._write("message", message)

    def refuse(self, error: UserError) -> None:
        self._write("refusal", (error.problem, error.next_step))

    def when_gone(self, cleanup: Callable[[], object]) -> None:
        """Run `cleanup` if the parent closes the pipe or dies, SIGKILL included."""
        self._cleanups.append(cleanup)

    def _write(self, kind: Kind, body: object) -> None:
        try:
            write_frame(self._out, kind, body)
        except OSError:  # A broken pipe, which Windows calls an invalid argument.
            self._leave()

    def _listen(self) -> None:
        while frame := read_frame(self._in):
            self._inbox.put(frame)
        self._leave()

    def _leave(self) -> None:
        for cleanup in self._cleanups:
            with contextlib.suppress(OSError):
                cleanup()
        os._exit(0)


def main(target: str, memory_cap: int) -> None:
    """Run `module:function` with a `Parent`. A cap of 0 is no cap."""
    parent = Parent()
    if sys.platform == "win32":
        import msvcrt

        # A crash would otherwise wait behind a dialog.
        msvcrt.SetErrorMode(msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX)
    else:
        import resource

        if memory_cap:
            # macOS refuses this limit, as does any system where a lower one is in force. The
            # parent keeps the cap too.
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_DATA, (memory_cap, memory_cap))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    module, function = target.split(":")
    try:
        getattr(importlib.import_module(module), function)(parent)
    except UserError as error:
        parent.refuse(error)
