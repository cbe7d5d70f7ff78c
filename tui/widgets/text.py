"""Strings into styled text. Widgets take only what is made here, so nothing is read as markup."""

import re

from textual.content import Content

from scanner.text.visible import one_line, visible

MUTED = "$foreground 65%"
HEADING = "bold $text-primary"
KEY = "bold $text-accent"
ALARM = "bold $text-error"
CAUTION = "bold $text-warning"
CALM = "$text-success"
# Reverse video and underlining, so that both survive NO_COLOR.
FLAGGED = "bold reverse $text-error"
MATCHED = "bold underline $text-accent"


def text(string: str, style: str = "") -> Content:
    return Content.styled(visible(string), style) if style else Content(visible(string))


def line(string: str, style: str = "") -> Content:
    return text(one_line(string), style)


def occurrences(part: str, string: str) -> list[tuple[int, int]]:
    """Where `part` stands in `string`, in any letter case."""
    if not part:
        return []
    return [match.span() for match in re.finditer(re.escape(part), string, re.IGNORECASE)]


def fit(content: Content, width: int) -> Content:
    """Exactly `width` cells, cut or padded."""
    return content.truncate(width, ellipsis=True, pad=True) if width > 0 else Content()


def columns(width: int, *cells: tuple[Content, int | None]) -> Content:
    """Cells side by side. The one whose width is None takes what is left; 0 leaves a cell out."""
    shown = [cell for cell in cells if cell[1] != 0]
    rest = width - sum(size or 0 for _, size in shown) - 2 * (len(shown) - 1)
    return Content("  ").join(fit(content, size or rest) for content, size in shown)


def spread(width: int, left: Content, right: Content) -> Content:
    """`right` at the right edge, and as much of `left` as there is room for."""
    return columns(width, (left, None), (right, right.cell_length))


def meter(share: float, width: int, style: str) -> Content:
    full = round(share * width)
    return text("█" * full, style) + text("░" * (width - full), "$foreground 30%")


def hints(*keys: tuple[str, str], gap: int = 3) -> Content:
    """Keys, each followed by what it does."""
    return Content(" " * gap).join(text(key, KEY) + text(f" {does}") for key, does in keys)
