"""The Timeline that Google Maps exports on a phone. Android and iOS spell it differently."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from wherenext.readers.shared import json_stream
from wherenext.readers.shared.context import Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy_records

_VISIT = ("start", "end", "lat", "lon", "place", "name", "category")
_FIX = ("time", "lat", "lon", "accuracy")


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read the visits, and as fixes the paths, the ends of journeys and the raw positions."""
    visits: list[Any] = []
    with json_stream.well_shaped(file.label):
        origin.unit = "point"
        yield from tidy_records(_fixes(file, visits), _FIX, origin)
        outermost = _outermost(visits)
        origin.reading.note("Visits dropped for lying within another", len(visits) - len(outermost))
        origin.unit = "visit"
        yield from tidy_records(map(_visit, outermost), _VISIT, origin)


def labels(place: Any) -> tuple[str | None, str | None]:
    """Return a place's name and category. Home and work, if they have no name, are called so."""
    kind = place.get("semanticType") or "unknown"
    kind = kind.lower().replace("_", " ").removeprefix("type ").removeprefix("inferred ")
    category = kind.capitalize() if kind in ("home", "work") else None
    return place.get("name") or category, category


def _fixes(file: File, visits: list[Any]) -> Iterator[tuple[Any, ...]]:
    """Yield the fixes, and put the segments that are visits aside in the same pass."""
    is_ios = json_stream.is_array(file)
    for segment in json_stream.items(file, "item" if is_ios else "semanticSegments.item"):
        if "visit" in segment:
            visits.append(segment)
        for end in ("start", "end"):
            if point := segment.get("activity", {}).get(end):
                yield segment.get(f"{end}Time"), *_position(point), None
        for step in segment.get("timelinePath", ()):
            yield step.get("time") or _ios_time(segment, step), *_position(step.get("point")), None
    for raw in () if is_ios else json_stream.items(file, "rawSignals.item.position"):
        point = raw.get("LatLng") or raw.get("latLng")
        yield raw.get("timestamp"), *_position(point), raw.get("accuracyMeters")


def _ios_time(segment: Any, step: Any) -> str:
    since = timedelta(minutes=float(step["durationMinutesOffsetFromStartTime"]))
    return (datetime.fromisoformat(segment["startTime"]) + since).isoformat()


def _position(point: Any) -> tuple[str | None, str | None]:
    """Split "geo:52.5,13.4" (iOS), "52.5°, 13.4°" or {"latLng": "52.5°, 13.4°"} (Android)."""
    text = point.get("latLng") if isinstance(point, dict) else point
    if not text:
        return None, None
    lat, lon, *_ = text.removeprefix("geo:").split(",")
    return lat.strip("° "), lon.strip("° ")


def _outermost(visits: list[Any]) -> list[Any]:
    """Drop each visit whose middle falls in a visit of a lower level: a shop within its mall."""

    def seconds(segment: Any, key: str) -> float:
        return datetime.fromisoformat(segment.get(key) or segment["startTime"]).timestamp()

    events = []
    for number, segment in enumerate(visits):
        level = int(segment["visit"].get("hierarchyLevel", 0))
        start, end = seconds(segment, "startTime"), seconds(segment, "endTime")
        events += [(start, level, number, end), ((start + end) / 2, level, number, -1.0)]
    open_until: dict[int, float] = {}
    nested = set()
    for now, level, number, end in sorted(events):
        if end >= 0:
            open_until[level] = max(end, open_until.get(level, end))
        elif any(outer < level and until > now for outer, until in open_until.items()):
            nested.add(number)
    return [segment for number, segment in enumerate(visits) if number not in nested]


def _visit(segment: Any) -> tuple[Any, ...]:
    place = segment["visit"].get("topCandidate", {})
    return (
        segment["startTime"],
        segment.get("endTime"),
        *_position(place.get("placeLocation")),
        place.get("placeId") or place.get("placeID"),
        *labels(place),
    )
