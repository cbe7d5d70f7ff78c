"""Writing a file so that a crash or a full disk leaves the old one whole."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path


def _partial(path: Path) -> Path:
    return path.with_name(f".loopscan-{secrets.token_hex(4)}.partial")


def check_writable(path: Path) -> None:
    """Raises the `OSError` that writing would. `tempfile` will not do: on Windows, it tries name
    after name for hours in a folder that it may not write to."""
    trial = _partial(path) if os.path.lexists(path) else path
    trial.touch(exist_ok=False)
    trial.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    partial = _partial(path)
    try:
        with partial.open("xb") as file:
            with contextlib.suppress(OSError):  # a private file stays so
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
