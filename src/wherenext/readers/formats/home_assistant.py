"""Home Assistant's history of states, as its REST API returns it."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from wherenext.readers.shared import json_stream
from wherenext.readers.shared.context import Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy_records

_COLUMNS = ("user", "device", "time", "lat", "lon", "accuracy")


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read people and device trackers. Zones and sensors have positions too, but are nobody."""
    origin.unit = "state"
    with json_stream.well_shaped(file.label):
        prefix = json_stream.prefix_of(file, "entity_id") or ""
        owners: dict[str, str] = {}
        fixes = list(_fixes(json_stream.items(file, prefix), owners))
        origin.accounts.update(owners.values())
        owned = ((owners.get(entity, origin.user), *fix) for entity, *fix in fixes)
        yield from tidy_records(owned, _COLUMNS, origin)


def _fixes(states: Iterator[Any], owners: dict[str, str]) -> Iterator[tuple[Any, ...]]:
    """Yield entity, device, time, position and accuracy, and learn whose each entity is."""
    for state in states:
        entity, stated = state.get("entity_id", ""), state.get("attributes") or {}
        domain, _, name = entity.partition(".")
        if domain not in ("person", "device_tracker") or "latitude" not in stated:
            continue
        tracker = entity
        if domain == "person":
            tracker = stated.get("source") or entity
            owners |= dict.fromkeys([entity, tracker, *stated.get("device_trackers", ())], name)
        # last_changed stands still while the state, such as not_home, stays the same.
        time = state.get("last_updated") or state.get("last_changed")
        position = stated["latitude"], stated.get("longitude"), stated.get("gps_accuracy")
        yield entity, tracker.partition(".")[2], time, *position
