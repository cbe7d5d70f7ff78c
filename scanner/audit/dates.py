"""Finds the days on which a template's clock would show what the template compares it with."""

import datetime
import functools
from collections.abc import Iterator

from scanner.backends.rendering.sandbox import Clock

# No model will still be run this far in the future.
_YEARS_AHEAD = 25


def days_for(
    awaited: tuple[str | int, ...], today: datetime.date, formats: tuple[str, ...]
) -> Iterator[datetime.date]:
    """Days on which one of the template's date formats shows an awaited value, or just more.

    The far future and the far past come last, for any other test of "before" or "after".
    """
    for value in awaited:
        for wanted in (value, value + 1) if isinstance(value, int) else (value,):
            for form in formats:
                if day := _day_showing(str(wanted).casefold(), form, today, formats):
                    yield day
                    yield day + datetime.timedelta(1)
    for years in (_YEARS_AHEAD, -_YEARS_AHEAD):
        yield datetime.date(today.year + years, 1, 1)


@functools.cache
def _day_showing(
    wanted: str, form: str, today: datetime.date, formats: tuple[str, ...]
) -> datetime.date | None:
    calendar = _calendar(form, today.year)
    days = calendar.get(wanted.lstrip("0"))
    if not days and len(wanted) > 2:
        days = [day for shown, group in calendar.items() if wanted in shown for day in group]

    def likeness(day: datetime.date) -> tuple[int, bool, int]:
        """Other conditions on the date may already hold, so the other formats should not move."""
        alike = sum(Clock(day)(f) == Clock(today)(f) for f in formats if f != form)
        return alike, day >= today, -abs((day - today).days)

    return max(days or [], key=likeness, default=None)


@functools.cache
def _calendar(form: str, year: int) -> dict[str, list[datetime.date]]:
    first = datetime.date(year - 2, 1, 1).toordinal()
    calendar: dict[str, list[datetime.date]] = {}
    for day in map(datetime.date.fromordinal, range(first, first + 366 * _YEARS_AHEAD)):
        calendar.setdefault(Clock(day)(form).casefold().lstrip("0"), []).append(day)
    return calendar
