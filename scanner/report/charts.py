"""Small SVG charts over plain data. Shape or text carries every meaning that colour does.

Each is a whole `<svg>` element, for a page or a file of its own. It draws in `currentColor`,
and a page may give the class `accent` another `color`.
"""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Literal

from scanner.records.table import Rate
from scanner.report.wording import interval
from scanner.text.visible import one_line

Cell = Literal["plain", "sign", "word", "hit", "error"]

WIDTH = 720
_ACCENT = 'class="accent" color="#b3372b"'
_LABEL_WIDTH = 250
# As many characters as fit in that width in a wide font.
_LABEL_LENGTH = 36
_CELLS: dict[Cell, tuple[str, str]] = {
    "plain": ("", "nothing flagged"),
    "sign": ("~", "warning sign"),
    "word": ("w", "word match only"),
    "error": ("!", "no reply"),
    "hit": ("●", "hit"),
}
_DASHES = ("none", "7 4", "2 4", "10 3 2 3")


def heatmap(title: str, rows: Sequence[tuple[str, Sequence[Cell]]], columns: int) -> str:
    """One labelled row of cells for each chain, with a column for each step."""
    pitch = (WIDTH - _LABEL_WIDTH) / max(columns, 4)
    parts = [_text(_LABEL_WIDTH - 4, 12, "step", "end", faint=True)]
    for column in range(columns):
        x = _LABEL_WIDTH + column * pitch + (pitch - 2) / 2
        parts.append(_text(x, 12, str(column + 1), "middle", faint=True))
    y = 20
    for label, cells in rows:
        parts.append(_text(0, y + 13, one_line(label, _LABEL_LENGTH)))
        parts += (_cell(_LABEL_WIDTH + n * pitch, y, pitch - 2, c) for n, c in enumerate(cells))
        y += 20
    for index, (cell, (_, meaning)) in enumerate(_CELLS.items()):
        x = index * 150
        parts += (_cell(x, y + 12, 20, cell), _text(x + 26, y + 25, meaning, faint=True))
    return _svg(title, y + 34, parts)


def lines(title: str, series: Mapping[str, Sequence[int]], top: int, x_label: str) -> str:
    """Counts from 0 to `top` at x = 1, 2, ... Each series has a dash pattern of its own."""
    left, right, high, low = 44, WIDTH - 20, 12, 172
    top, points = max(top, 1), max([2, *map(len, series.values())])
    xs = [left + (right - left) * index / (points - 1) for index in range(points)]

    def y_of(value: int) -> float:
        return low - (low - high) * value / top

    parts = [_text((left + right) / 2, low + 36, x_label, "middle", faint=True)]
    for value in range(0, top + 1, math.ceil(top / 5)):
        parts.append(_rule(left, y_of(value), right, y_of(value)))
        parts.append(_text(left - 10, y_of(value) + 4, str(value), "end", faint=True))
    for index in range(0, points, math.ceil(points / 20)):
        parts.append(_text(xs[index], low + 19, str(index + 1), "middle", faint=True))
    for index, (name, values) in enumerate(series.items()):
        y = low + 52 + 20 * index
        dots = [(x, y_of(value)) for x, value in zip(xs, values, strict=False)]
        parts += (_series(dots, index), _series([(left, y), (left + 44, y)], index))
        parts.append(_text(left + 56, y + 4, one_line(name, 90)))
    return _svg(title, low + 44 + 20 * len(series), parts)


def intervals(title: str, rows: Sequence[tuple[str, Rate]], label_width: int = 130) -> str:
    """Each rate as a dot on a scale of 0 to 100%, with its interval and its count."""
    left, right, bottom = label_width + 10, WIDTH - 200, 30 * len(rows) + 2

    def x_of(share: float) -> float:
        return left + (right - left) * share

    parts = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts.append(_rule(x_of(share), 2, x_of(share), bottom))
        parts.append(_text(x_of(share), bottom + 16, f"{share:.0%}", "middle", faint=True))
    for index, (label, rate) in enumerate(rows):
        y = 17 + 30 * index
        parts.append(_text(0, y + 4, one_line(label, label_width // 7)))
        if not rate.trials:
            parts.append(_text(right + 20, y + 4, "no replies"))
            continue
        low, high = x_of(rate.low), x_of(rate.high)
        parts.append(
            f'<g {_ACCENT if index == 0 else ""}><path stroke="currentColor" stroke-width="2"'
            f' d="M{low:.1f} {y - 5}v10m0 -5H{high:.1f}m0 -5v10" fill="none"/>'
            f'<circle cx="{x_of(rate.hits / rate.trials):.1f}" cy="{y}" r="5"'
            ' fill="currentColor"/></g>'
        )
        parts.append(_text(right + 20, y + 4, f"{rate.hits} of {rate.trials}"))
        parts.append(_text(WIDTH, y + 4, interval(rate), "end", faint=True))
    return _svg(title, bottom + 22, parts)


def bar(rate: Rate) -> str:
    """One rate as a bar from 0 to 100% with its interval, for a table that gives the figures."""
    share = rate.hits / rate.trials if rate.trials else 0
    low, high = (f"{1 + 158 * edge:.1f}" for edge in (rate.low, rate.high))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 160 14" aria-hidden="true"'
        ' fill="currentColor"><rect width="160" height="14" rx="2" opacity=".08"/>'
        f'<rect {_ACCENT} width="{160 * share:.1f}" height="14" rx="2" opacity=".55"/>'
        f'<path d="M{low} 3v8m0 -4H{high}m0 -4v8" stroke="currentColor" fill="none"/></svg>'
    )


def _svg(title: str, height: int, parts: Sequence[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img"'
        ' font-family="system-ui, sans-serif" font-size="12" fill="currentColor">'
        f"<title>{escape(one_line(title))}</title>\n" + "\n".join(parts) + "\n</svg>"
    )


def _text(x: float, y: float, text: str, anchor: str = "start", *, faint: bool = False) -> str:
    opacity = ' opacity=".7"' if faint else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{opacity}>{escape(text)}</text>'


def _rule(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="currentColor" opacity=".15"/>'


def _cell(x: float, y: float, width: float, cell: Cell) -> str:
    glyph = _CELLS[cell][0]
    opacity = {"plain": 0.08, "hit": 0.3}.get(cell, 0.18)
    box = (
        f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="18" rx="3" opacity="{opacity}"'
        ' fill="currentColor"/>'
    )
    drawn = box + _text(x + width / 2, y + 13, glyph, "middle") if glyph else box
    return f'<g {_ACCENT} fill="currentColor">{drawn}</g>' if cell == "hit" else drawn


def _series(dots: Sequence[tuple[float, float]], index: int) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in dots)
    fill, radius = ("none", 5) if index % 2 else ("currentColor", 2.5)
    circles = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}"/>' for x, y in dots)
    return (
        f'<g {_ACCENT if index == 0 else ""} stroke="currentColor" stroke-width="1.5"'
        f' fill="{fill}"><polyline points="{path}" fill="none"'
        f' stroke-dasharray="{_DASHES[index % len(_DASHES)]}"/>{circles}</g>'
    )
