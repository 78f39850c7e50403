"""A reason as data, and its wording. Every figure in one is a plain count or measure."""

import calendar
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from wherenext.localtime import DAY_S, HOUR_S


class Reason(NamedTuple):
    """One fact that speaks for a place. `str` words it."""

    kind: str
    figures: dict[str, Any]
    whose: Literal["own", "friends", "everybody"] = "own"  # the visits that it counts

    def __str__(self) -> str:
        return _WORDING[self.kind](**self.figures)


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def _part(count: int, total: int, things: str) -> str:
    """Say "3 of 5 visits", "all 5 visits" or "both visits". There are at least two."""
    if count < total:
        return f"{count:,} of {total:,} {things}"
    return f"both {things}" if total == 2 else f"all {total:,} {things}"


def _ago(seconds: float) -> str:
    for unit, unit_s in (("days", DAY_S), ("hours", HOUR_S), ("minutes", 60)):
        if seconds >= 2 * unit_s:
            return f"{round(seconds / unit_s):,} {unit} ago"
    return "a moment ago"


def _sequence(count: int, total: int) -> str:
    if total == 1:
        return "came next after the one earlier visit here"
    return f"came next after {_part(count, total, 'earlier visits here')}"


def _weekday(count: int, total: int, weekday: int) -> str:
    days = f"{calendar.day_name[weekday]}s"
    return f"visited on {'each' if count == total else count} of the last {total} {days}"


def _hours(count: int, total: int, first_hour: int, last_hour: int, day_off: bool) -> str:
    days = "days off" if day_off else "working days"
    span = f"from {first_hour:02}:00 to {last_hour:02}:00 on {days}"
    return f"{_part(count, total, 'arrivals')} {span} were there"


def _far(metres: float) -> str:
    return f"{round(metres, -1):.0f} m" if metres < 995 else f"{metres / 1000:,.1f} km"


def _weather(count: int, total: int, is_wet: bool) -> str:
    return f"{_part(count, total, 'arrivals')} in {'rain' if is_wet else 'dry weather'} were there"


_WORDING: dict[str, Callable[..., str]] = {
    "frequency": lambda count: f"visited {_times(count)} before",
    "current": lambda: "it is the last place visited",
    "recency": lambda seconds: f"last there {_ago(seconds)}",
    "sequence": _sequence,
    "weekday": _weekday,
    "hours": _hours,
    "route": lambda count, total: f"{_part(count, total, 'earlier trips this way')} ended there",
    "ahead": lambda metres: f"{_far(metres)} ahead",
    "distance": lambda metres: f"{_far(metres)} from the last place",
    "category": lambda count, total: f"{_part(count, total, 'visits')} were to such places",
    "weather": _weather,
    "crowd": lambda count, people: f"visited {_times(count)} by {people:,} people",
    "friends": lambda count: f"friends have been there {_times(count)}",
    "others": lambda: "others go there",
}
