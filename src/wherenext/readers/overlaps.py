"""Finds recordings that cannot be one device's, because they are far apart at the same time."""

from typing import NamedTuple

import polars as pl

from wherenext.geo import METRES_PER_DEGREE

#: Recordings are compared by the box that each one covers in every slot of this length.
SLOT_S = 1200
APART_M = 200
#: Fewer slots apart, or a smaller share, may be wrong fixes or the seam between two recordings.
MIN_SLOTS, MIN_SHARE = 3, 0.1

_EDGES = ("south", "north", "west", "east")


class Clash(NamedTuple):
    """Two recordings that are far apart at the same time."""

    #: The one that moves less while they are apart.
    stiller: int
    other: int
    #: Both move while they are apart, and one person cannot carry both.
    is_two_people: bool


def clashes(points: pl.DataFrame) -> list[Clash]:
    """Compare recordings, from rows of `recording` (a number), `time`, `lat` and `lon`."""
    lat, lon, slot = pl.col("lat"), pl.col("lon"), pl.col("slot")
    boxes = (
        points.drop_nulls(["lat", "lon"])
        .filter((lat != 0) | (lon != 0))
        .group_by("recording", slot=pl.col("time").dt.epoch("s") // SLOT_S)
        .agg(south=lat.min(), north=lat.max(), west=lon.min(), east=lon.max())
        .sort("slot", "recording")
    )
    # Each is compared with the next in its slot. All pairs would be too many, and say no more.
    pairs = boxes.with_columns(pl.all().shift(-1).name.suffix("_b")).filter(
        slot == pl.col("slot_b")
    )
    a, b = [pl.col(edge) for edge in _EDGES], [pl.col(f"{edge}_b") for edge in _EDGES]
    pair, apart = ["recording", "recording_b"], pl.col("apart")

    def step_m(box: list[pl.Expr]) -> pl.Expr:
        steps = (_gap_m(box, [edge.shift(by) for edge in box]) for by in (-1, 1))
        return pl.max_horizontal(steps).over(pair)

    # On one journey, two recordings with few fixes are up to a step from each other.
    gap_m = _gap_m(a, b)
    is_clear = (gap_m <= APART_M) | (gap_m > APART_M + pl.min_horizontal(step_m(a), step_m(b)))
    pairs = pairs.sort(*pair, "slot").filter(is_clear).with_columns(apart=gap_m > APART_M)

    def moves(box: list[pl.Expr]) -> pl.Expr:
        return (_gap_m(box, [edge.first() for edge in box]) > APART_M).any()

    # A spell apart begins with the last slot in which the two were together.
    spells = pairs.group_by(*pair, spell=(~apart).cum_sum()).agg(
        apart.sum(), slots=pl.len(), a_moves=moves(a), b_moves=moves(b)
    )
    totals = spells.group_by(pair).agg(
        apart.sum(),
        pl.sum("slots"),
        is_a_stiller=(apart * pl.col("a_moves")).sum() < (apart * pl.col("b_moves")).sum(),
        own_ways=(apart * (pl.col("a_moves") & pl.col("b_moves"))).sum(),
    )
    found = totals.filter(apart >= MIN_SLOTS, apart >= MIN_SHARE * pl.col("slots")).sort(pair)
    # Each person may have a file for every day, so the share is that of all pairs together.
    is_common = found["own_ways"].sum() >= MIN_SHARE * boxes["slot"].n_unique()
    return [
        Clash(*((one, two) if is_stiller else (two, one)), is_common and own_ways >= MIN_SLOTS)
        for one, two, is_stiller, own_ways in found.drop("apart", "slots").iter_rows()
    ]


def _gap_m(one: list[pl.Expr], other: list[pl.Expr]) -> pl.Expr:
    """Return roughly the distance between two boxes, which is zero if they touch."""
    (south, north, west, east), (south_b, north_b, west_b, east_b) = one, other
    up = pl.max_horizontal(south - north_b, south_b - north, 0)
    across = pl.max_horizontal(west - east_b, west_b - east, 0) * south.radians().cos()
    return (up**2 + across**2).sqrt() * METRES_PER_DEGREE
