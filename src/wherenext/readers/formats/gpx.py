"""GPX 1.0 and 1.1."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from wherenext.readers.shared import columns, tracks, xml_stream
from wherenext.readers.shared.context import ROW, NoLocationsError, Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy_records
from wherenext.readers.shared.xml_stream import kind_of

_COLUMNS = (ROW, "time", "lat", "lon", "accuracy", "valid", "track", "device")
_FREE_EVERY = 256


@dataclass
class _Aside:
    """What a pass over the track points finds on its way."""

    titles: list[str | None] = field(default_factory=list)
    waypoints: list[tuple[Any, ...]] = field(default_factory=list)
    named_waypoints: int = 0


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read the track points or, if none has a time, the waypoints. A route is only a plan."""
    origin.presume_zone("UTC")
    aside = _Aside()
    points = tidy_records(_track_points(file, aside), _COLUMNS, origin)
    if fixes := list(tracks.with_devices(points, aside.titles, origin)):
        origin.reading.note("GPX waypoints ignored beside a track", len(aside.waypoints))
        yield from fixes
    elif not file.was_named and aside.named_waypoints == len(aside.waypoints) > 0:
        raise NoLocationsError(f"{file.label} lists saved places, as named waypoints.")
    else:
        yield from tidy_records(aside.waypoints, _COLUMNS, origin)


def _track_points(file: File, aside: _Aside) -> Iterator[tuple[Any, ...]]:
    """Yield the track points, each with its segment and the number of its track."""
    segment = 1
    track = f"{file.parts[-1]}#{segment}"
    number = "0"
    for count, element in enumerate(xml_stream.elements(file, ("trkpt", "trkseg", "trk", "wpt"))):
        kind = kind_of(element.tag)
        if kind == "trkpt":
            yield _point(element, track, number)
        elif kind == "wpt":
            aside.waypoints.append(_point(element, track, None))
            aside.named_waypoints += bool(element.findtext("{*}name"))
        else:
            if kind == "trk":
                aside.titles.append((element.findtext("{*}name") or "").strip() or None)
                number = str(len(aside.titles))
            else:
                segment += 1
                track = f"{file.parts[-1]}#{segment}"
            element.clear()
            continue
        if count % _FREE_EVERY == 0:
            xml_stream.discard_before(element)


def _point(element: Any, track: str, number: str | None) -> tuple[Any, ...]:
    """Return a row of `_COLUMNS`. Only extensions have an accuracy."""
    time = accuracy = fix = None
    for child in element:  # Several times as fast as findtext.
        kind = kind_of(child.tag)
        if kind == "time":
            time = child.text
        elif kind == "fix":
            fix = child.text
        elif kind == "extensions":
            stated = (
                inner.text for inner in child.iter() if kind_of(inner.tag) in columns.ACCURACY
            )
            accuracy = next(stated, None)
    lat, lon = element.get(b"lat"), element.get(b"lon")
    return element.sourceline, time, lat, lon, accuracy, fix, track, number
