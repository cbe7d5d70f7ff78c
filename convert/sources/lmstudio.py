"""LM Studio's folders. Their models are plain GGUF files, named by their paths."""

import contextlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from convert.errors import UserError
from convert.files.textfile import read_text
from convert.sources import file, paths
from convert.sources.interface import Stored


def roots() -> list[Path]:
    return list(dict.fromkeys([*moved(), *(home / "models" for home in _usual_homes())]))


def moved() -> list[Path]:
    """The folders that its own settings name. Its home is moved by a file that points to it."""
    pointed = []
    with contextlib.suppress(OSError, UserError):
        pointed.append(Path(read_text(Path.home() / ".lmstudio-home-pointer").strip()))
    homes = [home for home in pointed if home.is_absolute() and home not in _usual_homes()]
    named = (paths.from_settings(home, "downloadsFolder") for home in (*homes, *_usual_homes()))
    # Its folder of models may not have been made yet, where its home must be there.
    inside = (home / "models" for home in homes if (home / "models").exists() or not home.exists())
    return [*chain(*named), *inside]


def _usual_homes() -> list[Path]:
    return [Path.home() / ".lmstudio", Path.home() / ".cache" / "lm-studio"]


def stored() -> Iterator[Stored]:
    for root in roots():
        for folder in sorted(root.glob("*/*/")):
            yield from file.stored_in(folder, f"{folder.parent.name}/")
