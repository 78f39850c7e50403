"""Google Takeout's raw fixes: Records.json and Timeline Edits.json."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from wherenext.readers.shared import json_stream
from wherenext.readers.shared.context import Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy_records

COLUMNS = ("time", "latitudeE7", "longitudeE7", "accuracy")


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read Records.json, or the older Location History.json."""
    origin.unit = "record"
    fixes = (
        (
            time_of(item),
            item.get("latitudeE7"),
            item.get("longitudeE7"),
            item.get("accuracy"),
            item.get("deviceTag"),
        )
        for item in json_stream.items(file, "locations.item")
    )
    with json_stream.well_shaped(file.label):
        yield from tidy_records(fixes, (*COLUMNS, "device"), origin)


def read_edits(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read the positions among the raw signals of Timeline Edits.json."""
    origin.unit = "position"
    fixes = (
        (
            time_of(item),
            *e7_of(item.get("point")),
            float(item.get("accuracyMm", -1)) / 1000,
            edit.get("deviceId"),
        )
        for edit in json_stream.items(file, "timelineEdits.item")
        if (item := edit.get("rawSignal", {}).get("signal", {}).get("position"))
    )
    with json_stream.well_shaped(file.label):
        yield from tidy_records(fixes, (*COLUMNS, "device"), origin)


def time_of(item: Any, key: str = "timestamp") -> Any:
    """Return a time, which exports before 2022 give in milliseconds under a longer name."""
    return item.get(key) or item.get(key + "Ms")


def e7_of(point: Any) -> tuple[Any, Any]:
    """Return latitude and longitude in ten-millionths of a degree, under either pair of names."""
    point = point or {}
    return point.get("latitudeE7", point.get("latE7")), point.get("longitudeE7", point.get("lngE7"))
