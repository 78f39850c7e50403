"""Swarm check-ins, from Foursquare's API or its data export."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from wherenext.readers.shared import json_stream
from wherenext.readers.shared.context import Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy_records

_COLUMNS = ("visit", "start", "place", "name", "category", "lat", "lon", "utc_offset_min")
#: How each kind of file begins, and where its check-ins are.
_WRAPPERS = {
    rb'"response"\s*:': "response.checkins.items.item",
    rb'"checkins"\s*:\s*\{': "checkins.items.item",
    rb'"checkins"\s*:\s*\[': "checkins.item",
    rb'"items"\s*:': "items.item",
}


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read one check-in or a list of them. Times are UTC, however they are written."""
    origin.unit, origin.zone = "check-in", "UTC"
    opening = re.split(rb'"createdAt"|"venue"|"id"', file.head, maxsplit=1)[0]
    prefix = next((path for mark, path in _WRAPPERS.items() if re.search(mark, opening)), "")
    if json_stream.is_array(file):
        prefix = f"item.{prefix}".rstrip(".")
    with json_stream.well_shaped(file.label):
        yield from tidy_records(map(_check_in, json_stream.items(file, prefix)), _COLUMNS, origin)


def _check_in(item: Any) -> tuple[Any, ...]:
    venue = item.get("venue") or {}
    spot = venue.get("location") or item.get("location") or item
    categories = sorted(venue.get("categories", ()), key=lambda kind: not kind.get("primary"))
    return (
        item.get("id"),
        item.get("createdAt"),
        venue.get("id"),
        venue.get("name"),
        categories[0].get("name") if categories else None,
        spot.get("lat"),
        spot.get("lng"),
        item.get("timeZoneOffset"),
    )
