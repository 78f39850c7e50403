"""The small tables that go with a history: friends, names of places, and predictions."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from wherenext.errors import InputError
from wherenext.files import PathLike
from wherenext.readers import formats
from wherenext.readers.formats import delimited, frames
from wherenext.readers.shared import columns, geometry, inputs, values
from wherenext.readers.shared.context import ROW, Origin, Reading
from wherenext.readers.shared.tidy import positions
from wherenext.tables import FRIENDS, NAMES, conform

Table = PathLike | frames.Frame

_FRIENDS = {
    "user": "user userid user1 userid1 usera source src from fromnodeid node1 id1 person a u",
    "friend": "friend friendid user2 userid2 userb target dst to tonodeid node2 id2 b v",
}
_NAMES = {
    "name": f"{columns.HISTORY['name']} label title place desc",
    **{name: columns.HISTORY[name] for name in ("lat", "lon", "geometry")},
}
_PREDICTIONS = {
    "model": "model",
    "visit": "visit visitid",
    "user": "user userid",
    "actual": "actual",
    "rank": "rank",
    "place": "place placeid",
    "probability": "probability",
    "score": "score",
}
_NUMBERS = ("rank", "score", "probability")


def read_friends(source: Table) -> pl.DataFrame:
    """Read pairs of friends: two columns of user ids, with or without a header."""
    if isinstance(source, str | os.PathLike):
        for file in inputs.walk(Path(source)):
            with inputs.naming(file.label):
                if file.was_named and formats.recognise(file) == "csv":
                    return _edge_list(file, Origin(file.label, Reading()))
    table, origin = load(source, _FRIENDS, Reading())
    return _pairs(table, origin)


def read_names(source: Table) -> pl.DataFrame:
    """Read names for places: name, lat and lon."""
    table, origin = load(source, _NAMES, Reading())
    found, rows = columns.match(table.columns, _NAMES, {}), positions(table)
    if "geometry" in found and found.get("lat", "y").lower() == "y":
        lat, lon = geometry.points(table[found["geometry"]], rows, origin)
        table = table.with_columns(lat, lon)
    raw = require(table, _NAMES, ["name", "lat", "lon"], origin)
    lat, lon = values.coordinates(raw["lat"], raw["lon"], rows, origin)
    name = values.text(raw["name"], origin)
    is_nowhere = ((lat.abs() > 90) | (lon.abs() > 180)).fill_null(True) & name.is_not_null()
    origin.refuse(is_nowhere, name, rows, "has no possible position. Correct its lat and lon.")
    return conform(pl.DataFrame({"name": name, "lat": lat, "lon": lon}), NAMES).drop_nulls()


def read_predictions(source: Table) -> pl.DataFrame:
    """Read ranked places: visit, place, and a rank, score or probability to order them by."""
    table, origin = load(source, _PREDICTIONS, Reading())
    found = columns.match(table.columns, _PREDICTIONS, {})
    if (order := next((name for name in _NUMBERS if name in found), None)) is None:
        raise columns.lacks(origin, list(_NUMBERS), table.columns, "Add one to order places by.")
    raw, rows = require(table, _PREDICTIONS, ["visit", order, "place"], origin), positions(table)
    typed = {
        name: values.numbers(column, rows, origin)
        if name in _NUMBERS
        else values.text(column, origin)
        for name, column in raw.items()
    }
    origin.refuse(typed["visit"].is_null(), raw["visit"], rows, "is missing. Give the visit's id.")
    is_usable, problem = typed[order].is_not_nan(), "is not a number. Give each place one."
    if order == "rank":
        is_usable = typed["rank"].is_between(1, 2**31) & (typed["rank"] % 1 == 0)
        problem = "is not a rank. Number each visit's places 1, 2, 3 and so on."
        typed["rank"] = typed["rank"].cast(pl.Int64, strict=False)
    is_listed = typed["place"].is_not_null()
    origin.refuse(~is_usable.fill_null(False) & is_listed, raw[order], rows, problem)
    return pl.DataFrame(typed)


def load(
    source: Table, vocabulary: columns.Vocabulary, reading: Reading
) -> tuple[pl.DataFrame, Origin]:
    """Return a frame, or all of one file, with its columns as they came."""
    if not isinstance(source, str | os.PathLike):
        return frames.to_polars(source), Origin("The frame", reading, unit="row")
    tables = []
    for file in inputs.walk(Path(source)):
        origin = Origin(file.label, reading)
        with inputs.naming(file.label):
            tables.append(whole(file, vocabulary, origin))
    if len(tables) != 1:
        raise InputError(f"{source} holds {len(tables)} files. Give one table.")
    return tables[0], origin


def whole(file: inputs.File, vocabulary: columns.Vocabulary, origin: Origin) -> pl.DataFrame:
    """Return all of a file that holds a table."""
    format = formats.recognise(file, as_table=True)
    origin.unit = "row"
    if format == "parquet":
        from wherenext.readers.formats import parquet

        return parquet.whole(file, origin)
    if format == "xlsx":
        from wherenext.readers.formats import excel

        tables = excel.sheets(file, vocabulary, origin).values()
        return max(
            tables,
            key=lambda table: len(columns.match(table.columns, vocabulary, {})),
            default=pl.DataFrame(),
        )
    if format in ("geojson", "json"):
        from wherenext.readers.formats import geojson, json_table

        rows = geojson.rows(file, origin) if format == "geojson" else json_table.rows(file)
        return pl.concat([pl.DataFrame(), *json_table.tables(rows)], how="diagonal_relaxed")
    origin.unit = "line"
    return _all_rows(file, delimited.find_header(file, vocabulary, origin), origin)


def require(
    table: pl.DataFrame, vocabulary: columns.Vocabulary, needed: Sequence[str], origin: Origin
) -> dict[str, pl.Series]:
    """Return the table's column for each of our names, or say which are lacking."""
    found = columns.match(table.columns, vocabulary, {})
    if lacking := [name for name in needed if name not in found]:
        raise columns.lacks(origin, lacking, table.columns, f"It needs {', '.join(needed)}.")
    return {ours: table[theirs] for ours, theirs in found.items()}


