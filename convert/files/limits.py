"""Bounded reading of the small files that come with a model, any of which may be hostile."""

import json
import stat
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from convert.errors import UserError
from convert.files import textfile

T = TypeVar("T")
_Parse = Callable[[str], object]

# Twice the largest tokenizer.json in common use, Gemma 3's 33 MB.
MAX_TOKENIZER_BYTES = 64 * 2**20
# Any other JSON file. Indexes of models with many experts reach 10 MB.
MAX_JSON_BYTES = 16 * 2**20
# Real files nest under ten levels deep.
MAX_JSON_DEPTH = 64
# Lists and objects in one file: twice what Gemma 3 has, with a list for each merge.
MAX_JSON_CONTAINERS = 2**20
# Real chat templates stay under 30 kB.
MAX_TEMPLATE_BYTES = 2**20
# Real model cards stay under 100 kB.
MAX_CARD_BYTES = 2**18
# Four times the largest vocabulary in common use, Gemma 3's.
MAX_VOCABULARY = 2**20

FETCH_AGAIN = "Download the model again, or pass a GGUF of it."
NO_PICKLES = "Pickled weights are never loaded, so pass safetensors or a GGUF."

_LFS_POINTER = b"version https://git-lfs"
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_STEP = {"[": 1, "{": 1, "]": -1, "}": -1}


def file_size(path: Path, what: str) -> int:
    """The size of a plain file that holds real content. `what` names the file for the user."""
    try:
        status = path.stat()
        # Opening a pipe would block, and a device has no end.
        if not stat.S_ISREG(status.st_mode):
            raise UserError(f"{subject_of(path, what)} is not a plain file.", FETCH_AGAIN)
        with path.open("rb") as file:
            start = file.read(len(_LFS_POINTER))
    except FileNotFoundError:
        raise UserError(f"{subject_of(path, what)} is missing.", FETCH_AGAIN) from None
    except OSError as error:
        raise UserError(
            f"{subject_of(path, what)} cannot be read: {error.strerror}.",
            "Check the path and its permissions.",
        ) from None
    if not start:
        raise UserError(f"{subject_of(path, what)} is empty.", FETCH_AGAIN)
    if start == _LFS_POINTER:
        raise UserError(
            f"{subject_of(path, what)} is a Git LFS pointer, not the file itself.",
            "Run `git lfs pull` in its repository, or pass the model's hub id.",
        )
    return status.st_size


def read_text(path: Path, what: str, limit: int) -> str:
    """A UTF-8 file of at most `limit` bytes."""
    subject, advice = subject_of(path, what), "Save it as UTF-8, or download the model again."
    if file_size(path, what) > limit:
        raise over_limit(subject, megabytes(limit))
    return textfile.read_text(path, limit, subject=subject, advice=advice)


def read_json(path: Path, what: str) -> dict[str, Any]:
    """A JSON object, within the limits on size and nesting. Infinity and NaN become None."""
    # Python writes Infinity into configs, and only its own parser reads that back.
    return read_struct(path, what, dict[str, Any], parse=json.loads)


def read_struct(
    path: Path, what: str, kind: type[T], limit: int = MAX_JSON_BYTES, parse: _Parse | None = None
) -> T:
    """A JSON file decoded as the type `kind`, within the limits on size and nesting."""
    return decode_json(read_text(path, what, limit).encode(), subject_of(path, what), kind, parse)


def decode_json(data: bytes, subject: str, kind: type[T], parse: _Parse | None = None) -> T:
    """`parse` is another parser, whose reading of the text counts."""
    _check_structure(data, subject)
    try:
        plain = msgspec.json.encode(parse(data.decode())) if parse else data
        return msgspec.json.decode(plain, type=kind)
    except (ValueError, msgspec.DecodeError) as error:
        raise UserError(f"{subject} is not the JSON expected: {error}.", FETCH_AGAIN) from None


def as_struct(value: object, subject: str, kind: type[T]) -> T:
    """Decoded JSON, checked against the type `kind`."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{subject} has a wrong or missing value: {error}.", FETCH_AGAIN) from None


def over_limit(subject: str, limit: str) -> UserError:
    return UserError(
        f"{subject} is past the limit of {limit}.",
        "No real model needs that much, so treat this one as damaged or hostile.",
    )


def megabytes(limit: int) -> str:
    return f"{limit // 2**20} MB"


def quoted(text: object) -> str:
    """A name taken from a model's file, short and inert enough for a message."""
    return repr(str(text)[:100])


def subject_of(path: Path, what: str) -> str:
    return f"{what[:1].upper()}{what[1:]} ({path})"


def _check_structure(data: bytes, subject: str) -> None:
    """Measure the brackets outside strings, before a parser spends memory or stack on them."""
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = "".join(marks.decode().split('"')[::2])
    if any(map(MAX_JSON_DEPTH.__lt__, accumulate(map(_DEPTH_STEP.__getitem__, brackets)))):
        raise over_limit(subject, f"{MAX_JSON_DEPTH} levels of nesting")
    if len(brackets) > 2 * MAX_JSON_CONTAINERS:
        raise over_limit(subject, f"{MAX_JSON_CONTAINERS:,} lists and objects")
