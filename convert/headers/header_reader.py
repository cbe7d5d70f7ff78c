"""The binary layout of a GGUF's header, read within limits and without building its vocabulary."""

import math
import mmap
import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.filesize import decimal

from convert.errors import UserError
from convert.files.limits import MAX_TEMPLATE_BYTES, MAX_VOCABULARY, megabytes, over_limit, quoted
from convert.headers.ggml_types import BLOCKS

# Real headers, nearly all vocabulary, stay under 16 MB.
MAX_HEADER_BYTES = 64 * 2**20
# Real files have under a hundred keys and a few thousand tensors.
MAX_KEYS = 4096
MAX_TENSORS = 2**16
# The longest real array is the merges, up to three for each token.
MAX_ARRAY_ITEMS = 2 * MAX_VOCABULARY

_DOWNLOAD_AGAIN = "Download the file again."
# struct's letter for each of GGUF's types of number.
_FORMATS = dict(zip((*range(8), 10, 11, 12), "BbHhIif?Qqd", strict=True))
_UINT32, _STRING, _ARRAY = 4, 8, 9
_LENGTH = struct.Struct("<Q")
_MAX_DIMENSIONS = 4
# Arrays with a number for each layer are kept. Longer ones are the vocabulary, and are skipped.
_KEPT_ITEMS = 1024
# How far a search looks: past any real vocabulary.
_SEARCH_BYTES = 16 * 2**20
# The end of a tensor's name, and its number of dimensions. After a token comes a 64-bit length.
_A_TENSOR = re.compile(rb"\.weight[\x01-\x04]\x00{3}(?!\x00{4})")


class Unfinished(Exception):
    """The header goes on past the part of its file that is at hand."""


class TensorPlace(NamedTuple):
    name: str
    shape: tuple[int, ...]  # the length of a row first
    kind: int
    offset: int


