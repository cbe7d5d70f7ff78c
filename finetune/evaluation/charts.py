"""The SVG charts of results.html. Shape or text carries every meaning, so they need no colour."""

import math
from collections.abc import Mapping, Sequence
from html import escape

from scanner.records.table import Rate
from scanner.text.visible import one_line

_WIDTH = 720
_LABEL_WIDTH = 250
# As many characters as fit in that width in a wide font.
_LABEL_LENGTH = 34
_DASHES = ("none", "7 4", "2 4", "10 3 2 3")


def lines(title: str, series: Mapping[str, Sequence[int]], x_label: str, top: int = 0) -> str:
    """Counts at x = 1, 2, ..., on a scale from 0 to `top`, or else to the highest of them."""
    left, right, high, low = 44, _WIDTH - 20, 12, 172
    top = top or max([1, *map(max, series.values())])
    points = max([2, *map(len, series.values())])
    xs = [left + (right - left) * index / (points - 1) for index in range(points)]

    def y_of(value: int) -> float:
        return low - (low - high) * value / top

    parts = [_text((left + right) / 2, low + 36, x_label, "middle")]
    for value in range(0, top + 1, math.ceil(top / 5)):
        parts.append(_rule(left, y_of(value), right, y_of(value)))
        parts.append(_text(left - 10, y_of(value) + 4, str(value), "end"))
    for index in range(0, points, math.ceil(points / 20)):
        parts.append(_text(xs[index], low + 19, str(index + 1), "middle"))
    for index, (name, values) in enumerate(series.items()):
        y = low + 52 + 20 * index
        dots = [(x, y_of(value)) for x, value in zip(xs, values, strict=False)]
        parts += (_series(dots, index), _series([(left, y), (left + 44, y)], index))
        parts.append(_text(left + 56, y + 4, name))
    return _svg(title, low + 44 + 20 * len(series), parts)


def intervals(title: str, rates: Mapping[str, Rate]) -> str:
    """Each rate as a dot on a scale of 0 to 100%, with its interval and its count."""
    rows = [(label, rate) for label, rate in rates.items() if rate.trials]
    left, right, bottom = _LABEL_WIDTH, _WIDTH - 100, 30 * len(rows) + 2

    def x_of(share: float) -> float:
        return left + (right - left) * share

    parts = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts.append(_rule(x_of(share), 2, x_of(share), bottom))
        parts.append(_text(x_of(share), bottom + 16, f"{share:.0%}", "middle"))
    for index, (label, rate) in enumerate(rows):
        y = 17 + 30 * index
        parts.append(_text(0, y + 4, one_line(label, _LABEL_LENGTH)))
        parts.append(
            f'<path d="M{x_of(rate.low):.1f} {y - 5}v10m0 -5H{x_of(rate.high):.1f}m0 -5v10"'
            ' stroke="currentColor" stroke-width="2" fill="none"/>'
            f'<circle cx="{x_of(rate.hits / rate.trials):.1f}" cy="{y}" r="5"/>'
        )
        parts.append(_text(right + 20, y + 4, f"{rate.hits} of {rate.trials}"))
    return _svg(title, bottom + 22, parts)


def _svg(title: str, height: int, parts: Sequence[str]) -> str:
    return (
        f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" font-size="12" fill="currentColor">'
        f"<title>{escape(title)}</title>\n" + "\n".join(parts) + "\n</svg>"
    )


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _rule(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="currentColor" opacity=".15"/>'


def _series(dots: Sequence[tuple[float, float]], index: int) -> str:
    """Each series has a dash pattern of its own, and every second one has rings for dots."""
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in dots)
    fill, radius = ("none", 5) if index % 2 else ("currentColor", 2.5)
    circles = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}"/>' for x, y in dots)
    return (
        f'<g stroke="currentColor" stroke-width="1.5" fill="{fill}"><polyline points="{path}"'
        f' fill="none" stroke-dasharray="{_DASHES[index % len(_DASHES)]}"/>{circles}</g>'
    )
