"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import secrets
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".loopscan-{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
