"""Google Takeout's monthly Semantic Location History."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from wherenext.readers.formats.google_records import COLUMNS, e7_of, time_of
from wherenext.readers.formats.google_timeline import labels
from wherenext.readers.shared import json_stream
from wherenext.readers.shared.context import Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy_records

_VISIT = ("start", "end", "latitudeE7", "longitudeE7", "place", "name", "category")


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read visits, without the child visits inside them, and the timed points of journeys."""
    visits: list[tuple[Any, ...]] = []
    fixes: list[tuple[Any, ...]] = []
    with json_stream.well_shaped(file.label):
        for item in json_stream.items(file, "timelineObjects.item"):
            if visit := item.get("placeVisit"):
                visits.append(_visit(visit))
            if journey := item.get("activitySegment"):
                fixes += _fixes(journey)
        origin.unit = "visit"
        yield from tidy_records(visits, _VISIT, origin)
        origin.unit = "point"
        yield from tidy_records(fixes, COLUMNS, origin)


def _span(item: Any) -> tuple[Any, Any]:
    duration = item.get("duration", {})
    return time_of(duration, "startTimestamp"), time_of(duration, "endTimestamp")


def _visit(visit: Any) -> tuple[Any, ...]:
    place = visit.get("location") or (visit.get("otherCandidateLocations") or [{}])[0]
    lat, lon = e7_of(place)
    if lat is None:
        lat, lon = visit.get("centerLatE7"), visit.get("centerLngE7")
    return *_span(visit), lat, lon, place.get("placeId"), *labels(place)


def _fixes(journey: Any) -> Iterator[tuple[Any, ...]]:
    """Yield both ends and the raw path. Waypoints have no times."""
    for time, key in zip(_span(journey), ("startLocation", "endLocation"), strict=True):
        if journey.get(key):
            yield time, *e7_of(journey[key]), None
    for point in journey.get("simplifiedRawPath", {}).get("points", ()):
        yield time_of(point), *e7_of(point), point.get("accuracyMeters")
