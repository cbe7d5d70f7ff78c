"""The profiles, each with the time that it is expected to take on the chosen model."""

import asyncio
from typing import NamedTuple, get_args

from textual.content import Content

from scanner.history import speed
from scanner.records.settings import ProfileName
from tui.widgets.listing import Listing
from tui.widgets.text import MUTED, columns, line, text

_NAMES: tuple[ProfileName, ...] = get_args(ProfileName)


class ProfileRow(NamedTuple):
    name: ProfileName
    description: str = ""
    tokens: int = 0


class Profiles(Listing[ProfileRow]):
    def __init__(self, chosen: ProfileName) -> None:
        super().__init__("Profile", self._line, key=lambda row: row.name, id="profiles")
        self.items = [ProfileRow(name) for name in _NAMES]
        self.index = _NAMES.index(chosen)
        self._speeds: list[speed.Speed] = []
        self._tokens_per_second: float | None = None

    @property
    def chosen(self) -> ProfileName:
        return _NAMES[self.index]

    def choose_next(self) -> None:
        self.point_at((self.index + 1) % len(_NAMES))

    def fill(self) -> None:
        """Apart from the constructor, since the profiles import every probe."""
        from scanner.data.profiles import PROFILES

        profiles = ((name, PROFILES[name]) for name in _NAMES)
        self.show([ProfileRow(name, p.description, p.expected_tokens) for name, p in profiles])

    async def read_speeds(self) -> None:
        self._speeds = await asyncio.to_thread(speed.measured_speeds)

    def estimate(self, source: str, gguf_bytes: int | None) -> None:
        self._tokens_per_second, basis = speed.expected_speed(self._speeds, source, gguf_bytes)
        self.entitle("Profile", text(basis))
        self.redraw()

    def _line(self, row: ProfileRow, width: int) -> Content:
        cost = f"{row.tokens / 1000:.0f}k tokens" if row.tokens else ""
        if self._tokens_per_second:
            cost = f"about {speed.roughly(row.tokens / self._tokens_per_second)}"
        return columns(
            width, (text(row.name), 8), (text(cost), 12), (line(row.description, MUTED), None)
        )
