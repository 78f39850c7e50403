"""Hourly or daily weather, as Open-Meteo and Meteostat export it."""

import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import chain, pairwise
from pathlib import Path

import polars as pl

from wherenext.errors import InputError
from wherenext.localtime import check_zone
from wherenext.readers import formats, side_tables
from wherenext.readers.formats import delimited
from wherenext.readers.shared import cells, columns, inputs, times, values
from wherenext.readers.shared.context import ROW, Origin, Reading
from wherenext.readers.shared.tidy import positions
from wherenext.tables import WEATHER, conform

_COLUMNS = {
    "time": "start time timestamp datetime dt unixtime epoch",
    "end": "end",
    "date": "date",
    "year": "year",
    "month": "month",
    "day": "day",
    "hour": "hour",
    "temperature": "temperaturec temperature2m temperature2mmean temperature temp tavg tempc "
    "temperaturef tempf",
    "lowest": "temperature2mmin tmin",
    "highest": "temperature2mmax tmax",
    "rate": "rainmmh",
    "rain": "precipitation precipitationsum prcp precip precipitationmm rain rainsum rainmm",
}
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_MM_PER_INCH = 25.4
_OFFSET = "utc_offset_seconds"
#: Open-Meteo's series, best first.
_PERIODS = ("hourly", "minutely_15", "daily")

Grid = Sequence[Sequence[str | None]]


def read_weather(source: side_tables.Table, timezone: str | None = None) -> pl.DataFrame:
    """Read one station's temperature and rain. `timezone` is for times whose zone is not stated.

    Open-Meteo's rain is the sum over the hour or quarter before its time, so such a row holds for
    that while. Every other row holds from its time onwards.
    """
    if timezone is not None:
        check_zone(timezone)
    reading = Reading(timezone=timezone)
    table, origin, offset_min = _load(source, reading)
    raw, rows = side_tables.require(table, _COLUMNS, [], origin), positions(table)
    if not _has_measures(table.columns):
        raise columns.lacks(origin, ["temperature", "rain"], table.columns, "Export one of them.")
    beside = pl.DataFrame({"row": rows})
    if offset_min is not None:
        beside = beside.with_columns(utc_offset_min=pl.lit(offset_min, pl.Int16))
    written = _times(raw, table, origin)
    start = times.instants(written, rows, origin, beside)["instant"]
    origin.refuse(
        start.is_duplicated() & start.is_not_null() & (start.n_unique() < 0.9 * len(start)),
        written,
        rows,
        "appears more than once. Give the weather of one location.",
    )

    has_time_of_day = written.cast(pl.String).str.contains(r":|\d{9}").any()
    step = _step(start, is_daily=not has_time_of_day)
    end = start + step
    if "end" in raw:
        end = times.instants(raw["end"], rows, origin, beside)["instant"]
    elif step < _DAY and (offset_min is not None or _is_open_meteo(raw)):
        start, end = start - step, start
    weather = pl.DataFrame(
        {"start": start, "end": end, **_measures(raw, end - start, rows, origin)}
    )
    reading.report()
    reading.report_unused("the weather")
    weather = conform(weather, WEATHER).drop_nulls("start")
    return weather.unique("start", keep="first", maintain_order=True).sort("start")


def _has_measures(names: Iterable[str]) -> bool:
    found = columns.match(names, _COLUMNS, {})
    return bool(found.keys() & {"temperature", "lowest", "rain", "rate"})


def _load(source: side_tables.Table, reading: Reading) -> tuple[pl.DataFrame, Origin, int | None]:
    """Return the table, and the offset from UTC that Open-Meteo states outside it."""
    for file in inputs.walk(Path(source)) if isinstance(source, str | os.PathLike) else ():
        with inputs.naming(file.label):
            origin, format = Origin(file.label, reading), formats.recognise(file)
            if format == "json" and _OFFSET.encode() in file.head:
                return _open_meteo_json(file, origin)
            for rows in _grids(file, format):
                if any(map(_states_offset, rows[: cells.HEADER_ROWS])):
                    table, offset_min = _open_meteo_grid(rows, origin)
                    return table, origin, offset_min
    return *side_tables.load(source, _COLUMNS, reading), None


def _open_meteo_json(file: inputs.File, origin: Origin) -> tuple[pl.DataFrame, Origin, int]:
    from wherenext.readers.shared import json_stream

    origin.unit = "row"
    with json_stream.well_shaped(file.label):
        answer, *others = json_stream.items(file, "item" if json_stream.is_array(file) else "")
        if others:
            raise InputError(f"{file.label} has several locations. Give the weather of one.")
        useful = (name for name in _PERIODS if _has_measures(answer.get(name, ())))
        if (period := next(useful, None)) is None:
            raise InputError(f"{file.label} has no series of temperature or rain. Export one.")
        units = answer.get(f"{period}_units", {})
        named = {f"{name} ({units.get(name, '')})": cells for name, cells in answer[period].items()}
        return pl.DataFrame(named, strict=False), origin, int(answer[_OFFSET]) // 60


