"""Text from a model or a user, made safe to show: nothing in it is hidden or acts."""

import re
import unicodedata

_BEYOND_PLAIN = re.compile(r"[^\n\x20-\x7e]")
# Controls (escape sequences), formats (direction marks, zero widths), surrogates, line separators.
_UNSEEN = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})


def visible(text: str) -> str:
    """`text` with control and direction characters spelt out. Newlines stay; tabs become spaces."""
    return _BEYOND_PLAIN.sub(_spell, text)


def one_line(text: str, width: int | None = None) -> str:
    """`visible` text on a single line, cut to `width` characters."""
    line = " ".join(visible(text).split())
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def _spell(match: re.Match[str]) -> str:
    character = match.group()
    if character == "\t":
        return "    "
    return f"<U+{ord(character):04X}>" if unicodedata.category(character) in _UNSEEN else character
