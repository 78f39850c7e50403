"""Cleans ready-made visits, and keeps stays from counting the same hours again."""

from datetime import timedelta

import numpy as np
import polars as pl

from wherenext.geo import metres_between
from wherenext.places.cleaning import Dropped, at_zero, on_the_globe
from wherenext.places.numbering import without_clashing_ids
from wherenext.places.ordering import in_order, tied_rows

#: Visits to one place with no more than this between them are pieces of one stay.
SEAM = timedelta(minutes=1)
_OPTIONAL = ("end", "lat", "lon")

_START, _END, _PLACE = pl.col("start"), pl.col("end"), pl.col("place")


def tidy(visits: pl.DataFrame, radius_m: float, dropped: Dropped) -> pl.DataFrame:
    """Return ready-made visits cleaned, sorted and each given once."""
    if visits.is_empty():
        return visits
    visits = without_clashing_ids(in_order(_usable(visits, dropped)), radius_m, dropped)
    return once_each(visits, radius_m, dropped)


def once_each(visits: pl.DataFrame, radius_m: float, dropped: Dropped) -> pl.DataFrame:
    """Drop the repeats among sorted visits, and join the pieces of unbroken stays."""
    distinct = _without_repeats(visits)
    whole = _with_pieces_joined(distinct, radius_m)
    dropped["repeated visits"] += visits.height - distinct.height
    dropped["visits that only prolong the one before"] += distinct.height - whole.height
    return whole


def not_given(stays: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    """Drop each stay that shares half its hours, or half of theirs, with sorted visits."""
    if stays.is_empty() or not (given["end"] >= stays["start"].min()).any():
        return stays
    given = given.filter(_END > _START).select("user", since="start", until="end")
    since, until, end = pl.col("since"), pl.col("until"), _END.fill_null(_START)
    # Whole visits fit inside a stay or overlap one of its ends, so two neighbours tell it all.
    repeated = pl.Series([False] * stays.height)
    for side in ("backward", "forward"):
        pairs = stays.join_asof(
            given,
            left_on="start",
            right_on="since",
            by="user",
            strategy=side,
            check_sortedness=False,
        )
        shared = pl.min_horizontal(end, until) - pl.max_horizontal(_START, since)
        shorter = pl.min_horizontal(end - _START, until - since)
        repeated |= pairs.select(since.is_not_null() & (shared * 2 >= shorter)).to_series()
    return stays.filter(~repeated)


def _usable(visits: pl.DataFrame, dropped: Dropped) -> pl.DataFrame:
    if not visits["place"].has_nulls() and not any(visits[name].count() for name in _OPTIONAL):
        return visits
    unlocated = ~on_the_globe() | at_zero()
    flaws = visits.select(
        unlocated=unlocated,
        spoilt=unlocated & (pl.col("lat").is_not_null() | pl.col("lon").is_not_null()),
        backwards=(_END < _START).fill_null(False),
    )
    # SNAP's exports give check-ins at no venue an id of zeros, at 0,0.
    suspects = visits.select("place", "lat", "lon").filter(flaws["unlocated"])
    zeros = at_zero() & _PLACE.str.contains("^0{8,}$")
    nowhere = flaws["unlocated"].clone()
    nowhere.scatter(nowhere.arg_true(), suspects.select(_PLACE.is_null() | zeros).to_series())
    dropped["visits with neither a place nor usable coordinates"] += int(nowhere.sum())
    dropped["impossible or 0,0 coordinates from visits"] += int((flaws["spoilt"] & ~nowhere).sum())
    dropped["ends from visits that end before they start"] += int(flaws["backwards"].sum())
    if flaws["spoilt"].any():
        visits = visits.with_columns(pl.when(~flaws["spoilt"]).then(pl.col("lat", "lon")))
    if flaws["backwards"].any():
        visits = visits.with_columns(pl.when(~flaws["backwards"]).then(_END).alias("end"))
    return visits.filter(~nowhere) if nowhere.any() else visits


def _without_repeats(visits: pl.DataFrame) -> pl.DataFrame:
    """Keep one row for each user, start and place: a test row, else the one that ends last."""
    tied = tied_rows(visits)
    if not len(tied):
        return visits
    spot = pl.when(_PLACE.is_null()).then(pl.struct("lat", "lon"))
    best_first = (
        visits[tied]
        .with_columns(row=tied)
        .sort(
            pl.col("role").eq_missing("test"),
            _END,
            pl.col("role").is_not_null(),
            descending=True,
            nulls_last=True,
            maintain_order=True,
        )
    )
    repeats = best_first.filter(~pl.struct("user", "start", "place", spot).is_first_distinct())
    if repeats.is_empty():
        return visits
    kept = np.ones(visits.height, np.bool_)
    kept[repeats["row"].to_numpy()] = False
    return visits.filter(kept)


def _with_pieces_joined(visits: pl.DataFrame, radius_m: float) -> pl.DataFrame:
    """Join visits that carry on the one before. A row with a role or an id is never joined."""
    if visits["end"].null_count() == visits.height:
        return visits
    near = metres_between(pl.col("lat").shift(), pl.col("lon").shift()) <= radius_m
    same_place = _PLACE.eq_missing(_PLACE.shift()) & (_PLACE.is_not_null() | near)
    moved = ~(same_place & (pl.col("user") == pl.col("user").shift())).fill_null(False)
    marked = visits.with_columns(sojourn=moved.cum_sum())
    reached = _END.cum_max().shift().over("sojourn")
    unlabelled = pl.col("role").is_null() & pl.col("visit").is_null()
    carries_on = unlabelled & (_END > _START) & (reached + SEAM >= _START)
    pieces = marked.select(carries_on.fill_null(False)).to_series()
    if not pieces.any():
        return visits
    whole = visits.with_columns(whole=(~pieces).cum_sum())
    return whole.with_columns(_END.max().over("whole")).filter(~pieces).drop("whole")
