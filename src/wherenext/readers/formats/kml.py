"""KML, plain or as KMZ: tracks, and placemarks with a time."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from wherenext.readers.shared import columns, tracks, xml_stream
from wherenext.readers.shared.context import ROW, Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy_records

_FIX = (ROW, "time", "lat", "lon", "accuracy", "device")


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read tracks and points with a TimeStamp as fixes, and points with a TimeSpan as visits."""
    visits: list[tuple[Any, ...]] = []
    titles: list[str | None] = []
    fixes = tidy_records(_fixes(file, visits, titles, origin), _FIX, origin)
    yield from tracks.with_devices(fixes, titles, origin)
    yield from tidy_records(visits, (ROW, "start", "end", "lat", "lon", "name"), origin)


def _fixes(
    file: File, visits: list[tuple[Any, ...]], titles: list[str | None], origin: Origin
) -> Iterator[tuple[Any, ...]]:
    """Yield the fixes, and put the visits aside in the same pass."""
    for placemark in xml_stream.elements(file, ["Placemark"]):
        parts = _parts(placemark)
        if "track" in parts:
            number = str(len(titles))
            titles.append(placemark.findtext("{*}name"))
            pieces = placemark.iter("{*}Track")
            yield from ((*fix, number) for track in pieces for fix in _track(track, origin))
        if point := _text(parts.get("point"), "coordinates"):
            line, position = placemark.sourceline, _position(point)
            if (span := parts.get("timespan")) is None:
                accuracy = next(_accuracies(placemark), None) if "extendeddata" in parts else None
                yield line, _text(parts.get("timestamp"), "when"), *position, accuracy, None
            else:
                start, end = _text(span, "begin"), _text(span, "end")
                visits.append((line, start, end, *position, _text(placemark, "name")))
        elif "linestring" in parts:
            origin.reading.note("KML lines ignored, as their points have no times", 1)
        xml_stream.discard_before(placemark)


def _parts(parent: Any) -> dict[str, Any]:
    """Return the first child of each kind, counting the members of a geometry of several."""
    parts: dict[str, Any] = {}
    for child in parent:  # several times as fast as a search for each
        kind = xml_stream.kind_of(child.tag)
        if kind in ("multigeometry", "multitrack"):
            parts = _parts(child) | parts
        else:
            parts.setdefault(kind, child)
    return parts


def _text(parent: Any, kind: str) -> str | None:
    for child in () if parent is None else parent:
        if xml_stream.kind_of(child.tag) == kind:
            return str(child.text or "")
    return None


def _track(track: Any, origin: Origin) -> Iterator[tuple[Any, ...]]:
    times, positions = (list(track.iterchildren(tag)) for tag in ("{*}when", "{*}coord"))
    if times and len(times) != len(positions):
        problem = f"a track has {len(times)} times for {len(positions)} positions. Export it again."
        raise origin.error(track.sourceline, problem)
    accuracies = _accuracies(track)
    for time, position in zip(times, positions, strict=False):
        yield time.sourceline, time.text, *_position(position.text or ""), next(accuracies, None)


def _accuracies(element: Any) -> Iterator[str | None]:
    """Yield the accuracy of a point, or of each point of a track, from its ExtendedData."""
    extras = (child for child in element if str(child.tag).endswith("ExtendedData"))
    for stated in (inner for extra in extras for inner in extra.iter("{*}*")):
        if columns.simplify(stated.get("name", "")) in columns.ACCURACY:
            yield from (value.text for value in stated.findall("{*}value") or [stated])
            return


def _position(text: str) -> tuple[str | None, str | None]:
    """Return latitude and longitude, which KML writes the other way round."""
    fields = text.replace(",", " ").split()
    return (fields[1], fields[0]) if len(fields) > 1 else (None, None)
