"""People's visits, with what is needed to add more, and the summaries of them."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from wherenext.places.assignment import ANCHORS
from wherenext.places.given import metres_between
from wherenext.places.tails import TAILS
from wherenext.tables import VISITS


@dataclass(frozen=True)
class Diary:
    """Three frames, each sorted by `user`, so that any set of people can be cut out of it.

    Attributes:
        visits: Every visit, by user, start, role and place. The place is never null.
        anchors: The places found for each person, which their later stays are matched to.
        tails: The stay detector's state for each person with fixes, their last hour included.
    """

    visits: pl.DataFrame
    anchors: pl.DataFrame
    tails: pl.DataFrame

    @classmethod
    def empty(cls) -> Self:
        """Return a diary of nobody."""
        return cls(VISITS.to_frame(), ANCHORS.to_frame(), TAILS.to_frame())


def presence(diary: Diary) -> pl.DataFrame:
    """Return user, last_seen and staying: each person's last fix, and whether it is in a stay."""
    return diary.tails[["user", "last_seen", "staying"]]


def summarise(diary: Diary) -> pl.DataFrame:
    """Return place, lat, lon, radius_m, visits, dwell, name and category for each place visited.

    A found place is centred on its anchor, any other on its first visit with coordinates. The
    radius holds the centres of all its visits, and dwell sums the durations that are known.
    """
    anchors = diary.anchors.filter(pl.col("known_as").is_null())
    firsts = pl.col("lat", "lon").get(pl.when(pl.col("lat").is_not_null()).then("start").arg_min())
    duration = pl.col("end") - pl.col("start")
    places = diary.visits.group_by("place").agg(
        firsts,
        pl.col("name", "category").drop_nulls().last(),
        visits=pl.len(),
        dwell=pl.when(duration.count() > 0).then(duration.sum()),
    )
    places = places.update(anchors.select("place", "lat", "lon"), on="place")
    centres = places.select("place", centre_lat="lat", centre_lon="lon")
    radii = (
        diary.visits.select("place", "lat", "lon")
        .join(centres, on="place")
        .group_by("place")
        .agg(radius_m=metres_between(pl.col("centre_lat"), pl.col("centre_lon")).max())
    )
    columns = ("place", "lat", "lon", "radius_m", "visits", "dwell", "name", "category")
    return places.join(radii, on="place").select(columns).sort("place")
