"""The text of a file that a user wrote."""

from pathlib import Path

from convert.errors import UserError

# Room for the most rows that a recipe may ask for, at 600 bytes each.
MAX_BYTES = 64 * 2**20


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(
                f"{path} is larger than {MAX_BYTES // 2**20} MiB.", "Use a part of the file."
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
