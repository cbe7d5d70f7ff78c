"""The folders of models that the user has opened, which the picker lists from then on."""

import contextlib
from pathlib import Path
from typing import Literal

import msgspec

from convert.files.atomic import write_atomically
from convert.files.home import config_dir

_KEPT = 12


class _File(msgspec.Struct):
    version: Literal[1]
    folders: list[str]  # the latest first


def remembered() -> list[Path]:
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        return _stored()
    return []


def remember(folder: Path) -> None:
    """It is only a convenience, so a file that cannot be read or written is left as it is."""
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        folders = [*dict.fromkeys(map(str, (folder.expanduser().resolve(), *_stored())))]
        _path().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_path(), msgspec.json.encode(_File(1, folders[:_KEPT])))


def _stored() -> list[Path]:
    if not _path().exists():
        return []
    return [*map(Path, msgspec.json.decode(_path().read_bytes(), type=_File).folders)]


def _path() -> Path:
    return config_dir() / "folders.json"
