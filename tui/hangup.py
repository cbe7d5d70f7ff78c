"""Outliving the terminal, for long enough to stop the scans and write their reports."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class _Forgiving(io.FileIO):
    def write(self, data: object) -> int:
        view = memoryview(data)  # type: ignore[arg-type]
        with suppress(OSError):
            return super().write(view)
        return view.nbytes


def terminal_is_gone() -> bool:
    """A terminal that was closed no longer passes for one, whether or not a signal told of it."""
    return not os.isatty(0)


@contextmanager
def outliving_the_terminal() -> Iterator[None]:
    """Textual draws on `sys.__stderr__` from a thread, and hangs once a write has ended that."""
    if sys.platform == "win32":  # There, closing the window ends the process.
        yield
        return
    stderr = sys.__stderr__
    raw = _Forgiving(2, "w", closefd=False)
    forgiving = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "backslashreplace")
    sys.__stderr__ = forgiving  # type: ignore[misc]
    try:
        yield
    finally:
        sys.__stderr__ = stderr  # type: ignore[misc]
        discard_output_if_gone()


def discard_output_if_gone() -> None:
    if terminal_is_gone():
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
