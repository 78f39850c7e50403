"""GeoJSON."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from wherenext.readers.formats import json_table
from wherenext.readers.shared import json_stream
from wherenext.readers.shared.context import Origin
from wherenext.readers.shared.geometry import check_crs
from wherenext.readers.shared.inputs import File


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read points, whose properties are columns, and lines that have a time for each position."""
    with json_stream.well_shaped(file.label):
        yield from json_table.tidy_rows(rows(file, origin), origin)


def rows(file: File, origin: Origin) -> Iterator[json_table.Row]:
    """Yield a row for each position in a collection, a list or a sequence of features."""
    if b'"crs"' in file.head and json_stream.prefix_of(file, "crs", [""]) is not None:
        # GeoJSON before RFC 7946 could name another reference system, and GDAL still does.
        stated = (next(json_stream.items(file, "crs")) or {}).get("properties") or {}
        check_crs(f"EPSG:{stated['code']}" if "code" in stated else stated.get("name"), origin)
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
