"""The batches of GeoJSON features that Overland sends."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from wherenext.readers.shared import json_stream, parts
from wherenext.readers.shared.context import ROW, Origin, Reading
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy_records
from wherenext.tables import History

_FIX = (ROW, "time", "lat", "lon", "accuracy", "device")
_VISIT = (ROW, "start", "end", "lat", "lon")


def history_of(batch: Any, user: str, reading: Reading | None = None) -> History:
    """Return the fixes and visits in a parsed batch that a known person sent.

    Numbers may be quoted. A batch or a value that cannot be read raises an InputError.
    `reading` gathers the notes.
    """
    origin = Origin("The Overland batch", reading or Reading(), user, unit="record")
    with json_stream.well_shaped(origin.label):
        return parts.assemble(list(_tidy(batch["locations"], origin)))


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read one or more batches."""
    origin.unit = "record"
    prefix = "item.locations.item" if json_stream.is_array(file) else "locations.item"
    with json_stream.well_shaped(file.label):
        yield from _tidy(json_stream.items(file, prefix), origin)


def _tidy(features: Iterable[Any], origin: Origin) -> Iterator[pl.DataFrame]:
    visits: list[tuple[Any, ...]] = []
    yield from tidy_records(_fixes(features, visits), _FIX, origin)
    yield from tidy_records(visits, _VISIT, origin)


def _fixes(features: Iterable[Any], visits: list[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    """Yield the fixes, and put the visits aside in the same pass. Summaries of trips are neither.

    iOS reports a visit twice, each time some minutes late. The first event has no departure, and
    gives fixes from the arrival until it was sent: a stay that is still going on. The second is
    sent from elsewhere, and gives the ready-made visit that takes that stay's place.
    """
    for number, feature in enumerate(features, 1):
        stated, geometry = feature.get("properties") or {}, feature.get("geometry") or {}
        if stated.get("type") == "trip" or geometry.get("type") != "Point":
            continue
        lon, lat, *_ = geometry.get("coordinates") or (None, None)
        times = [stated.get("timestamp")]
        if stated.get("action") == "visit":
            arrival, departure = stated.get("arrival_date"), stated.get("departure_date")
            times = [departure] if departure else [time for time in (arrival, *times) if time]
            if arrival and departure:
                visits.append((number, arrival, departure, lat, lon))
        device = stated.get("device_id") or stated.get("unique_id")
        for time in times:
            yield number, time, lat, lon, stated.get("horizontal_accuracy"), device