class HeaderReader:
    """Reads forward: first the keys, each followed by its value, and then the tensors.

    `data` is the start of a file of `size` bytes, or all of it.
    """

    def __init__(self, data: mmap.mmap | bytes, subject: str, size: int) -> None:
        self._data, self._subject, self._size, self._at = data, subject, size, 4
        if data[:4] != b"GGUF":
            raise UserError(
                f"{subject} is not a GGUF file.",
                "Pass a GGUF, a folder of safetensors or a hub id; pickles are never loaded.",
            )
        version, self._tensor_count, self._key_count = self._unpack("IQQ")
        if version not in (2, 3):
            raise UserError(
                f"{subject} is in a version of GGUF that llama.cpp does not read.",
                "Download a current build of the model.",
            )
        if self._key_count > MAX_KEYS or self._tensor_count > MAX_TENSORS:
            raise over_limit(subject, f"{MAX_KEYS:,} keys and {MAX_TENSORS:,} tensors")

    @property
    def position(self) -> int:
        return self._at

    def names(self) -> Iterator[str]:
        """Each key in turn. The caller reads its `value` before asking for the next."""
        seen = set()
        for _ in range(self._key_count):
            if (name := self._string("A key")) in seen:
                raise self._damaged(f"it has the key {quoted(name)} twice")
            seen.add(name)
            yield name

    def value(self, key: str, *, whole: bool = False) -> object:
        """The value of the key just read. Unless it is wanted `whole`, a long array is None."""
        (kind,) = self._unpack("I")
        if kind == _STRING:
            if key.startswith("tokenizer.huggingface"):  # a whole tokenizer.json
                self._skip_strings(1)
                return None
            return self._string(f"The value of {quoted(key)}")
        if kind != _ARRAY:
            return self._unpack(self._format(kind))[0]
        kind, count = self._unpack("IQ")
        if count > MAX_ARRAY_ITEMS:
            raise over_limit(self._subject, f"{MAX_ARRAY_ITEMS:,} items in an array")
        if kind == _STRING and whole:
            return tuple(self._string("A token") for _ in range(count))
        if kind == _STRING:
            self._skip_strings(count)
        elif count > _KEPT_ITEMS and not whole:
            self._advance(count * struct.calcsize(self._format(kind)))
        else:
            return self._unpack(f"{count}{self._format(kind)}")
        return None

    def find_number(self, key: str) -> int | None:
        """Search ahead for a key, far faster than reading up to it. A token could imitate it."""
        needle = key.encode() + bytes([_UINT32])
        found = self._data.find(needle, self._at, self._at + _SEARCH_BYTES)
        start = found + len(key) + 4
        return None if found < 0 else int.from_bytes(self._data[start : start + 4], "little")

    def find_tensors(self) -> bool:
        """Search ahead for the first tensor, in place of reading the other keys. A token could
        imitate it, and one with an unusual name is passed over."""
        if not self._tensor_count:
            return True
        # `find` is several times faster than a pattern. A few tokens hold that word too.
        at, end = self._at, self._at + _SEARCH_BYTES
        while (at := self._data.find(b".weight", at + 1, end)) >= 0:
            if _A_TENSOR.match(self._data, at):
                # Of a name's length, all bytes but the first are zero.
                self._at = max(0, self._data.rfind(bytes(_LENGTH.size - 1), 0, at) - 1)
                return True
        return False

    def tensors(self, alignment: int) -> list[TensorPlace]:
        """Where each tensor is, after checking that the file holds them all."""
        places, needed = [], 0
        for _ in range(self._tensor_count):
            name = self._string("A tensor's name")
            (dimensions,) = self._unpack("I")
            if dimensions > _MAX_DIMENSIONS:
                raise self._damaged(f"a tensor has {dimensions} dimensions")
            *shape, kind, offset = self._unpack(f"{dimensions}QIQ")
            # A type newer than the table is left for llama.cpp to judge; it takes a bit at least.
            block_values, block_bytes = BLOCKS.get(kind, (8, 1))
            needed = max(needed, offset + math.prod(shape) // block_values * block_bytes)
            places.append(TensorPlace(name, tuple(shape), kind, offset))
        start = self._at + -self._at % alignment
        if needed and start + needed > self._size:
            raise self._cut(start + needed)
        return [place._replace(offset=start + place.offset) for place in places]

    def _advance(self, size: int) -> int:
        start, self._at = self._at, self._at + size
        if self._at > self._size:
            raise self._cut()
        if self._at > MAX_HEADER_BYTES:
            raise over_limit(self._subject, f"{megabytes(MAX_HEADER_BYTES)} of header")
        if self._at > len(self._data):
            raise Unfinished
        return start

    def _unpack(self, layout: str) -> tuple[Any, ...]:
        layout = f"<{layout}"
        return struct.unpack_from(layout, self._data, self._advance(struct.calcsize(layout)))

    def _string(self, what: str) -> str:
        (length,) = self._unpack("Q")
        if length > MAX_TEMPLATE_BYTES:
            where = f"{what} in {self._subject[0].lower()}{self._subject[1:]}"
            raise over_limit(where, megabytes(MAX_TEMPLATE_BYTES))
        start = self._advance(length)
        return self._data[start : start + length].decode(errors="replace")

    def _skip_strings(self, count: int) -> None:
        data, at, length_at = self._data, self._at, _LENGTH.unpack_from
        try:
            for _ in range(count):
                at += 8 + length_at(data, at)[0]
        except (struct.error, OverflowError):
            at += 8  # which is past the end
        self._advance(at - self._at)

    def _format(self, kind: int) -> str:
        if kind not in _FORMATS:
            raise self._damaged(f"a value has the unknown type {kind}")
        return _FORMATS[kind]

    def _cut(self, whole: int | None = None) -> UserError:
        how = f"{decimal(self._size)} of {decimal(whole)}" if whole else "it ends in its header"
        if whole and decimal(whole) == decimal(self._size):
            how = f"it lacks {decimal(whole - self._size)}"
        return UserError(f"{self._subject} is cut short: {how}.", _DOWNLOAD_AGAIN)

    def _damaged(self, how: str) -> UserError:
        return UserError(f"{self._subject} is damaged: {how}.", _DOWNLOAD_AGAIN)
