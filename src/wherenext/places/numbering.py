"""Notices tables from separate runs, each of which numbers a person's places from 1."""

import polars as pl

from wherenext.geo import metres_between
from wherenext.personal import found_for, is_personal
from wherenext.places.assignment import WIDEST_RADII
from wherenext.places.cleaning import Dropped
from wherenext.places.diary import Diary
from wherenext.places.ordering import in_order

_SPOT = ["user", "place", "lat", "lon"]
_FROM_ORIGIN_M = metres_between(pl.col("lat_origin"), pl.col("lon_origin"))


def without_clashing_ids(
    visits: pl.DataFrame, radius_m: float, dropped: Dropped, diary: Diary | None = None
) -> pl.DataFrame:
    """Take the `USER:N` ids off sorted stays, for each person who has one id for two spots.

    Those stays are then placed by their coordinates. Given a diary, its own ids count too.
    """
    if visits["end"].null_count() == visits.height:
        return visits
    is_numbered = is_personal() & found_for().is_not_null() & pl.col("lat").is_not_null()
    numbered = visits.filter(is_personal()).filter(is_numbered)[_SPOT]
    if numbered.is_empty():
        return visits
    # An anchor is a place's centre, while a first visit may lie at its edge.
    widest_m = WIDEST_RADII * radius_m
    origins = [numbered.with_columns(reach_m=2 * widest_m)]
    if diary is not None:
        anchors = diary.anchors.with_columns(place=pl.coalesce("known_as", "place"))
        origins = [
            anchors.drop_nulls("lat")[_SPOT].with_columns(reach_m=widest_m),
            diary.visits.filter(is_numbered)[_SPOT].with_columns(reach_m=2 * widest_m),
            *origins,
        ]
    origin = pl.concat(origins).unique(["user", "place"], keep="first")
    numbered = numbered.join(origin, on=["user", "place"], suffix="_origin")
    strays = numbered.filter(pl.col("reach_m") < _FROM_ORIGIN_M)
    people = {*strays["user"].unique(), *_with_swaps(numbered, origin, radius_m)}
    if not people:
        return visits
    clashing = (
        visits.select(is_numbered & pl.col("user").is_in(people)).to_series().fill_null(False)
    )
    dropped["place ids that separate runs gave to different spots"] += int(clashing.sum())
    return in_order(visits.with_columns(place=pl.when(~clashing).then("place")))


def _with_swaps(numbered: pl.DataFrame, origin: pl.DataFrame, radius_m: float) -> pl.Series:
    """Return the people with two places, however near, each visited where the other began."""
    away = numbered.filter(radius_m < _FROM_ORIGIN_M).with_columns(own_m=_FROM_ORIGIN_M)
    others = origin.join(away, on=["user", "place"], how="semi").rename({"place": "other"})
    moves = (
        away.select(*_SPOT, "own_m")
        .join(others, on="user", suffix="_origin")
        .filter(pl.min_horizontal(radius_m, pl.col("own_m") / 3) > _FROM_ORIGIN_M)
    )
    there, back = ["user", "place", "other"], ["user", "other", "place"]
    return moves.join(moves, left_on=there, right_on=back, how="semi")["user"]
