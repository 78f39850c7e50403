"""LLM-Mob's Geolife and Foursquare splits: NAME_train.csv, NAME_valid.csv and NAME_test.csv.

Days count from each person's own first day, so people share no clock, and nobody can tell whose
visit came first. Each place therefore becomes a personal one. The scaled coordinates are not read.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from wherenext.errors import InputError
from wherenext.readers import side_tables
from wherenext.readers.shared import values
from wherenext.readers.shared.context import ROW, Origin
from wherenext.readers.shared.inputs import File
from wherenext.tables import VISITS, conform

_IDS, _CLOCK = ("id", "user_id", "location_id"), ("start_day", "start_min", "weekday")
_COLUMNS = {name: name.replace("_", "") for name in (*_IDS, *_CLOCK, "duration")}
_A_MONDAY = datetime(2007, 1, 1, tzinfo=UTC)
#: Geolife's minutes are UTC, and its people live in Beijing. Foursquare's minutes are local.
_UTC_OFFSET_MIN = {"geolife": 480, "foursquare": 0}
#: A target has so many days of test rows behind it, and so many rows within them.
_CONTEXT_DAYS, _CONTEXT_ROWS = 7, 3

_DAY = pl.col("start_day")


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read one part. Its name gives the role, and test rows that are no targets are `history`."""
    table = _typed(file, origin).sort("user_id", "start_day", "start_min", maintain_order=True)
    data_set = "geolife" if "duration" in table.columns else "foursquare"
    origin.reading.used.add(f"llm-mob.{data_set}")
    if origin.reading.used >= {f"llm-mob.{name}" for name in _UTC_OFFSET_MIN}:
        raise InputError(
            "LLM-Mob's Geolife and Foursquare splits give different people the same ids. "
            "Read one folder at a time."
        )
    # Rows of one minute are set a millisecond apart, to keep their order and to keep repeats.
    start = _A_MONDAY + pl.duration(
        days=_DAY + (pl.col("weekday") - _DAY) % 7,
        minutes="start_min",
        milliseconds=pl.int_range(pl.len()).over("user_id", "start_day", "start_min"),
    )
    visits = table.with_columns(
        visit="id",
        user="user_id",
        place=pl.format("{}:{}", "user_id", "location_id"),
        start=start,
        utc_offset_min=_UTC_OFFSET_MIN[data_set],
        role=_role(Path(file.parts[-1].removesuffix(".gz")).stem.rpartition("_")[2]),
    )
    if data_set == "geolife":
        visits = visits.with_columns(end=pl.col("start") + pl.duration(minutes="duration"))
    yield conform(visits, VISITS)


def _typed(file: File, origin: Origin) -> pl.DataFrame:
    table = side_tables.whole(file, _COLUMNS, origin)
    raw, typed = side_tables.require(table, _COLUMNS, [*_IDS, *_CLOCK], origin), {}
    for name, column in raw.items():
        if name in _IDS:
            typed[name] = values.ids(column, table[ROW], origin)
        else:
            number = values.numbers(column, table[ROW], origin).round()
            typed[name] = number.set(~number.is_between(0, 1e6), None).cast(pl.Int64)
        problem = "is missing or out of range. Correct it, or remove the row."
        origin.refuse(typed[name].is_null(), column, table[ROW], problem)
    return pl.DataFrame(typed)


def _role(part: str) -> pl.Expr:
    if part != "test":
        return pl.lit(part if part in ("train", "valid") else None)
    recent_rows = pl.int_range(pl.len()) - _DAY.search_sorted(_DAY - _CONTEXT_DAYS, "left")
    is_target = (_DAY.min() + _CONTEXT_DAYS <= _DAY) & (recent_rows >= _CONTEXT_ROWS)
    return pl.when(is_target.over("user_id")).then(pl.lit("test")).otherwise(pl.lit("history"))
