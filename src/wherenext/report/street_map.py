"""What the report's map draws, and where its street map comes from."""

import re
from typing import Any

import polars as pl

from wherenext.errors import InputError
from wherenext.report import charts
from wherenext.report.busy_sites import BusySites
from wherenext.report.person import Person

OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
MAX_PLACES, MAX_MOVES = 500, 100


def tile_origin(tiles: str) -> str:
    """Return the scheme and host of a tile server's address, or refuse the address."""
    origin = re.match(r"(https?://[\w.-]+(?::\d+)?)/", tiles, re.ASCII)
    if origin is None or sorted(re.findall(r"\{(.*?)\}", tiles)) != ["x", "y", "z"]:
        raise InputError(f"Cannot use the tile address {tiles!r}. Write it like {OPENSTREETMAP}.")
    return origin[1]


def layers(person: Person, listed: list[dict[str, Any]], busy: BusySites) -> dict[str, Any] | None:
    """Return the places, moves, next places and busy sites to draw. None without coordinates."""
    if person.position is None:
        return None
    centre_lon = person.position[1]

    def point(row: dict[str, Any]) -> list[float]:
        """Keep places on both sides of the 180th meridian together."""
        lon = centre_lon + (row["lon"] - centre_lon + 180) % 360 - 180
        return [round(row["lat"], 5), round(lon, 5)]

    is_drawn = (pl.int_range(pl.len()) < MAX_PLACES) | (pl.col("place") == person.last_place)
    drawn = person.places.drop_nulls("lat").filter(is_drawn).with_columns(near=person.is_nearby())
    colour_of = charts.colours(person)
    places = {
        row["place"]: {
            "at": point(row),
            "title": row["title"],
            "visits": row["visits"],
            "colour": colour_of.get(row["place"], charts.GREY),
            "isNear": row["near"],
            "isLast": row["place"] == person.last_place,
        }
        for row in drawn.iter_rows(named=True)
    }
    moves = person.moves.filter(
        pl.all_horizontal(pl.col("origin", "place").is_in(list(places))), pl.col("count") > 1
    )
    return {
        "places": list(places.values()),
        "moves": [
            {"from": places[origin], "to": places[place], "count": count}
            for origin, place, count in moves.head(MAX_MOVES).iter_rows()
        ],
        "next": [
            {"at": point(row), **{key: row[key] for key in ("rank", "title", "probability")}}
            for row in listed
            if row["lat"] is not None
        ],
        "busy": [
            {"at": point(row), "title": row["title"], "arrivals": row["total"]}
            for row in busy.busiest.drop_nulls("lat").iter_rows(named=True)
        ],
        "cellM": busy.cell_m,
    }
