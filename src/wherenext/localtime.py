"""Time zones and countries from coordinates, and the days that people have off."""

import functools
from datetime import date, datetime
from importlib import resources
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from wherenext.errors import InputError

HOUR_S = 3600
DAY_S = 24 * HOUR_S
WEEK_S = 7 * DAY_S
#: Up to so many points are quicker to look up than to rid of repeats.
_FEW_POINTS = 300
_EPOCH = date(1970, 1, 1)


def check_zone(name: str) -> ZoneInfo:
    """Return the zone with this IANA name, or say that there is none."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(
            f"Unknown time zone {name!r}. Use an IANA name, such as Europe/Berlin or UTC."
        ) from error


def zones_at(lat: pl.Series, lon: pl.Series) -> pl.Series:
    """Return the IANA zone of each point, to about 100 m. Null where there is no real point."""
    import tzfpy

    def look_up(spots: pl.DataFrame) -> pl.Series:
        pairs = zip(spots["lat"].to_list(), spots["lon"].to_list(), strict=True)
        return pl.Series("zone", [zone_at(*pair) for pair in pairs], pl.String)

    def zone_at(lat: float | None, lon: float | None) -> str | None:
        if lat is None or lon is None or not (abs(lat) <= 90 and abs(lon) <= 180):
            return None
        return tzfpy.get_tz(lon, lat) or None

    points = pl.DataFrame({"lat": lat.round(3), "lon": lon.round(3)})
    if points.height <= _FEW_POINTS:
        return look_up(points)
    spots = points.unique()
    spots = spots.with_columns(look_up(spots))
    return points.join(spots, on=["lat", "lon"], how="left", maintain_order="left")["zone"]


@functools.cache
def offset_changes(zone: str, first_year: int, last_year: int) -> list[tuple[int, int]]:
    """Return each (instant, UTC offset from then on) of a zone in those years, in seconds."""
    rules = ZoneInfo(zone)

    def offset_at(instant: int) -> int:
        offset = datetime.fromtimestamp(instant, rules).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    first, last = ((date(year, 1, 1) - _EPOCH).days * DAY_S for year in (first_year, last_year + 1))
    changes = [(first, offset_at(first))]
    for week in range(first, last, WEEK_S):
        before, after = week, week + WEEK_S
        if offset_at(after) != changes[-1][1]:
            while after - before > 1:
                middle = (before + after) // 2
                if offset_at(middle) == changes[-1][1]:
                    before = middle
                else:
                    after = middle
            changes.append((after, offset_at(after)))
    return changes


def country_of(zone: str) -> str | None:
    """Return the ISO code of the country that a zone belongs to."""
    return _countries().get(zone)


@functools.cache
def _countries() -> dict[str, str]:
    table = resources.files("tzdata.zoneinfo").joinpath("zone.tab").read_text("utf-8")
    rows = (line.split("\t") for line in table.splitlines() if not line.startswith("#"))
    return {row[2]: row[0] for row in rows}


@functools.cache
def days_off(country: str, first_year: int, last_year: int) -> list[int]:
    """Return a country's weekend days and public holidays, as days since 1970.

    Raises InputError for a country whose holidays are unknown.
    """
    import holidays

    try:
        calendar = holidays.country_holidays(country, years=range(first_year, last_year + 1))
    except NotImplementedError as error:
        raise InputError(
            f"No holidays are known for {country!r}. Use a two-letter code, such as DE or US."
        ) from error
    first, last = (date(year, 1, 1).toordinal() for year in (first_year, last_year + 1))
    days = map(date.fromordinal, range(first, last))
    return [(day - _EPOCH).days for day in days if not calendar.is_working_day(day)]
