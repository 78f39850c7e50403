"""What the report's map draws, and where its street map comes from."""

import re
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from wherenext.errors import InputError
from wherenext.report.next_places import NextPlaces
from wherenext.report.person import Person

OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
MAX_PLACES, MAX_MOVES, MAX_LINES, MAX_POINTS = 300, 150, 600, 20_000
#: No line is drawn across a longer silence.
_GAP = timedelta(minutes=30)
#: Lines are sent as whole steps of this part of a degree, which is about a metre.
_STEPS_A_DEGREE = 100_000


def tile_origin(tiles: str) -> str:
    """Return the scheme and host of a tile server's address, or refuse the address."""
    origin = re.match(r"(https?://[\w.-]+(?::\d+)?)/", tiles, re.ASCII)
    if origin is None or sorted(re.findall(r"\{(.*?)\}", tiles)) != ["x", "y", "z"]:
        raise InputError(f"Cannot use the tile address {tiles!r}. Write it like {OPENSTREETMAP}.")
    return origin[1]


def layers(person: Person, ahead: NextPlaces, colours: dict[str, int]) -> dict[str, Any]:
    """Return the places and lines to draw. A place without coordinates has no `at`."""
    listed = {place["place"]: place for place in ahead.listed}
    is_wanted = pl.col("place").is_in([*listed, *colours, person.last_place])
    own = person.places.filter((pl.int_range(pl.len()) < MAX_PLACES) | is_wanted).to_dicts()
    places = [
        {
            "id": place["place"],
            "at": None if place["lat"] is None else [round(place[x], 5) for x in ("lat", "lon")],
            "visits": place.get("visits", 0),
            "colour": colours.get(place["place"]),
            **{key: place[key] for key in ("title", "note", "label")},
        }
        for place in [*own, *(place for place in ahead.listed if place["is_new"])]
    ]
    return {
        "places": places,
        "next": [
            {"id": place, "probability": one["probability"], "share": str(one["share"])}
            for place, one in listed.items()
        ],
        "last": person.last_place,
        "isThere": ahead.answer["here"] is not None,
        "onTheWay": _on_the_way(person, ahead),
        "routes": _routes(person.routes),
        "moves": [] if person.routes.height else _moves(person, [one["place"] for one in own]),
    }


def _on_the_way(person: Person, ahead: NextPlaces) -> list[float] | None:
    """Return the latest point of the trip under way, if it may be shown."""
    trip = person.routes.filter(route=person.visits.height)
    if ahead.answer["status"] != "travelling" or trip.is_empty():
        return None
    return [round(degrees, 5) for degrees in trip["lat", "lon"].row(-1)]


def _routes(routes: pl.DataFrame) -> list[list[int]]:
    """Return the latest lines, each as its first lat and lon and then the steps from there."""
    is_break = (pl.col("route").diff() != 0) | (pl.col("time").diff() > _GAP)
    points = routes.tail(MAX_POINTS).with_columns(is_break=is_break.fill_null(True))
    steps = np.rint(points["lat", "lon"].to_numpy() * _STEPS_A_DEGREE).astype(np.int64)
    lines = [line for line in np.split(steps, np.flatnonzero(points["is_break"])) if len(line) > 1]
    return [np.diff(line, axis=0, prepend=0).ravel().tolist() for line in lines[-MAX_LINES:]]


def _moves(person: Person, drawn: list[str]) -> list[tuple[Any, ...]]:
    """Return both ends, as indexes into `drawn`, and the count of the commonest moves."""
    number = pl.col("place").replace_strict(drawn, range(len(drawn)), default=None)
    ends = person.visits.select(one=number, other=number.shift()).drop_nulls()
    pairs = ends.select(low=pl.min_horizontal(pl.all()), high=pl.max_horizontal(pl.all()))
    counts = pairs.filter(pl.col("low") != pl.col("high")).group_by("low", "high").len()
    return counts.sort("len", "low", "high", descending=[True, False, False]).head(MAX_MOVES).rows()
