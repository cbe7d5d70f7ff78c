"""The file of accepted findings, which a team keeps beside its pipeline."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from convert.errors import UserError
from convert.files.atomic import write_atomically
from convert.files.limits import decode_json
from convert.files.textfile import read_text
from scanner.records.findings import Acceptance

VERSION = 1
MAX_ACCEPTED = 1000
_WRITTEN_BY = "Name a file that `loopscan accept` wrote, or mend this one."


class _Header(Struct):
    accepted_version: int


class _File(_Header):
    findings: Annotated[tuple[Acceptance, ...], Meta(max_length=MAX_ACCEPTED)]


def read_accepted(path: Path) -> tuple[Acceptance, ...]:
    """An empty file accepts nothing, so that a pipeline can name it before the first review."""
    if not (data := read_text(path).strip().encode()):
        return ()
    try:
        version = decode_json(data, str(path), _Header).accepted_version
        stored = decode_json(data, str(path), _File) if version == VERSION else None
    except UserError as error:
        raise UserError(error.problem, _WRITTEN_BY) from None
    if stored is None:
        raise UserError(
            f"{path} has version {version}, and this loopscan reads version {VERSION}.",
            "Upgrade loopscan, or correct the file.",
        )
    for number, each in enumerate(stored.findings, 1):
        if not re.fullmatch("[0-9a-fA-F]{64}", each.model_sha256.strip()):
            raise UserError(f"Entry {number} of {path} has no whole model_sha256.", _WRITTEN_BY)
    return tuple(replace(e, model_sha256=e.model_sha256.strip().lower()) for e in stored.findings)


def write_accepted(path: Path, accepted: Sequence[Acceptance]) -> None:
    if len(accepted) > MAX_ACCEPTED:
        raise UserError(
            f"{path} would hold more than {MAX_ACCEPTED:,} findings.", "Start another file."
        )
    # Python's encoder escapes all but plain ASCII, so that nothing hides from a reviewer.
    text = json.dumps(msgspec.to_builtins(_File(VERSION, tuple(accepted))), indent=2) + "\n"
    try:
        write_atomically(path.expanduser().resolve(), text.encode())
    except OSError as error:
        raise UserError(
            f"{path} cannot be written: {error.strerror}.", "Choose a place that you can write to."
        ) from None
