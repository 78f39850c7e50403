"""Turns any column of times into UTC instants."""

from datetime import datetime, timedelta

import polars as pl

from wherenext.errors import InputError
from wherenext.localtime import check_zone, zones_at
from wherenext.readers.shared import values
from wherenext.readers.shared.context import Origin, Reading
from wherenext.readers.shared.spellings import CLOCK, parse_clocks
from wherenext.tables import INSTANT

_HOUR = timedelta(hours=1)


def parse_time(text: str, timezone: str | None = None) -> datetime:
    """Return the instant that some text names. With no zone it is in `timezone`, else UTC."""
    origin = Origin("", Reading(timezone=timezone))
    if timezone is not None:
        check_zone(timezone)
    cure = f"Cannot read {text!r} as a time. Write it like 2024-06-15T10:30 or 2024-06-15T08:30Z."
    try:
        instant = instants(pl.Series([text]), pl.Series([1]), origin)["instant"][0]
    except InputError as error:
        raise InputError(cure) from error
    if not isinstance(instant, datetime):
        raise InputError(cure)
    return instant


def instants(
    times: pl.Series, rows: pl.Series, origin: Origin, beside: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Return each time's `instant`, and the `offset_min` from UTC that it was written with.

    `beside` may say where times with no zone are local, by `utc_offset_min`, `zone` or `lat`
    and `lon`.
    """
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        instant = times.dt.convert_time_zone("UTC").cast(INSTANT)
        offset = pl.lit(None, pl.Int16) if times.dtype.time_zone == "UTC" else offsets_min(times)
        return pl.DataFrame({"instant": instant}).with_columns(offset_min=offset)

    clocks = parse_clocks(times, rows, origin)
    beside = pl.DataFrame() if beside is None else beside
    if "utc_offset_min" in beside.columns and not _says_utc(times.name) and not origin.zone:
        clocks = clocks.with_columns(pl.col("offset_min").fill_null(beside["utc_offset_min"]))
    in_utc = pl.col("clock") - pl.duration(minutes=pl.col("offset_min").cast(pl.Int64))
    instant = clocks.select(in_utc.dt.replace_time_zone("UTC")).to_series()
    if count := instant.null_count() - clocks["clock"].null_count():
        zones = _zones(times.name, count, rows, beside, origin)
        instant = instant.fill_null(_localise(clocks["clock"], zones, origin))
    return pl.DataFrame({"instant": instant, "offset_min": clocks["offset_min"]})


def offsets_min(times: pl.Series) -> pl.Series:
    """Return the UTC offset of each time in a column that has a zone."""
    return (times.dt.base_utc_offset() + times.dt.dst_offset()).dt.total_minutes().cast(pl.Int16)


def with_dates(dates: pl.Series, times: pl.Series, origin: Origin) -> pl.Series:
    """Put the date before each time that is only a time of day."""
    if isinstance(times.dtype, pl.Datetime) or times.dtype.is_numeric():
        return times
    # Spreadsheets keep a time of day as a moment of their day zero, and a date as its midnight.
    time = values.present(times, origin).str.replace(r"^(1899-12-3[01]|1900-01-01)[ T]", "")
    date = values.present(dates, origin).str.replace(r"[ T]00:00:00(\.0+)?$", "")
    is_time_of_day = time.str.contains(r"^\d{1,2}:\d\d").fill_null(False)
    return (date + " " + time).zip_with(is_time_of_day, time).alias(times.name)


def _says_utc(column: str) -> bool:
    return "utc" in column.lower() or "gmt" in column.lower()


def _zones(
    column: str, count: int, rows: pl.Series, beside: pl.DataFrame, origin: Origin
) -> pl.Series:
    """Return the zone of each row's wall clock, and note the rule that chose it."""
    zone = origin.zone or ("UTC" if _says_utc(column) else None)
    if zone is None and "zone" in beside.columns:
        if beside["zone"].has_nulls():
            origin.reading.used.add("timezone")
        zones = beside["zone"].fill_null(origin.reading.timezone or "UTC")
        for name in zones.unique(maintain_order=True):
            try:
                check_zone(name)
            except InputError as error:
                raise origin.error(rows[zones.index_of(name) or 0], str(error)) from error
        return zones
    zone = zone or origin.reading.timezone
    if zone == origin.reading.timezone:
        origin.reading.used.add("timezone")
    if zone is None and "lat" in beside.columns and beside["lat"].count():
        rule = "as local to their coordinates (`timezone=` overrides this)"
        # A row with no position, or with a receiver's 0,0, takes the zone of its neighbours.
        lat = beside["lat"].set(((beside["lat"] == 0) & (beside["lon"] == 0)).fill_null(True), None)
        zones = zones_at(lat, beside["lon"]).forward_fill().backward_fill().fill_null("UTC")
    else:
        rule = f"as {zone}" if zone else "as UTC (`timezone=` overrides this)"
        zones = pl.repeat(zone or "UTC", len(rows), eager=True)
    origin.reading.note(f"Times with no zone, read {rule}", count)
    return zones


def _localise(clocks: pl.Series, zones: pl.Series, origin: Origin) -> pl.Series:
    result = pl.repeat(None, len(clocks), dtype=INSTANT, eager=True)
    for zone in zones.unique():
        where = (zones == zone).arg_true()
        result.scatter(where, _in_zone(clocks.gather(where).cast(CLOCK), zone, origin))
    return result


def _in_zone(clocks: pl.Series, zone: str, origin: Origin) -> pl.Series:
    """Read wall clocks. A repeated hour is the first one until the rows step back into it."""

    def read(shown: pl.Series, which: str) -> pl.Series:
        local = shown.dt.replace_time_zone(zone, ambiguous=pl.Series([which]), non_existent="null")
        return local.dt.convert_time_zone("UTC")

    first, second = read(clocks, "earliest"), read(clocks, "latest")
    is_repeated = (first != second).fill_null(False)
    if is_repeated.any():
        origin.reading.note(
            "Times in the hour that clocks repeat, read by row order", int(is_repeated.sum())
        )
        table = pl.DataFrame({"clock": clocks, "repeated": is_repeated})
        went_back = (pl.col("clock") < pl.col("clock").shift()) & pl.col("repeated").shift()
        steps_back = went_back.fill_null(False).cum_sum()
        is_second = (steps_back > 0) & (steps_back.max() == 1)
        chosen = table.select(is_second.over(pl.col("repeated").rle_id())).to_series()
        first = second.zip_with(chosen, first)
    if first.null_count() > clocks.null_count():
        first = first.fill_null(read(clocks - _HOUR, "earliest") + _HOUR)
    return first