def _open_meteo_grid(rows: Grid, origin: Origin) -> tuple[pl.DataFrame, int]:
    """Read the location's two rows, and then the longest series: hourly, if there is one."""
    top = next(number for number, row in enumerate(rows) if _states_offset(row))
    location = zip(rows[top], chain(*rows[top + 1 : top + 2]), strict=False)
    offset_s = next((str(cell) for name, cell in location if _states_offset([name])), "")
    if not offset_s.lstrip("-").isdigit():
        raise origin.error(top + 2, f"{_OFFSET} is missing. Export the file again.")
    headers = [number for number, row in enumerate(rows) if "time" in map(str.lower, map(str, row))]
    if not headers:
        raise InputError(f"{origin.label} has no hourly or daily series. Export one of them.")
    first, stop = max(pairwise([*headers, len(rows)]), key=lambda span: span[1] - span[0])
    body = {number + 1: rows[number] for number in range(first + 1, stop) if any(rows[number])}
    for number, row in body.items():
        if len(row) != len(rows[first]):
            raise origin.error(number, "the row does not fit the header. Export the file again.")
    series = {name: [row[i] for row in body.values()] for i, name in enumerate(rows[first]) if name}
    return pl.DataFrame({ROW: list(body), **series}), int(offset_s) // 60


def _states_offset(row: Sequence[str | None]) -> bool:
    return any(columns.simplify(_OFFSET) in columns.simplify(cell or "") for cell in row)


def _grids(file: inputs.File, format: str) -> Iterator[Grid]:
    """Yield the cells of a CSV file that may be Open-Meteo's, or of each sheet of a workbook."""
    if format == "xlsx":
        from wherenext.readers.formats import excel

        yield from (grid.rows() for grid in excel.grids(file).values())
    elif top := next((line for line in delimited.head_lines(file) if _states_offset([line])), None):
        with file.open() as stream:
            lines = stream.read().decode("utf-8-sig").splitlines()
        rows = csv.reader(lines, delimiter=max(",;\t|", key=top.count), skipinitialspace=True)
        yield [[cell.strip() for cell in row] for row in rows]


def _is_open_meteo(raw: dict[str, pl.Series]) -> bool:
    return "temperature" in raw and "2m" in columns.simplify(raw["temperature"].name)


def _times(raw: dict[str, pl.Series], table: pl.DataFrame, origin: Origin) -> pl.Series:
    """Return the time of each row. Meteostat's bulk files spread it over several columns."""
    if "time" in raw:
        return times.with_dates(raw["date"], raw["time"], origin) if "date" in raw else raw["time"]
    if "date" in raw:
        days = values.text(raw["date"], origin)
    elif {"year", "month", "day"} <= raw.keys():
        year, month, day = (values.text(raw[part], origin) for part in ("year", "month", "day"))
        days = year + "-" + month + "-" + day
    else:
        raise columns.lacks(origin, ["time"], table.columns, "Add a header that names it.")
    if "hour" not in raw:
        return days
    # The bulk files are in UTC.
    return days + " " + values.text(raw["hour"], origin) + (":00Z" if "year" in raw else ":00")


def _step(starts: pl.Series, is_daily: bool) -> timedelta:
    gaps = starts.drop_nulls().unique().sort().diff().drop_nulls()
    if is_daily or gaps.is_empty():
        return _DAY if is_daily else _HOUR
    usual: timedelta = gaps.mode().sort()[0]
    return min(usual, _DAY)


def _measures(
    raw: dict[str, pl.Series], lengths: pl.Series, rows: pl.Series, origin: Origin
) -> dict[str, pl.Series]:
    """Return degrees Celsius and millimetres an hour, by the units in the columns' names."""

    def celsius(name: str) -> pl.Series:
        degrees = values.numbers(raw[name], rows, origin)
        if raw[name].name.lower().endswith(("f)", "f]", "_f", "°f", "fahrenheit)")):
            degrees = (degrees - 32) / 1.8
        problem = "is too hot for Celsius. Put (°F) after the column's name, or convert it."
        origin.refuse(degrees > 60, raw[name], rows, problem)
        return degrees

    measures = {}
    if "lowest" in raw and "highest" in raw:
        measures["temperature_c"] = (celsius("lowest") + celsius("highest")) / 2
    if "temperature" in raw:
        mean = celsius("temperature")
        measures["temperature_c"] = mean.fill_null(measures.get("temperature_c", mean))
    if "rate" in raw:
        measures["rain_mm_h"] = values.numbers(raw["rate"], rows, origin)
    elif "rain" in raw:
        is_inches = raw["rain"].name.lower().endswith(("(inch)", "(in)", "(inches)"))
        rain_mm = values.numbers(raw["rain"], rows, origin) * (_MM_PER_INCH if is_inches else 1)
        measures["rain_mm_h"] = rain_mm / (lengths.dt.total_seconds() / _HOUR.total_seconds())
    return measures
