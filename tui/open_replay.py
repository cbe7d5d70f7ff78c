"""Keeps a report's model loaded between the user's questions."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypeVar

from convert.errors import ChildError, Stopped, UserError
from convert.model import Progress, Watcher
from scanner.backends.interface import BackendError
from scanner.report.model import Report

if TYPE_CHECKING:
    from scanner.replay import Replay

Result = TypeVar("Result")


class OpenReplay:
    """Both methods block, and may be called from any thread."""

    def __init__(self, offline: bool) -> None:
        self.status = ""
        self._offline = offline
        self._replay: Replay | None = None
        self._open = ExitStack()
        self._turn = threading.Lock()
        self._closing = threading.Event()

    def put(self, report: Report, question: Callable[["Replay"], Result]) -> Result:
        with self._turn:
            try:
                self._check()
                replay = self._replay or self._load(report)
                self.status = "Asking the model…"
                return question(replay)
            except Exception as error:
                # Its child may be gone; the next question starts a new one.
                self._unload()
                if isinstance(error, BackendError | ChildError):
                    problem = f"The model gave no answer ({error})."
                    raise UserError(problem, "Ask again, which loads it afresh.") from None
                raise
            finally:
                self.status = ""

    def close(self) -> None:
        self._closing.set()
        with self._turn:
            self._unload()

    def _load(self, report: Report) -> "Replay":
        from scanner.replay import Replay  # slow, and not needed to read a report

        self.status = "Loading the model…"
        watcher = Watcher(progress=self._tell, check=self._check)
        replay = Replay(report, watcher, endpoint=report.settings.endpoint, offline=self._offline)
        self._replay = self._open.enter_context(replay)
        return self._replay

    def _unload(self) -> None:
        self._replay = None
        self._open.close()

    def _tell(self, progress: Progress) -> None:
        share = f" {progress.done / progress.total:.0%}" if progress.total else ""
        self.status = f"Getting the model again: {progress.stage}{share}…"

    def _check(self) -> None:
        if self._closing.is_set():
            raise Stopped
