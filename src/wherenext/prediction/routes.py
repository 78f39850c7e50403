"""A person's trips as routes to show, without those that would give away a hidden place."""

from datetime import timedelta

import numpy as np
import polars as pl

from wherenext.geo import metres_between
from wherenext.places import Diary
from wherenext.places.trips import NO_TRIPS
from wherenext.tables import instants

#: A trip that comes this near a hidden place may hold a stop there that was too short for a visit.
_CLOSE_M = 200
#: So may one that falls silent this near, for this long: a receiver is slow to find itself again.
_LOOSE_END_M, _SILENCE = 1000, timedelta(minutes=10)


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
    parts = departures, points.with_columns(is_fix=True), arrivals
    routes = pl.concat(parts, how="diagonal").filter(route.is_in(number.tolist()))
    routes = routes.sort("route", "time", maintain_order=True)

    if hidden.is_empty():
        return routes.drop("is_fix")
    there = visits.join(hidden, on="place", how="semi")["route"].to_list()
    routes = routes.filter(~route.is_in(there), ~(route - 1).is_in(there))
    before, after = (pl.col("time").diff(step).abs() > _SILENCE for step in (1, -1))
    is_loose_end = pl.col("is_fix") & (before.fill_null(True) | after.fill_null(True))
    reach_m = pl.when(is_loose_end).then(_LOOSE_END_M).otherwise(_CLOSE_M)
    for lat, lon in hidden.select("lat", "lon").drop_nulls().iter_rows():
        is_clear = metres_between(pl.lit(lat), pl.lit(lon)) > reach_m
        routes = routes.filter(is_clear.all().over(route))
    return routes.drop("is_fix")
