"""Joins the twins of one building: its two doors, or the spots where a logger loses the sky.

Distance alone cannot tell a twin from a neighbour. Twins are put to the same use, and a person
turns up at one or at the other, whereas they walk to a neighbour.
"""

from collections.abc import Collection, Mapping
from datetime import timedelta

import numpy as np
import polars as pl

from wherenext.geo import in_space, metres_between
from wherenext.places.aliases import Key
from wherenext.places.assignment import ANCHORS, TWIN_RADII
from wherenext.places.days import days_filled, is_long
from wherenext.tables import conform

#: Further apart than this many radii, twins also need stays that close the gap between them.
_SURE_RADII = 2.0
#: Each twin has this many nights or working days, and this many for each of its visits.
_MIN_DAYS, _MIN_DAYS_A_VISIT = 2, 0.1
#: Neighbours have more straight moves between them than this, for each visit to the lesser.
_MOST_MOVES_A_VISIT = 1 / 3
#: A move is straight if it takes no longer.
_STRAIGHT = timedelta(minutes=30)

_KEY = ["user", "place"]


def with_twins_joined(
    anchors: pl.DataFrame,
    visits: pl.DataFrame,
    radius_m: float,
    seniority: Mapping[Key, int],
    kept: Collection[Key],
) -> pl.DataFrame:
    """Return the anchors, with each lesser twin an alias of the greater.

    Args:
        anchors: The places that may be joined.
        visits: Sorted visits to learn from.
        radius_m: The radius of a place.
        seniority: The greater twin is the one with more of this, or else with more visits.
        kept: Places that never become an alias.
    """
    pairs = _pairs(anchors, visits, radius_m).to_dicts()
    size = {(pair["user"], pair["place"]): pair["visits"] for pair in pairs}
    greatest_first = sorted(size, key=lambda key: (-seniority.get(key, 0), -size[key], key))
    rank = {key: number for number, key in enumerate(greatest_first)}
    joined: dict[Key, dict[str, object]] = {}
    for pair in sorted(pairs, key=lambda pair: (rank[pair["user"], pair["place"]], pair["twin"])):
        place, twin = (pair["user"], pair["place"]), (pair["user"], pair["twin"])
        # A twin takes no twins of its own, or a place would creep along a street.
        if rank[place] < rank[twin] and twin not in kept and not {place, twin} & joined.keys():
            joined[twin] = pair | {"lat": pair["lat_twin"], "lon": pair["lon_twin"]}
    if not joined:
        return anchors
    aliases = pl.DataFrame(list(joined.values())).with_columns(known_as="twin", clustered=True)
    is_twin = pl.col("place").is_in(pl.concat([aliases["place"], aliases["twin"]]).implode())
    is_own = pl.col("known_as").is_null()
    anchors = anchors.with_columns(pl.col("clustered") | (is_twin & is_own))
    return pl.concat([anchors, conform(aliases, ANCHORS)]).sort("user", maintain_order=True)


def _pairs(anchors: pl.DataFrame, visits: pl.DataFrame, radius_m: float) -> pl.DataFrame:
    """Return each place with each of its twins, both ways round."""
    spots = anchors.filter(pl.col("known_as").is_null()).select(*_KEY, "lat", "lon")
    stays = visits.filter(is_long()).join(spots, on=_KEY, how="semi")
    if stays.is_empty():
        return pl.DataFrame()
    uses = (
        days_filled(stays)
        .filter(pl.col("label") != "day off")
        .group_by(*_KEY, "label")
        .agg(days=pl.len().cast(pl.Int64))
        .sort(-pl.col("days"), "label")
        .unique(_KEY, keep="first")
        .join(visits.group_by(_KEY).len("visits"), on=_KEY)
        .filter(pl.col("days") >= (pl.col("visits") * _MIN_DAYS_A_VISIT).clip(_MIN_DAYS))
        .join(spots, on=_KEY)
    )
    pairs = (
        uses.join(uses.rename({"place": "twin"}), on=["user", "label"], suffix="_twin")
        .with_columns(radii=metres_between(pl.col("lat_twin"), pl.col("lon_twin")) / radius_m)
        .filter(pl.col("place") != pl.col("twin"), pl.col("radii") <= TWIN_RADII)
    )
    if pairs.is_empty():
        return pairs
    most_moves = pl.min_horizontal("visits", "visits_twin") * _MOST_MOVES_A_VISIT
    pairs = pairs.join(_straight_moves(visits), on=[*_KEY, "twin"], how="left")
    pairs = pairs.filter(pl.col("moves").fill_null(0) <= most_moves)
    paired = stays.drop_nulls("lat").join(pairs, on=_KEY, how="semi", maintain_order="left")
    at = paired.partition_by(_KEY, as_dict=True)
    is_close = [
        radii <= _SURE_RADII or _gap_m(at.get((user, place)), at.get((user, twin))) <= radius_m
        for user, place, twin, radii in pairs["user", "place", "twin", "radii"].iter_rows()
    ]
    # Distances differ by a hair from one end and from the other, and both ends must agree.
    pairs = pairs.filter(pl.Series(is_close, dtype=pl.Boolean))
    return pairs.join(
        pairs, left_on=[*_KEY, "twin"], right_on=["user", "twin", "place"], how="semi"
    )


def _straight_moves(visits: pl.DataFrame) -> pl.DataFrame:
    """Count the straight moves between each two places of a person, in either direction."""
    is_straight = pl.col("start") - pl.col("end").shift() <= _STRAIGHT
    moves = visits.select(*_KEY, twin=pl.col("place").shift()).filter(
        visits.select(is_straight & (pl.col("user") == pl.col("user").shift())).to_series()
    )
    both_ways = pl.concat([moves, moves.select("user", place="twin", twin="place")])
    return both_ways.group_by(pl.all()).len("moves")


def _gap_m(stays: pl.DataFrame | None, others: pl.DataFrame | None) -> float:
    """Return the least distance between a stay of one place and a stay of another."""
    from scipy.spatial import KDTree

    if stays is None or others is None:
        return np.inf
    tree = KDTree(in_space(stays["lat"], stays["lon"]))
    return float(np.min(tree.query(in_space(others["lat"], others["lon"]))[0]))
