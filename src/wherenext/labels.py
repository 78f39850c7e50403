"""Gives places their names, and says which are evidently a home or a workplace."""

import polars as pl

from wherenext.geo import METRES_PER_DEGREE, metres_between
from wherenext.personal import found_for, is_personal
from wherenext.places.days import days_filled, is_long

#: A name reaches places whose centres are this near.
NAME_REACH_M = 250.0
#: A label takes evidence from this many days, and this share of the person's days with any.
MIN_DAYS, MIN_SHARE = 3, 0.4

#: One stay is never enough, however long.
_MIN_STAYS = 2


def label_places(visits: pl.DataFrame, places: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """Return the places with `name` and `label` columns.

    A given name goes to each person's nearest place in reach, and replaces theirs. `label` is
    "home" where a person spends most nights, "work" where they spend most working days, and
    otherwise null. A place that several people visit has no label.

    Args:
        visits: Visits, sorted by user and start.
        places: Their places, with lat, lon and name.
        names: Name, lat and lon.
    """
    labels = _labels(visits)
    label = pl.col("place").replace_strict(labels["place"], labels["label"], default=None)
    return places.with_columns(name=_names(places, names), label=label.cast(pl.String))


def _names(places: pl.DataFrame, names: pl.DataFrame) -> pl.Series:
    """Return each place's name. Of two names for one place, the nearer wins."""
    if names.is_empty() or places.is_empty():
        return places["name"]
    # Each person has their own place at a shared building, and each of those takes its name.
    spots = places.select("lat", "lon", owner=found_for()).with_row_index().drop_nulls("lat")
    band = (pl.col("lat") * METRES_PER_DEGREE // NAME_REACH_M).cast(pl.Int64)
    near = pl.concat(names.with_columns(band=band + step) for step in (-1, 0, 1))
    pairs = (
        near.lazy()
        .join(spots.lazy().with_columns(band=band), on="band")
        .with_columns(apart_m=metres_between(pl.col("lat_right"), pl.col("lon_right")))
        .filter(pl.col("apart_m") <= NAME_REACH_M)
        .sort("apart_m", "name", "index")
        .filter(pl.struct("name", "lat", "lon", "owner").is_first_distinct())
        .filter(pl.col("index").is_first_distinct())
        .collect()
    )
    return places["name"].clone().scatter(pairs["index"], pairs["name"])


def _labels(visits: pl.DataFrame) -> pl.DataFrame:
    """Return place and label for the places that have one. Only visits with an end are evidence."""
    stays = visits.clear()
    if visits["end"].null_count() < visits.height:
        # People come in order, so a place whose first and last visitors are one has no other.
        is_private = is_personal() | (pl.col("user").first() == pl.col("user").last())
        could_be = (is_private & (pl.len() >= _MIN_STAYS)).over("place")
        stays = (
            visits.lazy()
            .with_columns(could_be=could_be)
            .filter(is_long())
            .filter(pl.col("could_be").any().over("user"))
            .collect()
        )
    if stays.is_empty():
        return pl.DataFrame(schema={"place": pl.String, "label": pl.String})
    person = ("user", "label")
    return (
        days_filled(stays)
        .join(stays["place", "could_be"].unique(), on="place")
        .lazy()
        .with_columns(observed=pl.col("day").n_unique().over(person))
        .group_by(*person, "place")
        .agg(pl.col("observed", "could_be").first(), days=pl.col("day").n_unique())
        .filter(pl.col("days") >= (pl.col("observed") * MIN_SHARE).clip(MIN_DAYS))
        .sort("label", "days", "place", descending=[False, True, False])
        .filter(pl.struct("user", "place").is_first_distinct())  # a home is not also a workplace
        .filter(pl.struct(person).is_first_distinct())
        .filter("could_be")
        .select("place", "label")
        .collect()
    )
