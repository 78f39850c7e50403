"""People's visits, with what is needed to add more, and the summaries of them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl

from wherenext.arrays import Ints
from wherenext.geo import metres_between
from wherenext.personal import is_personal
from wherenext.places.assignment import ANCHORS
from wherenext.places.cleaning import Trace, at_zero, on_the_globe
from wherenext.places.tails import TAILS, read_trips
from wherenext.tables import OWN_NAMES, VISITS

#: What a person has said of a place. A row that says nothing still keeps the place as it is.
EDITS = pl.Schema(
    {
        "user": pl.String(),
        "place": pl.String(),
        "name": pl.String(),
        "label": pl.String(),
        "hidden": pl.Boolean(),
    }
)


@dataclass(frozen=True)
class Diary:
    """Frames, each sorted by `user`, so that any set of people can be cut out of it.

    Attributes:
        visits: Every visit, by user, start, role and place. The place is never null.
        anchors: The places found for each person, which their later stays are matched to.
        tails: For each person with fixes, their stays and trips, and the recent fixes.
        edits: What people have said of their places.
        waypoints: The names that people's own apps give to spots.
    """

    visits: pl.DataFrame
    anchors: pl.DataFrame
    tails: pl.DataFrame
    edits: pl.DataFrame
    waypoints: pl.DataFrame

    @property
    def trips(self) -> dict[str, Trace]:
        """The points of each person's trips."""
        return read_trips(self.tails)

    @classmethod
    def empty(cls) -> Self:
        """Return a diary of nobody."""
        return cls(*(schema.to_frame() for schema in (VISITS, ANCHORS, TAILS, EDITS, OWN_NAMES)))

    @classmethod
    def joined(cls, diaries: Sequence[Self]) -> Self:
        """Return the diaries of different people as one."""
        if len(diaries) == 1:
            return diaries[0]
        parts = map(pl.concat, zip(*(diary.parts for diary in diaries), strict=True))
        return cls(*(part.sort("user", maintain_order=True).rechunk() for part in parts))

    @property
    def parts(self) -> list[pl.DataFrame]:
        """Every frame, in order."""
        return [getattr(self, part.name) for part in fields(self)]

    def of(self, user: str) -> Self:
        """Return one person's diary, without copying it."""

        def theirs(part: pl.DataFrame) -> pl.DataFrame:
            if part.is_empty():
                return part
            if (users := part["user"])[0] == user == users[-1]:
                return part
            return part[users.search_sorted(user, "left") : users.search_sorted(user, "right")]

        return type(self)(*map(theirs, self.parts))

    def with_people(self, theirs: Mapping[str, Self]) -> Self:
        """Return this diary with some people's own in place of what it holds of them."""
        users = pl.Series(sorted(theirs), dtype=pl.String)

        def spliced(part: pl.DataFrame, *new: pl.DataFrame) -> pl.DataFrame:
            low, high = (part["user"].search_sorted(users, side) for side in ("left", "right"))
            kept = (part[start:stop] for start, stop in zip([0, *high], low, strict=False))
            pieces = itertools.chain.from_iterable(zip(kept, new, strict=True))
            return pl.concat([*pieces, part[high[-1] :]], rechunk=True)

        if not theirs:
            return self
        return type(self)(*map(spliced, self.parts, *(theirs[user].parts for user in users)))

    def without(self, users: list[str]) -> Self:
        """Return everybody else's diary."""
        return type(self)(*(part.filter(~pl.col("user").is_in(users)) for part in self.parts))


def with_waypoints(known: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Return waypoints with more. A new one replaces its person's of that name, or at that spot."""
    if new.is_empty():
        return known
    new = new.drop_nulls().filter(
        on_the_globe(), ~at_zero(), pl.col("name").str.strip_chars() != ""
    )
    both = pl.concat([known.join(new, on=["user", "name"], how="anti"), new[list(OWN_NAMES)]])
    return both.unique(["user", "lat", "lon"], keep="last").sort(pl.all())


def presence(diary: Diary) -> pl.DataFrame:
    """Return user, last_seen, staying and resting_from.

    These are each person's last fix, whether it is in a stay and, for a phone whose silence means
    rest, from when that stay can be relied on. Until then they may still be on the way.
    """
    return diary.tails[["user", "last_seen", "staying", "resting_from"]]


def describe(diary: Diary, ids: pl.Series, code: Ints) -> pl.DataFrame:
    """Return place, lat, lon, name and category for each id, given each visit's index into those.

    A found place is centred on its anchor, any other on its first visit with coordinates. Its name
    and category are those of its first visit that has any.
    """
    visits = diary.visits
    start = visits["start"].to_physical().to_numpy()

    def first_known(*columns: str) -> pl.DataFrame:
        rows = np.flatnonzero(visits[columns[0]].is_not_null())
        if not len(rows):
            return visits[list(columns)].clear(len(ids))
        earliest, first = np.full(len(ids), np.iinfo(np.int64).max), np.full(len(ids), -1)
        np.minimum.at(earliest, code[rows], start[rows])
        rows = rows[start[rows] == earliest[code[rows]]]
        np.maximum.at(first, code[rows], rows)
        return visits.select(pl.col(columns).gather(pl.Series(first).replace(-1, None)))

    parts = first_known("lat", "lon"), first_known("name"), first_known("category")
    places = ids.to_frame("place").hstack([column for part in parts for column in part])
    anchors = diary.anchors.filter(pl.col("known_as").is_null(), is_personal())[
        "place", "lat", "lon"
    ]
    return places.update(anchors, on="place") if anchors.height else places


def summarise(diary: Diary) -> pl.DataFrame:
    """Return place, lat, lon, radius_m, visits, dwell, name and category for each place visited.

    The radius holds the centres of all its visits, and dwell sums the durations that are known.
    """
    ids = diary.visits["place"].unique().sort()
    code = diary.visits["place"].cast(pl.Enum(ids)).to_physical().to_numpy().astype(np.int64)
    places, duration = describe(diary, ids, code), pl.col("end") - pl.col("start")
    from_centre = metres_between(pl.lit(places["lat"][code]), pl.lit(places["lon"][code]))
    totals = (
        diary.visits.with_columns(code=code, from_centre=from_centre)
        .group_by("code")
        .agg(
            radius_m=pl.max("from_centre"),
            visits=pl.len(),
            dwell=pl.when(duration.count() > 0).then(duration.sum()),
        )
    )
    columns = ("place", "lat", "lon", "radius_m", "visits", "dwell", "name", "category")
    return places.hstack(totals.sort("code")).select(columns)
