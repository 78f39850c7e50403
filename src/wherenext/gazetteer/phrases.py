"""Says where a place lies and when somebody goes there, in words."""

import functools
import math
import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from wherenext.arrays import NONE, Floats, Ints, offsets, plain
from wherenext.calendars import local_calendar, read_clocks
from wherenext.compiled import kernel
from wherenext.geo import haversine_m
from wherenext.tables import seconds

_POINTS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
_WEEKDAYS = ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WORKING_WEEK, _WEEKEND = 0b0011111, 0b1100000
#: A weekday is usual if it has over this share of the visits of the commonest.
_USUAL_SHARE = 0.25
#: Times are told in ticks of ten minutes, and a day's outings are over by this hour of the next.
_TICKS_AN_HOUR, _DAY_BEGINS_H = 6, 4
#: The middle half of arrivals spans no more than this when one time is given for them.
_REGULAR_TICKS = 2 * _TICKS_AN_HOUR
_NEXT_TO_M = 25
#: How many numbers sum up a habit.
HABIT_NUMBERS = 6
#: An id that tells a person nothing: a number, `USER:N`, or a long code.
_BARE_ID = re.compile(r"(.*:)?\d+|[\w-]{20,}|[0-9a-fA-F]{12,}", re.ASCII)


def title(place: Mapping[str, Any]) -> str:
    """Call a place by its name, else its label, else an id that is a word, else its description."""
    if called := place["name"] or (place.get("label") or "").title():
        return str(called)
    if (text := place.get("description")) and _BARE_ID.fullmatch(place["place"]):
        return str(text[0].upper() + text[1:])
    return str(place["place"])


def bearings(lat: Floats, lon: Floats, from_lat: Floats, from_lon: Floats) -> list[str]:
    """Say how each point lies from another, as "450 m north-east of". Without one, say nothing."""
    return list(map(_bearing, *_ways(lat, lon, from_lat, from_lon).tolist()))


@kernel
def _ways(lat: Floats, lon: Floats, from_lat: Floats, from_lon: Floats) -> Ints:
    """Return a row of metres, to two digits or else NONE, and a row of points of the compass."""
    ways = np.zeros((2, len(lat)), np.int64)
    for row in range(len(lat)):
        metres = haversine_m(lat[row], lon[row], from_lat[row], from_lon[row])
        if math.isnan(metres):
            ways[0, row] = NONE
            continue
        step_m = 10
        while metres >= 100 * step_m:
            step_m *= 10
        to, origin = math.radians(lat[row]), math.radians(from_lat[row])
        east = math.radians(lon[row] - from_lon[row])
        north = math.cos(origin) * math.sin(to) - math.sin(origin) * math.cos(to) * math.cos(east)
        turn = math.atan2(math.sin(east) * math.cos(to), north) / (2 * math.pi)
        ways[0, row], ways[1, row] = round(metres / step_m) * step_m, round(turn * len(_POINTS))
    return ways


@functools.cache
def _bearing(metres: int, point: int) -> str:
    if metres < _NEXT_TO_M:
        return "" if metres < 0 else "next to"
    distance = f"{metres} m" if metres < 1000 else f"{metres / 1000:,g} km"
    return f"{distance} {_POINTS[point]} of"


def habits(spots: pl.DataFrame, counts: Ints, visits: pl.DataFrame) -> Ints:
    """Sum up when each place is visited, as a row of the arguments of `habit`.

    Args:
        spots: The lat, lon and utc_offset_min of each place.
        counts: How many visits each has.
        visits: Their start and end, a place's together.
    """
    first, last = visits.select(first=pl.min("start"), last=pl.max("start")).row(0)
    calendar, zone = local_calendar(spots, first, last, holidays=False)
    start, end = (plain(one, np.float64) for one in visits.select(seconds("start"), seconds("end")))
    place, starts = np.repeat(np.arange(len(counts)), counts), offsets(counts)[:-1]
    clock = read_clocks(calendar, zone[place], start)

    def quantiles(values: Ints, known: Ints, *shares: float) -> list[Ints]:
        """Return these quantiles of each place's `known` lowest values."""
        ranked = np.sort(place << 32 | values) & 0xFFFFFFFF
        return [
            ranked[starts + np.rint(share * (known - 1).clip(0)).astype(int)] for share in shares
        ]

    ticks = np.rint((clock["hour"] - _DAY_BEGINS_H) % 24 * _TICKS_AN_HOUR).astype(np.int64)
    early, usual, late = quantiles(ticks, counts, 0.25, 0.5, 0.75)
    is_regular = late - early <= _REGULAR_TICKS
    early, late = (np.where(is_regular, usual, edge) for edge in (early, late))
    ended = np.bincount(place, ~np.isnan(end)).astype(np.int64)
    minutes = np.nan_to_num(np.rint((end - start) / 60), nan=2**31).astype(np.int64)
    minutes = quantiles(minutes, ended, 0.5)[0] * (ended > 0)
    week = np.bincount(place * 7 + clock["weekday"], minlength=7 * len(counts)).reshape(-1, 7)
    weekdays = (week > _USUAL_SHARE * week.max(axis=1, keepdims=True)) @ (1 << np.arange(7))
    return np.column_stack([counts, clock["day"][starts], weekdays, early, late, minutes])


def habit(count: int, first_day: int, weekdays: int, early: int, late: int, minutes: int) -> str:
    """Say when a place is visited, as "weekdays about 07:50 for 8 min"."""
    if not count:
        return "not visited yet"
    days = _once(first_day) if count == 1 else _days(weekdays, count > 3)
    return days + _time(early, late) + _length(minutes)


@functools.cache
def _once(day: int) -> str:
    when = date(1970, 1, 1) + timedelta(days=day)
    return f"once, on {when.day} {_MONTHS[when.month - 1]} {when.year}"


@functools.cache
def _days(weekdays: int, is_often: bool) -> str:
    """Word a set of weekdays, with a bit for each from Monday up."""
    names = [name for bit, name in enumerate(_WEEKDAYS) if weekdays >> bit & 1]
    if len(names) == 1 or (len(names) == 2 and is_often and weekdays != _WEEKEND):
        return " and ".join(names)
    if not weekdays & _WEEKEND:
        return "weekdays"
    return "any day" if weekdays & _WORKING_WEEK else "weekends"


@functools.cache
def _time(early: int, late: int) -> str:
    def told(ticks: int) -> str:
        hour, tick = divmod(ticks, _TICKS_AN_HOUR)
        return f"{(hour + _DAY_BEGINS_H) % 24:02}:{tick * 60 // _TICKS_AN_HOUR:02}"

    return f" about {told(early)}" if early == late else f" between {told(early)} and {told(late)}"


def _length(minutes: int) -> str:
    if minutes < 90:
        return f" for {minutes} min" if minutes else ""
    return f" for {minutes / 60:.0f} h" if minutes < 48 * 60 else f" for {minutes / 1440:.0f} days"