def _all_rows(file: inputs.File, layout: delimited.Layout, origin: Origin) -> pl.DataFrame:
    blocks = list(delimited.blocks(file, layout, origin))
    return pl.concat(blocks) if blocks else pl.DataFrame(schema=dict.fromkeys(layout.names, str))


def _edge_list(file: inputs.File, origin: Origin) -> pl.DataFrame:
    layout = delimited.find_header(file, _FRIENDS, origin)
    named = columns.match(layout.names, _FRIENDS, {})
    # People may well be called a and b, so such short names do not make a header.
    if len(named) == 2 and all(len(name) > 1 for name in named.values()):
        return _pairs(_all_rows(file, layout, origin), origin)

    lines = _all_rows(file, delimited.LINES, origin)
    lines = lines.filter(~pl.col("line").str.contains("^[#%]"))
    separator = re.search(r"[\t;,]", lines["line"][0]) if lines.height else None
    fields = pl.col("line").str.extract_all(f"[^{separator[0]}]+" if separator else r"\S+")
    user, friend = (fields.list.get(i, null_on_oob=True).str.strip_chars(' "') for i in (0, 1))
    pairs = lines.select(ROW, user=user, friend=friend).drop_nulls("user")
    is_numeric = pairs["user"].str.contains(r"^\d+$")
    has_header = pairs.height > 1 and not is_numeric[0] and is_numeric[1:].all()
    return _pairs(pairs[1:] if has_header else pairs, origin)


def _pairs(table: pl.DataFrame, origin: Origin) -> pl.DataFrame:
    names = [name for name in table.columns if name != ROW]
    if len(names) == 2 and len(columns.match(names, _FRIENDS, {})) < 2:
        table = table.select(pl.selectors.by_name(*names)).rename(
            dict(zip(names, FRIENDS, strict=True))
        )
    raw = require(table, _FRIENDS, list(FRIENDS), origin)
    pairs = pl.DataFrame(
        {name: values.ids(raw[name], positions(table), origin) for name in FRIENDS}
    )
    is_half = pairs["user"].is_null() != pairs["friend"].is_null()
    problem = "is not a pair. Give two user ids a row."
    origin.refuse(is_half, pairs["user"].fill_null(pairs["friend"]), positions(table), problem)
    return pairs.drop_nulls()
