"""The OwnTracks Recorder's .rec files: a time, a kind and a JSON message on each line."""

from collections.abc import Iterator

import polars as pl

from wherenext.readers.formats import delimited
from wherenext.readers.shared.context import ROW, Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy

_FIELDS = {"time": "tst", "lat": "lat", "lon": "lon", "accuracy": "acc"}
_MESSAGE = pl.Struct(dict.fromkeys(("_type", *_FIELDS.values()), pl.String))


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read the messages of type `location`. Transitions and waypoints are not fixes."""
    for block in delimited.blocks(file, delimited.LINES, origin):
        texts = block["line"].str.extract(r"^[^{]*(\{.*)")
        try:
            messages = texts.str.json_decode(_MESSAGE)
        except pl.exceptions.PolarsError:
            messages = None
        if messages is None or texts.has_nulls():
            is_bad = texts.str.json_path_match("$._type").is_null()
            line = block[ROW][is_bad.arg_max() or 0]
            raise origin.error(line, "this is not a whole OwnTracks message. Remove the line.")
        table = messages.struct.unnest().with_columns(block[ROW])
        yield tidy(table.filter(pl.col("_type") == "location"), _FIELDS, origin)
