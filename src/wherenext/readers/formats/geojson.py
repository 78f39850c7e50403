"""GeoJSON, and the batches of GeoJSON features that Overland sends."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from wherenext.readers.formats import json_table
from wherenext.readers.shared import json_stream
from wherenext.readers.shared.context import Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy_records


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read points, whose properties are columns, and lines that have a time for each position."""
    with json_stream.well_shaped(file):
        yield from json_table.tidy_rows(rows(file), origin)


def read_overland(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read one or more of Overland's batches. Its summaries of trips are not fixes."""
    origin.unit = "record"
    prefix = "item.locations.item" if json_stream.is_array(file) else "locations.item"
    points = (
        (row.get("timestamp"), row["lat"], row["lon"], row.get("horizontal_accuracy"))
        for feature in json_stream.items(file, prefix)
        for row in _rows(feature, 0)
        if row.get("type") != "trip" and "lat" in row
    )
    with json_stream.well_shaped(file):
        yield from tidy_records(points, ("time", "lat", "lon", "accuracy"), origin)


def rows(file: File) -> Iterator[json_table.Row]:
    """Yield a row for each position in a collection, a list or a sequence of features."""
    if json_stream.is_array(file):
        prefix = "item"
    else:
        prefix = "features.item" if re.search(rb'"features"|"FeatureCollection"', file.head) else ""
    for number, feature in enumerate(json_stream.items(file, prefix), 1):
        yield from _rows(feature, number)


def _rows(feature: Any, number: int) -> Iterator[json_table.Row]:
    properties = feature.get("properties") or {}
    geometry = feature.get("geometry") or {}
    kind, positions = geometry.get("type"), geometry.get("coordinates") or []
    if kind == "Point" and positions:
        yield properties | {"lon": positions[0], "lat": positions[1]}
    elif kind in ("LineString", "MultiPoint", "MultiLineString") and (times := _times(properties)):
        if kind != "MultiLineString":
            positions, times = [positions], [times]
        for line, line_times in zip(positions, times, strict=True):
            for (lon, lat, *_), time in zip(line, line_times, strict=True):
                yield {"track": number} | properties | {"time": time, "lat": lat, "lon": lon}
    else:
        yield properties


def _times(properties: Any) -> Any:
    """Return a line's times, under any of the names that converters give them."""
    nested = properties.get("coordinateProperties") or {}
    lists = nested.get("times"), *map(properties.get, ("coordTimes", "times", "timestamps", "time"))
    return next((times for times in lists if isinstance(times, list)), None)
