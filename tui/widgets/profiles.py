"""The profiles, each with the time that it is expected to take on the chosen model."""

import asyncio
from typing import TYPE_CHECKING, NamedTuple, get_args

from textual.content import Content

from scanner.history import speed
from scanner.records.settings import ProfileName
from tui.widgets.listing import Listing
from tui.widgets.text import MUTED, columns, line, text

if TYPE_CHECKING:
    from convert.obtaining.obtain import Preview

_NAMES: tuple[ProfileName, ...] = get_args(ProfileName)


_TITLE = "How long"


class ProfileRow(NamedTuple):
    name: ProfileName
    description: str = ""
    tokens: int = 0


class Profiles(Listing[ProfileRow]):
    def __init__(self, chosen: ProfileName, minutes: float | None) -> None:
        super().__init__(_TITLE, self._line, key=lambda row: row.name, id="profiles")
        self._minutes = minutes
        self.items = [ProfileRow(name) for name in _NAMES]
        self.index = _NAMES.index(chosen)
        self._speeds: list[speed.Speed] = []
        self._tokens_per_second: float | None = None
        self._basis = ""

    @property
    def chosen(self) -> ProfileName:
        return _NAMES[self.index]

    @property
    def minutes(self) -> float | None:
        return self._limit(self.chosen)

    def set_minutes(self, minutes: float | None) -> None:
        self._minutes = minutes
        if minutes and not self.minutes:
            self.point_at(_NAMES.index("standard"))
        self._retitle()

    def choose_next(self) -> None:
        self.point_at((self.index + 1) % len(_NAMES))

    def fill(self) -> None:
        """Apart from the constructor, since the profiles import every probe."""
        from scanner.data.profiles import PROFILES

        profiles = ((name, PROFILES[name]) for name in _NAMES)
        self.show([ProfileRow(name, p.description, p.expected_tokens) for name, p in profiles])

    async def read_speeds(self) -> None:
        self._speeds = await asyncio.to_thread(speed.measured_speeds)

    def estimate(self, source: str, found: "Preview | None") -> None:
        gguf_bytes = speed.as_eight_bits(found.gguf_bytes, found.quantization) if found else None
        self._tokens_per_second, self._basis = speed.expected_speed(
            self._speeds, source, gguf_bytes
        )
        self._retitle()

    def _retitle(self) -> None:
        limit = f"your limit is {self._minutes:g} min for each model" if self._minutes else ""
        self.entitle(_TITLE, text(limit or self._basis))
        self.redraw()

    def _limit(self, name: ProfileName) -> float | None:
        """The paper's protocol takes every step, however long that is."""
        return None if name == "paper" else self._minutes

    def _line(self, row: ProfileRow, width: int) -> Content:
        cost = f"{row.tokens / 1000:.0f}k tokens" if row.tokens else ""
        if self._tokens_per_second:
            cost = f"about {speed.roughly(row.tokens / self._tokens_per_second)}"
        if minutes := self._limit(row.name):
            cost = f"up to {minutes:g} min"
        return columns(
            width, (text(row.name), 8), (text(cost), 13), (line(row.description, MUTED), None)
        )
