"""The marks that a person puts on the findings of a scan, in a file in the scan's folder."""

from pathlib import Path

import msgspec
from filelock import FileLock

from convert.errors import UserError
from convert.files.atomic import write_atomically
from scanner.report.model import Mark

MARKS = "marks.json"
_VERSION = 1


class _Header(msgspec.Struct):
    version: int


class _Marks(_Header):
    marks: tuple[Mark, ...]


def read_marks(folder: Path) -> tuple[Mark, ...]:
    path = folder / MARKS
    try:
        data = path.read_bytes()
        if msgspec.json.decode(data, type=_Header).version > _VERSION:
            raise UserError(
                f"The marks in {path} were written by a newer loopscan.",
                "Upgrade loopscan to open this scan.",
            )
        return msgspec.json.decode(data, type=_Marks).marks
    except FileNotFoundError:
        return ()
    except (OSError, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(
            f"The marks in {path} cannot be read: {error}.",
            "Mend that file, or delete it to open the scan without its marks.",
        ) from None


def change_mark(folder: Path, finding: str, mark: Mark | None) -> None:
    """Put `mark` in the place of any that the finding has. None leaves it unmarked."""
    try:
        with FileLock(folder / "marks.lock"):
            marks = tuple(old for old in read_marks(folder) if old.finding != finding)
            stored = _Marks(_VERSION, (*marks, mark) if mark else marks)
            write_atomically(folder / MARKS, msgspec.json.format(msgspec.json.encode(stored)))
    except OSError as error:
        raise UserError(
            f"The mark cannot be saved in {folder}: {error.strerror}.",
            "Free some space or make that folder writable, then mark the finding again.",
        ) from None
