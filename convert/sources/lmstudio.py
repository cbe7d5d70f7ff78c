"""LM Studio's folders. Their models are plain GGUF files, named by their paths."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from convert.errors import UserError
from convert.files.limits import read_json
from convert.sources import file
from convert.sources.interface import Stored


def roots() -> list[Path]:
    home = Path.home() / ".lmstudio"
    folders = [home / "models", Path.home() / ".cache" / "lm-studio" / "models"]
    with contextlib.suppress(OSError, UserError):
        moved = read_json(home / "settings.json", "LM Studio settings").get("downloadsFolder")
        if isinstance(moved, str) and Path(moved).is_absolute():
            folders.insert(0, Path(moved))
    return list(dict.fromkeys(folders))


def stored() -> Iterator[Stored]:
    for root in roots():
        for folder in sorted(root.glob("*/*/")):
            yield from file.stored_in(folder, f"{folder.parent.name}/")
