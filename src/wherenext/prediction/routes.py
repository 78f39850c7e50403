"""A person's trips as routes to show, without those that would give away a hidden place."""

import numpy as np
import polars as pl

from wherenext.geo import metres_between
from wherenext.places import Diary
from wherenext.places.trips import NO_TRIPS
from wherenext.tables import instants

#: A trip that comes this near a hidden place may hold a stop there that was too short for a visit.
_CLOSE_M = 200


def shown_routes(diary: Diary, hidden: pl.DataFrame) -> pl.DataFrame:
    """Return route, time, lat and lon from one person's diary, given their hidden places.

    Route N leads from visit N - 1 to visit N, and has their positions at its ends. A route is left
    out whole, because a gap in it would mark the spot.
    """
    trace, visits = next(iter(diary.trips.values()), NO_TRIPS), diary.visits.with_row_index("route")
    points = pl.DataFrame({"time": instants(trace.time_s), "lat": trace.lat, "lon": trace.lon})
    route = pl.col("route").cast(pl.Int64)
    number = np.searchsorted(visits["start"].to_numpy(), points["time"].to_numpy(), "right")
    points = points.select(pl.Series("route", number, pl.Int64), pl.all())
    stays = visits.drop_nulls(["end", "lat"])
    departures = stays.select(route + 1, pl.col("end").alias("time"), "lat", "lon")
    arrivals = stays.select(route, pl.col("start").alias("time"), "lat", "lon")
    routes = pl.concat([departures, points, arrivals]).filter(route.is_in(number.tolist()))

    there = visits.join(hidden, on="place", how="semi")["route"].to_list()
    routes = routes.filter(~route.is_in(there), ~(route - 1).is_in(there))
    for lat, lon in hidden.select("lat", "lon").drop_nulls().iter_rows():
        nearest_m = metres_between(pl.lit(lat), pl.lit(lon)).min().over(route)
        routes = routes.filter(nearest_m > _CLOSE_M)
    return routes.sort("route", "time", maintain_order=True)
