"""The file of accepted findings, which a team keeps beside its pipeline."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any

import msgspec
from filelock import FileLock
from msgspec import Meta, Struct
from msgspec.structs import replace

from convert.errors import UserError
from convert.files.atomic import write_atomically
from convert.files.limits import decode_json
from convert.files.textfile import read_text
from scanner.records.findings import Acceptance

VERSION = 1
MAX_ACCEPTED = 1000
_NEW: dict[str, Any] = {"accepted_version": VERSION, "findings": []}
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


def added_keys(path: Path) -> list[str]:
    """Those that someone has added by hand, to a file that can be read. They have no effect."""
    stored = _as_stored(path)
    keys = dict.fromkeys(key for each in (stored, *stored["findings"]) for key in each)
    known = (*_File.__struct_fields__, *Acceptance.__struct_fields__)
    return [key for key in keys if key not in known]


@contextmanager
def editing(path: Path) -> Iterator[list[Acceptance]]:
    """The file's entries, to be changed in their places or added to. Other commands wait."""
    target = path.expanduser().resolve()
    try:
        target.parent.stat()  # the lock would make a folder that was mistyped
        with FileLock(target.with_name(f".{target.name}.lock")):
            exists = os.path.lexists(path.expanduser())
            entries = [*read_accepted(path)] if exists else []
            stored = _as_stored(path) if exists else _NEW
            yield entries
            if len(entries) > MAX_ACCEPTED:
                problem = f"{path} would hold more than {MAX_ACCEPTED:,} findings."
                raise UserError(problem, "Start another file.")
            pairs = zip_longest(stored["findings"], msgspec.to_builtins(entries))
            whole = stored | {"findings": [(old or {}) | new for old, new in pairs]}
            # Python's encoder escapes all but plain ASCII, so that nothing hides from a reviewer.
            write_atomically(target, (json.dumps(whole, indent=2) + "\n").encode())
    except OSError as error:
        raise UserError(
            f"{path} cannot be written: {error.strerror}.", "Choose a place that you can write to."
        ) from None


def _as_stored(path: Path) -> dict[str, Any]:
    data = read_text(path).strip().encode()
    return decode_json(data, str(path), dict[str, Any]) if data else _NEW
