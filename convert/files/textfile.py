"""The text of a file, up to a limit."""

import stat
from itertools import islice
from pathlib import Path

from convert.errors import UserError

# Room for ten thousand prompts of a paragraph each.
MAX_BYTES = 4 * 2**20
_CHUNK_BYTES = 2**16


def read_text(
    path: Path, limit: int = MAX_BYTES, *, plain: bool = False, subject: str = "", advice: str = ""
) -> str:
    """Every line ends in a line feed. Unless it must be `plain`, the file may be a pipe.

    A refusal begins with `subject`. Of a file that can be read, its next step is `advice`.
    """
    subject = subject or str(path)
    try:
        # Opening a pipe would block, and a device has no end.
        if plain and not stat.S_ISREG(path.stat().st_mode):
            raise UserError(f"{subject} is not a plain file.", advice or "Name a file.")
        with path.open("rb") as file:
            # A pipe has no size to check, and one read would take memory for the whole limit.
            chunks = iter(lambda: file.read(_CHUNK_BYTES), b"")
            data = b"".join(islice(chunks, limit // _CHUNK_BYTES + 1))
        if len(data) > limit:
            problem = f"{subject} is larger than {limit / 2**20:g} MiB."
            raise UserError(problem, advice or "Make it smaller.")
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        problem = f"{subject} cannot be read: {error.strerror}."
        raise UserError(problem, "Check the path and its permissions.") from None
    except UnicodeDecodeError:
        raise UserError(f"{subject} is not UTF-8 text.", advice or "Save it as UTF-8.") from None
