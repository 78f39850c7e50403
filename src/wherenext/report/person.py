"""What one person's own visits say: their places, their moves and their week."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from wherenext.arrays import plain
from wherenext.calendars import latest_zones, local_calendar, read_clocks
from wherenext.errors import UnknownUserError
from wherenext.gazetteer import title
from wherenext.geo import metres_between
from wherenext.prediction.predictor import Predictor
from wherenext.tables import seconds

#: How far from a person's last position still counts as their surroundings.
NEARBY_M = 30_000

#: Stands for all the places that the person has hidden.
_HIDDEN = ""
_TICK_S = 15 * 60
#: A longer stay is usually a logger switched off.
_LONGEST_STAY_S = timedelta(days=3).total_seconds()


@dataclass(frozen=True)
class Person:
    """One person's visits in time order, and their places from the most visited down."""

    user: str
    visits: pl.DataFrame
    places: pl.DataFrame

    @classmethod
    def among(cls, predictor: Predictor, user: str | None) -> "Person":
        """Pick a person out of everybody: by default, the one with the most visits."""
        visits = predictor.visits
        if visits.is_empty():
            raise UnknownUserError("The model holds no visits to report on. Add some, or refit.")
        if user is None:
            user = str(visits["user"].mode().min())
        listed = predictor.list_places(user, one_offs=True)
        is_listed = pl.col("place").is_in(listed["place"].implode())
        own = visits.filter(user=user).with_columns(
            pl.when(is_listed).then("place").fill_null(_HIDDEN)
        )
        titles = pl.Series("title", map(title, listed.to_dicts()), pl.String)
        places = listed["place", "name", "label", "lat", "lon"].with_columns(titles)
        places = own.group_by("place").len("visits").join(places, on="place", how="left")
        ranked = places.sort("visits", "place", descending=[True, False])
        return cls(user, own, ranked.with_columns(pl.col("title").fill_null("A hidden place")))

    @cached_property
    def titles(self) -> dict[str, str]:
        """What to call each place."""
        return dict(self.places.select("place", "title").iter_rows())

    @property
    def last_place(self) -> str:
        return str(self.visits["place"][-1])

    @property
    def span(self) -> tuple[datetime, datetime]:
        """When the first and the last visit start."""
        return self.visits["start"][0], self.visits["start"][-1]

    @cached_property
    def position(self) -> tuple[float, float] | None:
        """The latitude and longitude of the latest visit that has them."""
        located = self.visits.select("lat", "lon").drop_nulls()
        return cast(tuple[float, float], located.row(-1)) if located.height else None

    @cached_property
    def zone(self) -> tzinfo:
        """The time zone of the latest visit that tells one."""
        return latest_zones(self.visits).get(self.user, UTC)

    def is_nearby(self) -> pl.Expr:
        """Tell whether a row's lat and lon are around the person. Without a position, all are."""
        if self.position is None:
            return pl.lit(True)
        lat, lon = map(pl.lit, self.position)
        return (metres_between(lat, lon) <= NEARBY_M).fill_null(False)

    @cached_property
    def moves(self) -> pl.DataFrame:
        """Origin, place and count of each move between two places, the commonest first."""
        steps = self.visits.select("place", origin=pl.col("place").shift())
        moves = steps.filter(pl.col("origin") != pl.col("place")).group_by("origin", "place")
        return moves.len("count").sort(-pl.col("count").cast(pl.Int64), "origin", "place")

    def week(self) -> list[dict[str, Any]]:
        """Return the usual place in each local weekday and hour that has any record.

        A stay is read every quarter of an hour, and a check-in once. `readings` counts those at the
        usual place, and `share` is their part of all in that hour.
        """
        calendar, zone = local_calendar(self.visits, *self.span)
        length_s = (seconds("end") - seconds("start")).fill_nan(0).clip(1, _LONGEST_STAY_S)
        ticks = self.visits.select(
            "place",
            seconds("start"),
            zone=zone,
            after_s=pl.int_ranges(0, length_s.cast(pl.Int64), _TICK_S),
        ).explode("after_s")
        instant = plain(ticks["start"] + ticks["after_s"], np.float64)
        clock = read_clocks(calendar, plain(ticks["zone"], np.int64), instant)
        slot = ("weekday", "hour")
        return (
            ticks.select("place", weekday=clock["weekday"], hour=clock["hour"].astype(np.int64))
            .group_by(*slot, "place")
            .len("readings")
            .with_columns(share=pl.col("readings") / pl.col("readings").sum().over(slot))
            .sort("readings", "place", descending=[True, False])
            .unique(slot, keep="first", maintain_order=True)
            .to_dicts()
        )
