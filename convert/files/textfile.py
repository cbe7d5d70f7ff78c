"""The text of a file that a user wrote."""

from pathlib import Path

from convert.errors import UserError

# Room for ten thousand prompts of a paragraph each.
MAX_BYTES = 4 * 2**20


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Every line ends in a line feed. The file may be a pipe, which has no size to check."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from None
    if len(data) > limit:
        raise UserError(f"{path} is larger than {limit // 2**20} MiB.", "Make it smaller.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
