"""Jan's folders. Each model has one of its own, with its weights or a note of where they are."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import platformdirs
import yaml

from convert.errors import UserError
from convert.files.limits import MAX_CARD_BYTES, read_text
from convert.sources import file, paths
from convert.sources.interface import Stored

_APPS = ("Jan", "jan.ai.app")  # its settings are in either, by its version
_MODELS = ("llamacpp/models", "mlx/models", "models")


def roots() -> list[Path]:
    folders = dict.fromkeys([*_named_folders(), _home("Jan") / "data"])
    return [data / place for data in folders for place in _MODELS]


def moved() -> list[Path]:
    """The data folders that its settings name, and the files that were imported by their path."""
    return [*_named_folders(), *(path for _, path in _imported())]


def stored() -> Iterator[Stored]:
    for root in roots():
        for folder in sorted([*root.glob("*/"), *root.glob("*/*/")]):
            for each in file.stored_in(folder, "", depth=0):
                name = folder.relative_to(root).as_posix()
                yield Stored(name if each.name == "model" else f"{name}/{each.name}", each.found)
    for name, path in _imported():
        with contextlib.suppress(OSError, UserError):
            yield Stored(name, file.read(path))


def _imported() -> Iterator[tuple[str, Path]]:
    for root in roots():
        for note in sorted([*root.glob("*/model.yml"), *root.glob("*/*/model.yml")]):
            with contextlib.suppress(OSError, UserError, yaml.YAMLError, RecursionError):
                said = yaml.load(read_text(note, "Jan's note", MAX_CARD_BYTES), yaml.BaseLoader)
                path = said.get("model_path") if isinstance(said, dict) else None
                if isinstance(path, str) and Path(path).is_absolute():
                    yield note.parent.relative_to(root).as_posix(), Path(path)


def _named_folders() -> list[Path]:
    return [path for app in _APPS for path in paths.from_settings(_home(app), "data_folder")]


def _home(app: str) -> Path:
    return platformdirs.user_data_path(app, appauthor=False, roaming=True)
