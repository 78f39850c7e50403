"""Local time, days off and weather, as tables that kernels can look up."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from wherenext import localtime
from wherenext.arrays import Flags, Floats, Ints, offsets, plain
from wherenext.compiled import inner, kernel
from wherenext.containers import first_not_below
from wherenext.errors import InputError
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.tables import seconds
from wherenext.vocabulary import Vocabulary

_THURSDAY, _SATURDAY = 3, 5  # Monday is 0, and 1 January 1970 was a Thursday


class Calendar(NamedTuple):
    """Each zone's changes of offset and its days off, and the weather."""

    zone_starts: Ints
    changed_at: Floats
    offset_s: Floats
    first_day: int
    is_day_off: Flags  # zone by day
    weather_start: Floats
    weather_end: Floats
    temperature_c: Floats
    rain_mm_h: Floats


class Clock(NamedTuple):
    """An instant as a person reads it."""

    day: int
    hour: float
    weekday: int
    day_off: bool


def zone_names(visits: pl.DataFrame) -> pl.Series:
    """Name each visit's zone: from its coordinates, else its offset in minutes, else 0."""
    zones = pl.Series("zone", dtype=pl.String)
    if visits["lat"].count():
        zones = localtime.zones_at(visits["lat"], visits["lon"])
        if not zones.has_nulls():
            return zones
    fixed = visits["utc_offset_min"].fill_null(0).cast(pl.String)
    return zones.fill_null(fixed) if len(zones) else fixed


def build_calendar(
    zones: Sequence[str],
    years: tuple[int, int],
    country: str | None,
    weather: pl.DataFrame,
    holidays: bool = True,
) -> Calendar:
    """Tabulate these zones over those years. `country` replaces the zones' own."""
    zones = zones or ["0"]  # code 0 must always be readable
    changes = [
        [(0, int(zone) * 60)] if _is_offset(zone) else localtime.offset_changes(zone, *years)
        for zone in zones
    ]
    changed_at, offset_s = np.array([row for rows in changes for row in rows]).reshape(-1, 2).T
    first_day, last_day = np.array([f"{years[0]:04}", f"{years[1] + 1:04}"], "M8[D]").astype(int)
    days = np.arange(first_day, last_day)
    is_day_off = np.tile((days + _THURSDAY) % 7 >= _SATURDAY, (len(zones), 1))
    for row, zone in zip(is_day_off, zones, strict=True):
        if holidays and (code := country or localtime.country_of(zone)):
            with suppress(InputError):  # a country without known holidays keeps its weekends
                row[:] = np.isin(days, localtime.days_off(code, *years))
    readings: Any = np.zeros((4, 0))
    if weather.height:
        columns = seconds("start"), seconds("end"), "temperature_c", "rain_mm_h"
        readings = weather.sort("start").select(columns)
    return Calendar(
        offsets([len(rows) for rows in changes]),
        plain(changed_at, np.float64),
        plain(offset_s, np.float64),
        int(first_day),
        is_day_off,
        *(plain(column, np.float64) for column in readings),
    )


@inner
def is_day_off(calendar: Calendar, zone: int, day: int) -> bool:
    if 0 <= day - calendar.first_day < calendar.is_day_off.shape[1]:
        return bool(calendar.is_day_off[zone, day - calendar.first_day])
    return (day + _THURSDAY) % 7 >= _SATURDAY


@inner
def read_clock(calendar: Calendar, zone: int, instant: float) -> Clock:
    low, high = calendar.zone_starts[zone], calendar.zone_starts[zone + 1]
    change = max(low, first_not_below(calendar.changed_at, low, high, instant + 1e-3) - 1)
    local = instant + calendar.offset_s[change]
    day = math.floor(local / DAY_S)
    hour = (local - day * DAY_S) / HOUR_S
    return Clock(day, hour, (day + _THURSDAY) % 7, is_day_off(calendar, zone, day))


@inner
def read_weather(calendar: Calendar, instant: float) -> tuple[float, float]:
    """Return the temperature and the rain at an instant, or NaN."""
    rows = len(calendar.weather_start)
    row = first_not_below(calendar.weather_start, 0, rows, instant + 1e-3) - 1
    if row < 0 or instant >= calendar.weather_end[row]:
        return math.nan, math.nan
    return calendar.temperature_c[row], calendar.rain_mm_h[row]


CLOCK = np.dtype([("day", "i8"), ("hour", "f8"), ("weekday", "i8"), ("day_off", "?")], align=True)


@kernel
def read_clocks(calendar: Calendar, zones: Ints, instants: Floats) -> np.ndarray:
    """Return the local day, hour, weekday and day_off of each instant, as records."""
    clocks = np.zeros(len(zones), CLOCK)
    for row in range(len(zones)):
        out = clocks[row]
        out.day, out.hour, out.weekday, out.day_off = read_clock(
            calendar, zones[row], instants[row]
        )
    return clocks


def local_calendar(
    spots: pl.DataFrame,
    first: datetime,
    last: datetime,
    country: str | None = None,
    holidays: bool = True,
) -> tuple[Calendar, Ints]:
    """Return a calendar from `first` to `last`, and each row's zone in it.

    The rows have lat, lon and utc_offset_min, any of which may be null. Holidays are slow to load.
    """
    zones = Vocabulary()
    zone = zones.encode(zone_names(spots))
    years = first.year, last.year + 1
    return build_calendar(list(zones.codes), years, country, pl.DataFrame(), holidays), zone


def utc_day(seconds: Floats) -> Ints:
    """Return the days since 1970."""
    return (seconds // DAY_S).astype(np.int64)


def latest_zones(visits: pl.DataFrame) -> dict[str, tzinfo]:
    """Return each person's time zone: that of the latest of their sorted visits that tells one."""
    told = visits.filter(pl.col("lat").is_not_null() | pl.col("utc_offset_min").is_not_null())
    latest = told.unique("user", keep="last")
    return {
        user: timezone(timedelta(minutes=int(name))) if _is_offset(name) else ZoneInfo(name)
        for user, name in zip(latest["user"], zone_names(latest), strict=True)
    }


def _is_offset(zone: str) -> bool:
    return zone.lstrip("-").isdigit()
