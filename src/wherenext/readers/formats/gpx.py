"""GPX 1.0 and 1.1."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from wherenext.readers.shared import xml_stream
from wherenext.readers.shared.context import ROW, Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy_records

_COLUMNS = (ROW, "time", "lat", "lon", "track")
_FREE_EVERY = 256


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read the track points or, if none has a time, the waypoints. A route is only a plan."""
    origin.zone = origin.reading.timezone or "UTC"
    waypoints: list[tuple[Any, ...]] = []
    has_track = False
    for fixes in tidy_records(_track_points(file, waypoints), _COLUMNS, origin):
        has_track |= fixes.height > 0
        yield fixes
    if has_track:
        origin.reading.note("GPX waypoints ignored beside a track", len(waypoints))
    else:
        yield from tidy_records(waypoints, _COLUMNS, origin)


def _track_points(file: File, waypoints: list[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    """Yield the track points, and put the waypoints aside in the same pass."""
    segment = 1
    track = f"{file.parts[-1]}#{segment}"
    point_tag = time_tag = None
    for count, element in enumerate(xml_stream.elements(file, ("trkpt", "trkseg", "wpt"))):
        if (tag := element.tag) != point_tag:
            namespace, brace, name = tag.rpartition("}")
            time_tag = f"{namespace}{brace}time"
            point_tag = tag if name == "trkpt" else None
            if name == "trkseg":
                segment += 1
                track = f"{file.parts[-1]}#{segment}"
                element.clear()
                continue
        time = None
        for child in element:  # Several times as fast as findtext.
            if child.tag == time_tag:
                time = child.text
                break
        point = element.sourceline, time, element.get("lat"), element.get("lon"), track
        if tag == point_tag:
            yield point
        else:
            waypoints.append(point)
        if count % _FREE_EVERY == 0:
            xml_stream.discard_before(element)
