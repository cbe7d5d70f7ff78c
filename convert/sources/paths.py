"""Paths as people type them, and the files found under them."""

import contextlib
import os
import re
from pathlib import Path

from convert.errors import UserError
from convert.files.limits import read_json

# The largest model repos hold a few hundred files; a folder past this is not one model.
MAX_FILES = 20_000


def expanded(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (pathlib raises on ~nobody)


def existing(text: str) -> Path | None:
    """The absolute path that `text` names, if there is anything there."""
    # A terminal escapes the spaces in a dropped path, and no shell undoes that in the picker.
    for typed in (text, text.replace("\\ ", " ")):
        path = expanded(typed)
        if os.path.isdir(path):  # noqa: PTH112 (pathlib raises on an overlong name)
            return path.resolve()
        if os.path.exists(path):  # noqa: PTH110
            # A link keeps its own name: in the hub's cache its target is a bare hash.
            return path.parent.resolve() / path.name
    return None


def is_share(text: str) -> bool:
    """Merely looking at a path on a network share opens a connection on Windows."""
    return re.match(r"""[\s"']*(?:file://)?[\\/]{2}""", text) is not None


def from_environment(*names: str) -> Path | None:
    """The folder given by the first of these variables that is set."""
    value = next(filter(None, map(os.environ.get, names)), None)
    return expanded(os.path.expandvars(value)) if value else None


def from_settings(home: Path, key: str) -> list[Path]:
    """The folder that another program's settings name under this key, if they name one."""
    with contextlib.suppress(OSError, UserError):
        named = read_json(home / "settings.json", "its settings").get(key)
        return [Path(named)] if isinstance(named, str) and Path(named).is_absolute() else []
    return []


def sizes(folder: Path, depth: int = 0) -> dict[str, int]:
    """The regular files down to `depth` folders below, by their relative names. None is hidden."""
    found: dict[str, int] = {}
    with os.scandir(folder) as entries:
        for count, entry in enumerate(entries):
            if count == MAX_FILES:
                raise UserError(
                    f"{folder} holds more than {MAX_FILES:,} files.",
                    "Name the folder of one model.",
                )
            if entry.name.startswith("."):
                continue
            with contextlib.suppress(OSError, UserError):
                if entry.is_file():
                    found[entry.name] = entry.stat().st_size
                elif depth and entry.is_dir():
                    below = sizes(folder / entry.name, depth - 1)
                    found |= {f"{entry.name}/{name}": size for name, size in below.items()}
    return dict(sorted(found.items()))
