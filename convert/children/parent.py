"""The child's side of `convert.children.child`: its line to the parent, and its entry point."""

import contextlib
import importlib
import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any

import msgspec

from convert.children.frames import Frame, read_frame, write_frame
from convert.errors import UserError


class Parent:
    """What a child's function is given. The process ends as soon as the parent's pipe closes."""

    def __init__(self) -> None:
        # Native code prints to descriptor 1, so frames move to a private copy of it.
        self._out = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._inbox: queue.SimpleQueue[Frame] = queue.SimpleQueue()
        self._cleanups: list[Callable[[], object]] = []
        threading.Thread(target=self._listen, daemon=True).start()

    def receive(self, kind: Any) -> Any:
        """Wait for the next message, decoded as the type `kind`."""
        return msgspec.msgpack.decode(self._inbox.get().body, type=kind)

    def send(self, message: object) -> None:
        try:
            write_frame(self._out, "message", message)
        except BrokenPipeError:
            self._leave()

    def refuse(self, error: UserError) -> None:
        write_frame(self._out, "refusal", (error.problem, error.next_step))

    def when_gone(self, cleanup: Callable[[], object]) -> None:
        """Run `cleanup` if the parent closes the pipe or dies, SIGKILL included."""
        self._cleanups.append(cleanup)

    def _listen(self) -> None:
        with os.fdopen(os.dup(0), "rb") as pipe:
            while frame := read_frame(pipe):
                self._inbox.put(frame)
        self._leave()

    def _leave(self) -> None:
        for cleanup in self._cleanups:
            with contextlib.suppress(OSError):
                cleanup()
        os._exit(0)


def main(target: str, memory_cap: int, cpu_cap: int) -> None:
    """Run `module:function` with a `Parent`. A cap of 0 is no cap."""
    parent = Parent()
    if sys.platform != "win32":
        import resource

        caps = {resource.RLIMIT_DATA: memory_cap, resource.RLIMIT_CPU: cpu_cap}
        for limit, cap in caps.items():
            if cap:
                with contextlib.suppress(ValueError):  # a lower limit is already in force
                    resource.setrlimit(limit, (cap, cap))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    module, function = target.split(":")
    try:
        getattr(importlib.import_module(module), function)(parent)
    except UserError as error:
        parent.refuse(error)
