"""Writes tables as CSV, Parquet or GeoJSON."""

from collections.abc import Callable
from pathlib import Path
from typing import IO

import polars as pl
import polars.selectors as cs

from wherenext.errors import InputError
from wherenext.files import PathLike, check_no_model, replacing

_TIME = "%Y-%m-%dT%H:%M:%S%.fZ"
_TEXT = cs.string(include_categorical=True) | cs.enum()
#: What a spreadsheet would run as a formula or a reader would trim or skip, or looks guarded.
_NEEDS_GUARD = r"^'*([=+\-@\s]|# )|\s$"
_BOUNDS = ("south", "west", "north", "east")
_LINE = ("origin_lon", "origin_lat", "destination_lon", "destination_lat")
_BATCH_ROWS = 100_000


def check_output(path: PathLike) -> None:
    """Refuse a path that `write` could not use, before the work that would fill it."""
    target = Path(path)
    if target.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell what to write to {path}. End it in {', '.join(_WRITERS)}.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    check_no_model(path)


def write(frame: pl.DataFrame, path: PathLike) -> None:
    """Write a table, whole or not at all, in the format that the path's suffix names."""
    check_output(path)
    with replacing(path) as stream:
        _WRITERS[Path(path).suffix.lower()](frame.cast({cs.categorical(): pl.String}), stream)


def unguarded(cell: pl.Expr) -> pl.Expr:
    """Return a CSV cell's text: exactly as it was if we guarded it, and otherwise trimmed."""
    rest = cell.str.slice(1)
    is_guarded = cell.str.starts_with("'") & rest.str.contains(_NEEDS_GUARD)
    return pl.when(is_guarded).then(rest).otherwise(cell.str.strip_chars())


def _guarded(name: str) -> pl.Expr:
    text = pl.col(name).cast(pl.String)
    is_risky = text.str.contains(_NEEDS_GUARD) & ~text.str.contains(r"^-\d+$")
    return pl.when(is_risky).then("'" + text).otherwise(text).alias(name)


def _portable(frame: pl.DataFrame) -> pl.DataFrame:
    """Return times in UTC, durations as seconds, and null for what is not a number."""
    return frame.with_columns(
        cs.datetime(time_zone="*").dt.convert_time_zone("UTC"),
        cs.duration().dt.total_microseconds() / 1e6,
        cs.float().fill_nan(None),
    )


def _write_csv(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    frame = _portable(frame).with_columns(cs.list().cast(pl.List(pl.String)).list.join("; "))
    guarded = frame.lazy().with_columns(map(_guarded, cs.expand_selector(frame, _TEXT)))
    guarded.sink_csv(stream, datetime_format=_TIME)


def _write_parquet(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    frame.write_parquet(stream)


def _write_geojson(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    geometry, used = _geometry(frame.columns)
    properties = pl.struct(cs.all() - cs.by_name(used)).struct.json_encode()
    feature = pl.concat_str(
        pl.lit('{"type":"Feature","geometry":'),
        geometry.fill_null("null"),
        pl.lit(',"properties":'),
        properties if frame.width > len(used) else pl.lit("{}"),
        pl.lit("}"),
    )
    stream.write(b'{"type":"FeatureCollection","features":[')
    for number, batch in enumerate(frame.iter_slices(_BATCH_ROWS)):
        batch = _portable(batch).with_columns(cs.datetime().dt.strftime(_TIME))
        stream.write(b",\n" if number else b"\n")
        stream.write(batch.select(feature.str.join(",\n")).item().encode())
    stream.write(b"\n]}\n")


def _geometry(names: list[str]) -> tuple[pl.Expr, tuple[str, ...]]:
    """Return each row's geometry as JSON text, and the columns that it stands for."""

    def position(lon: str, lat: str) -> pl.Expr:
        is_real = pl.col(lon).is_finite() & pl.col(lat).is_finite()
        return pl.when(is_real).then(pl.format("[{},{}]", lon, lat))

    def shape(kind: str, coordinates: pl.Expr) -> pl.Expr:
        return f'{{"type":"{kind}","coordinates":' + coordinates + "}"

    if set(_BOUNDS) <= set(names):
        corners = [("west", "south"), ("east", "south"), ("east", "north"), ("west", "north")]
        ring = pl.concat_str([position(*at) for at in (*corners, corners[0])], separator=",")
        return shape("Polygon", "[[" + ring + "]]"), _BOUNDS
    if set(_LINE) <= set(names):
        line = pl.format("[{},{}]", position(*_LINE[:2]), position(*_LINE[2:]))
        return shape("LineString", line), _LINE
    if {"lat", "lon"} <= set(names):
        return shape("Point", position("lon", "lat")), ("lat", "lon")
    return pl.lit(None, pl.String), ()


_WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes]], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".geojson": _write_geojson,
}
