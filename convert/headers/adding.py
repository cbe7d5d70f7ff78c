"""A GGUF's header with more keys. Its tensors are placed from the header's end, so they stay."""

import struct
from collections.abc import Mapping
from pathlib import Path

from convert.headers.header import header_length

_COUNT = struct.Struct("<16xQ")  # of keys, after the magic, the version and the count of tensors
_STRING = 8


def with_texts(path: Path, texts: Mapping[str, str]) -> tuple[bytes, int]:
    """The new header, and the length of the one that it replaces."""
    length, alignment = header_length(path)
    with path.open("rb") as file:
        old = file.read(length)
    added = b"".join(_text(k) + struct.pack("<I", _STRING) + _text(v) for k, v in texts.items())
    count = struct.pack("<Q", _COUNT.unpack_from(old)[0] + len(texts))
    new = old[:16] + count + added + old[_COUNT.size :]
    return new + bytes(-len(new) % alignment), length + -length % alignment


def _text(text: str) -> bytes:
    return struct.pack("<Q", len(data := text.encode())) + data
