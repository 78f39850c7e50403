"""Gives names that come with a position to the places there."""

import polars as pl

from wherenext.geo import METRES_PER_DEGREE, metres_between

#: A name reaches places whose centres are this near.
NAME_REACH_M = 250.0


def named(places: pl.DataFrame, names: pl.DataFrame) -> pl.Series:
    """Return each place's name, after each given name has gone to each user's nearest place.

    Of two names for one place, the nearer wins.

    Args:
        places: User, name, lat, lon, and the `reach_m` from which a name may come.
        names: Name, lat and lon. With a user as well, a name holds for that person alone.
    """
    if names.is_empty() or places.is_empty():
        return places["name"]
    spots = places.select("user", "lat", "lon", "reach_m").with_row_index().drop_nulls("lat")
    band = (pl.col("lat") * METRES_PER_DEGREE // NAME_REACH_M).cast(pl.Int64)
    near = pl.concat(names.with_columns(band=band + step) for step in (-1, 0, 1))
    keys = ["band", "user"] if "user" in names.columns else ["band"]
    pairs = (
        near.lazy()
        .join(spots.lazy().with_columns(band=band), on=keys)
        .with_columns(apart_m=metres_between(pl.col("lat_right"), pl.col("lon_right")))
        .filter(pl.col("apart_m") <= pl.col("reach_m"))
        .sort("apart_m", "name", "index")
        .filter(pl.struct("name", "lat", "lon", "user").is_first_distinct())
        .filter(pl.col("index").is_first_distinct())
        .collect()
    )
    return places["name"].clone().scatter(pairs["index"], pairs["name"])
