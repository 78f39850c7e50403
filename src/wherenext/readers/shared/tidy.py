"""Turns raw columns, from whichever format, into typed fixes or visits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import chain, islice
from typing import Any

import polars as pl

from wherenext.readers.shared import columns, geometry, kinds, shards, times, values
from wherenext.readers.shared.context import ROW, Origin
from wherenext.tables import FIXES, ROLES, VISITS, conform

BATCH_RECORDS = 100_000
DROPPED = "Rows dropped for having no"
_ROLE_WORDS = {"training": "train", "val": "valid", "validation": "valid", "testing": "test"}
_SELDOM_STATED = ("accuracy", "valid", "device")
_MAX_OFFSET_MIN = 18 * 60


def tidy_table(table: pl.DataFrame, origin: Origin) -> pl.DataFrame:
    """Type a table whose columns have yet to be recognised."""
    return tidy(table, kinds.locate(table.columns, origin, table.get_column), origin)


def tidy_records(
    records: Iterable[Sequence[Any]], names: Sequence[str], origin: Origin
) -> Iterator[pl.DataFrame]:
    """Type tuples of values, a batch at a time. `names` are usual names of columns."""
    found = columns.match(names, columns.HISTORY, {})
    records, done = iter(records), 0
    # In one flat list, a batch gives the garbage collector no tuples to go through.
    while cells := list(chain.from_iterable(islice(records, BATCH_RECORDS))):
        table = pl.DataFrame(
            pl.Series(name, cells[number :: len(names)], strict=False)
            for number, name in enumerate(names)
        )
        empty = {
            name for name in _SELDOM_STATED if name in found and not table[found[name]].count()
        }
        stated = {ours: theirs for ours, theirs in found.items() if ours not in empty}
        yield tidy(table if ROW in names else table.with_row_index(ROW, done + 1), stated, origin)
        done += table.height


def positions(table: pl.DataFrame) -> pl.Series:
    """Return where each row is in its file, counting from one."""
    return table[ROW] if ROW in table.columns else pl.int_range(1, table.height + 1, eager=True)


def tidy(table: pl.DataFrame, found: Mapping[str, str], origin: Origin) -> pl.DataFrame:
    """Return visits if `found` has a start, else fixes. It maps our names to the table's."""
    if "valid" in found and (is_invalid := values.is_false(table[found["valid"]], origin)).any():
        origin.reading.note(f"{DROPPED} valid fix, as they state themselves", int(is_invalid.sum()))
        table = table.with_columns(positions(table).alias(ROW)).filter(~is_invalid)
    raw, rows = {ours: table[theirs] for ours, theirs in found.items()}, positions(table)
    is_visits = "start" in raw
    texts = ("zone", "name", "category") if is_visits else ("zone", "track", "device")
    ids = ("user", "visit", "place") if is_visits else ("user",)
    typed = {name: values.text(raw[name], origin) for name in texts if name in raw}
    typed |= {name: values.ids(raw[name], rows, origin) for name in ids if name in raw}
    if "user" not in typed or not typed["user"].count():
        typed["user"] = pl.repeat(origin.user, table.height, eager=True)
    if "lat" in raw and "lon" in raw:
        typed["lat"], typed["lon"] = values.coordinates(raw["lat"], raw["lon"], rows, origin)
    elif "geometry" in raw:
        lat, lon = geometry.points(raw["geometry"], rows, origin)
        typed["lat"], typed["lon"] = values.coordinates(lat, lon, rows, origin)
    if "utc_offset_min" in raw:
        typed["utc_offset_min"] = _offsets(raw["utc_offset_min"], rows, origin)
    finish = _visits if is_visits else _fixes
    return finish(pl.DataFrame(typed), raw, rows, origin)


