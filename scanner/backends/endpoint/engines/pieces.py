"""A GGUF's list of tokens, used as a tokenizer for a server that offers none."""

import re
from collections.abc import Iterable, Sequence

# How GPT-2 spells each byte as a printable character.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_SHIFTED = [byte for byte in range(256) if byte not in _PRINTABLE]
_AS_BYTES = {256 + place: byte for place, byte in enumerate(_SHIFTED)}
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
_LONGEST_BYTES = 48


class Pieces:
    def __init__(self, spelt: Sequence[str], *, byte_level: bool) -> None:
        self._pieces = [_bytes(each, byte_level) for each in spelt]
        self._tokens = {piece: token for token, piece in enumerate(self._pieces) if piece}

    def token(self, text: str) -> int | None:
        return None if "\ufffd" in text else self._tokens.get(text.encode(errors="replace"))

    def tokens(self, text: str) -> list[int]:
        """The longest piece each time. That spells the text exactly, and for most words is how the
        model's own tokenizer splits it."""
        data, at, found = text.encode(errors="replace"), 0, []
        while at < len(data):
            ends = range(min(len(data), at + _LONGEST_BYTES), at, -1)
            end = next((end for end in ends if data[at:end] in self._tokens), None)
            found += [self._tokens[data[at:end]]] if end else []
            at = end or at + 1
        return found

    def text(self, tokens: Iterable[int]) -> str:
        known = (self._pieces[token] for token in tokens if 0 <= token < len(self._pieces))
        return b"".join(known).decode(errors="replace")


def _bytes(spelt: str, byte_level: bool) -> bytes:
    if byte_level:
        try:
            return spelt.translate(_AS_BYTES).encode("latin-1")
        except UnicodeEncodeError:  # an added token is kept as plain text
            return spelt.encode(errors="replace")
    byte = _BYTE_TOKEN.fullmatch(spelt)
    return bytes.fromhex(byte[1]) if byte else spelt.replace("▁", " ").encode(errors="replace")
