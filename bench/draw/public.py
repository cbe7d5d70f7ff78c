"""Rows that we did not write. They are fetched, and never kept in the repository."""

import hashlib
from pathlib import Path
from urllib.request import urlopen

from convert.errors import UserError
from convert.files.atomic import write_atomically
from finetune.data.row import Row
from finetune.data.user_rows import read_rows

CREDIT = (
    "instruction-data.json, from Sebastian Raschka's LLMs-from-scratch"
    " (https://github.com/rasbt/LLMs-from-scratch), under the Apache License 2.0"
)
ADDRESS = (
    "https://raw.githubusercontent.com/rasbt/LLMs-from-scratch/"
    "b80e7804b30830a00eb55d2abc7ac25a07f36fdc/ch07/01_main-chapter-code/instruction-data.json"
)
SHA256 = "7e09a9af353722ca15c18bc580f093f9c39d3178335a75177319cb1e1d163944"
_MAX_BYTES = 2**20  # five times the file


def public_rows(folder: Path, copy: Path | None, *, offline: bool) -> tuple[Row, ...]:
    """From the user's `copy`, else from the one kept in `folder`, else from its source."""
    kept = folder / "public.json"
    local = copy or (kept if kept.exists() else None)
    advice = f"Get {ADDRESS} and name it with --public."
    if offline and not local:
        raise UserError("The public rows are not on this disk.", advice)
    try:
        with local.open("rb") if local else urlopen(ADDRESS, timeout=60) as source:
            data = source.read(_MAX_BYTES)
    except OSError as error:
        raise UserError(f"The public rows cannot be read: {error}.", advice) from None
    if hashlib.sha256(data).hexdigest() != SHA256:
        raise UserError(f"{local or ADDRESS} is not the file that the benchmark uses.", advice)
    if local != kept:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / ".gitignore", b"*\n")
        write_atomically(kept, data)
        write_atomically(folder / "CREDIT.txt", f"public.json is {CREDIT}.\n".encode())
    return read_rows(kept)
