"""A table in JSON: a list of flat objects, or one object a line."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from wherenext.readers.shared import json_stream
from wherenext.readers.shared.context import ROW, NoLocationsError, Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import BATCH_RECORDS, tidy_table

Row = dict[str, Any]


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read objects whose keys are usual names of columns."""
    # Whatever else this is may be huge, and is not worth parsing to find that out.
    if not origin.reading.columns and not re.search(
        rb'(?i)"(lat|y"|geom|place|venue|location_?id|poi)', file.head
    ):
        raise NoLocationsError(
            f"{file.label} is JSON with no location history. Give the file that has the points, "
            "such as Timeline.json or Records.json."
        )
    with json_stream.well_shaped(file):
        yield from tidy_rows(rows(file), origin)


def rows(file: File) -> Iterator[Row]:
    """Yield each object. In Meteostat's and OwnTracks' answers they are listed under "data"."""
    prefix = "data.item" if re.search(rb'"data"\s*:\s*\[\s*\{', file.head) else ""
    for item in json_stream.items(file, "item" if json_stream.is_array(file) else prefix):
        if isinstance(item, dict):
            yield item


def tidy_rows(objects: Iterable[Row], origin: Origin) -> Iterator[pl.DataFrame]:
    """Type objects as a table whose columns have yet to be recognised."""
    origin.unit = "record"
    seen: dict[str, None] = {}
    for table in tables(objects):
        seen |= dict.fromkeys(table.columns)
        absent = {name: pl.lit(None) for name in seen if name not in table.columns}
        yield tidy_table(table.with_columns(**absent), origin)


def tables(objects: Iterable[Row]) -> Iterator[pl.DataFrame]:
    """Yield batches of objects as tables, without their nested values."""
    objects, done = iter(objects), 0
    while batch := list(islice(objects, BATCH_RECORDS // 5)):
        names = dict.fromkeys(name for row in batch for name in row)
        table = pl.DataFrame(
            pl.Series(name, [_scalar(row.get(name)) for row in batch], strict=False)
            for name in names
        )
        yield table.with_row_index(ROW, done + 1)
        done += len(batch)


def _scalar(value: Any) -> Any:
    return None if isinstance(value, dict | list) else value