def _fixes(
    table: pl.DataFrame, raw: Mapping[str, pl.Series], rows: pl.Series, origin: Origin
) -> pl.DataFrame:
    table = table.with_columns(time=_instants(raw, "time", table, rows, origin)["instant"])
    if "accuracy" in raw:
        accuracy = values.metres(raw["accuracy"], rows, origin)
        # Phones write a negative accuracy when they have none.
        table = table.with_columns(accuracy=pl.when(accuracy >= 0).then(accuracy))
    table = _complete(table, "time", pl.col("lat").is_null() | pl.col("lon").is_null(), origin)
    stated = (name for name in FIXES if name in table.columns)
    empty = {name for name in ("accuracy", "device") if name in raw and not table[name].count()}
    return shards.compact(table.select(name for name in stated if name not in empty))


def _visits(
    table: pl.DataFrame, raw: Mapping[str, pl.Series], rows: pl.Series, origin: Origin
) -> pl.DataFrame:
    start = _instants(raw, "start", table, rows, origin)
    typed = {"start": start["instant"]}
    if "end" in raw:
        end = _instants(raw, "end", table, rows, origin)["instant"]
        if "date" in raw and "end_date" not in raw:  # One date for both: 22:00 to 07:00.
            end = (end + timedelta(days=1)).zip_with((end < typed["start"]).fill_null(False), end)
        typed["end"] = end
    if "role" in raw:
        typed["role"] = _roles(raw["role"], rows, origin)
    visits = conform(table.with_columns(**typed), VISITS)

    is_unlocated = pl.col("lat").is_null() | pl.col("lon").is_null()
    if visits["lat"].has_nulls() or visits["lon"].has_nulls():
        # Times are often stored in UTC wherever they happened, so an offset of zero says nothing.
        offset = start["offset_min"].replace(0, None)
        if zone := origin.reading.timezone:
            origin.reading.used.add("timezone")
            offset = offset.fill_null(times.offsets_min(visits["start"].dt.convert_time_zone(zone)))
        visits = visits.with_columns(
            pl.col("utc_offset_min").fill_null(pl.when(is_unlocated).then(offset)),
            pl.when(~is_unlocated).then(pl.col("lat", "lon")),
        )
    return _complete(visits, "start", is_unlocated & pl.col("place").is_null(), origin)


def _instants(
    raw: Mapping[str, pl.Series], name: str, table: pl.DataFrame, rows: pl.Series, origin: Origin
) -> pl.DataFrame:
    column = raw[name]
    dates = raw.get("end_date", raw.get("date")) if name == "end" else raw.get("date")
    if dates is not None:
        column = times.with_dates(dates, column, origin)
    if column.dtype in (pl.String, pl.Date) and name != "end":
        is_day = column.head(100).cast(pl.String).str.contains(r"^\d+([./-]\d+){2}$")
        if is_day.all():
            problem = 'has no time of day. If another column has it, use `columns="date=A,time=B"`.'
            origin.refuse(is_day, column, rows, problem)
    return times.instants(column, rows, origin, table)


def _offsets(column: pl.Series, rows: pl.Series, origin: Origin) -> pl.Series:
    minutes = values.numbers(column, rows, origin)
    problem = "is not an offset from UTC in minutes. Convert or remove the column."
    origin.refuse((minutes.abs() > _MAX_OFFSET_MIN) | (minutes % 15 != 0), column, rows, problem)
    return minutes.cast(pl.Int16)


def _roles(column: pl.Series, rows: pl.Series, origin: Origin) -> pl.Series:
    if column.dtype == VISITS["role"]:
        return column
    words = values.present(column, origin).str.to_lowercase().replace(_ROLE_WORDS)
    problem = f"is not one of {', '.join(ROLES)}. Correct it, or rename the column."
    origin.refuse(~words.is_in(ROLES), column, rows, problem)
    return words


def _complete(table: pl.DataFrame, time: str, is_nowhere: pl.Expr, origin: Origin) -> pl.DataFrame:
    """Drop, and count, the rows that lack something essential."""
    gaps = {
        "time": pl.col(time).is_null(),
        "position": is_nowhere,
        "user": pl.col("user").is_null(),
    }
    for what, is_lacking in gaps.items():
        if count := table.select(is_lacking.sum()).item():
            origin.reading.note(f"{DROPPED} {what}", count)
            table = table.filter(~is_lacking)
    return table
