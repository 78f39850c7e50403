"""Visits as arrivals in streams. A stream is all that reaches a site, or that does from another."""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext import privacy
from wherenext.arrays import Floats, Ints, plain
from wherenext.calendars import local_calendar, read_clocks
from wherenext.errors import InputError
from wherenext.flow.sites import at_sites
from wherenext.flow.slots import Slotted, weekends
from wherenext.flow.traffic import Traffic
from wherenext.tables import seconds

#: A forecast reads no further back than this.
MEMORY = timedelta(days=365)
MAX_ROWS = 50_000_000
ENDS = ("origin", "destination")
_LONGEST_MOVE = timedelta(days=1)


class Events(NamedTuple):
    """Arrivals in time order."""

    stream: Ints
    user: Ints
    start: Floats
    clock: np.ndarray  # as `read_clocks` gives it

    def between(self, since: float, until: float) -> "Events":
        rows = slice(*np.searchsorted(self.start, [since, until]))
        return Events._make(column[rows] for column in self)


class Arrivals:
    """The arrivals from `since` to `until`, which forecasts may read or be checked against."""

    def __init__(self, traffic: Traffic, since: datetime, until: datetime) -> None:
        """Index the visits. People are counted once in each bin, and a bin begins at `until`."""
        self.settings = settings = traffic.settings
        self.weather = traffic.weather
        by_place, visits = settings.kind == "place", traffic.visits
        if not settings.moves:  # a move may have begun long before
            visits = visits.filter(pl.col("start") >= since)
        visits = visits.filter(pl.col("start") < until)
        closed = visits.filter(~pl.col("is_counted"))["place"].n_unique()
        self.closed_places = closed if by_place and not settings.moves else 0
        sites, site = at_sites(visits, settings, traffic.zones)
        self.calendar, self.time_zone = local_calendar(sites, since, until, settings.country)
        self.sites, self.pairs = sites.drop("utc_offset_min"), None

        person = pl.col("user").cast(pl.Categorical).to_physical()
        visits = visits.select(person, "place", "start", "end", stream=site)
        if settings.moves:
            self.pairs, visits = _moves(visits, since)
            self.time_zone = self.time_zone[self.pairs["destination"].to_numpy()]
        visits = visits.select("stream", "user", "start").drop_nulls()
        visits = visits.sort("start", maintain_order=True)
        if settings.people:
            in_bin = (seconds("start") - until.timestamp()) // settings.bin_s
            visits = visits.filter(pl.struct("stream", "user", in_bin).is_first_distinct())
        stream, user = plain(visits["stream"], np.int64), plain(visits["user"], np.int64)
        start = plain(visits.select(seconds("start"))["start"], np.float64)
        clock = read_clocks(self.calendar, self.time_zone[stream], start)
        self.events = Events(stream, user, start, clock)
        self._is_weekend = weekends(self.calendar)

    def before(self, origin: float) -> Events:
        """Return all that a forecast made at this instant may read."""
        return self.events.between(origin - MEMORY.total_seconds(), origin)

    def shown(self, past: Events) -> Ints:
        """Return the streams that the privacy rule lets a forecast show."""
        streams = privacy.crowded(past.stream, past.user, self.settings.min_people)
        if len(streams) * self.settings.bins > MAX_ROWS:
            raise InputError(
                f"{len(streams):,} rows for each of {self.settings.bins} bins are over "
                f"{MAX_ROWS:,}. Use longer bins, fewer hours or larger sites."
            )
        return streams

    def tally(
        self, stream: Ints, column: Ints, streams: Ints, columns: int, weight: Floats | None = None
    ) -> Floats:
        """Count events by stream and column, leaving out those beyond these streams and columns."""
        row = np.full(len(self.time_zone), -1)
        row[streams] = np.arange(len(streams))
        row = row[stream]
        kept = np.flatnonzero((row >= 0) & (column < columns))
        cell = row[kept] * columns + column[kept]
        counts = np.bincount(cell, None if weight is None else weight[kept], len(streams) * columns)
        return counts.astype(np.float64).reshape(len(streams), columns)

    def clocks(self, time_zones: Ints, instants: Floats) -> np.ndarray:
        """Return the local time of every instant in every time zone, as time zone by instant."""
        pairs = np.repeat(time_zones, len(instants)), np.tile(instants, len(time_zones))
        return read_clocks(self.calendar, *pairs).reshape(len(time_zones), len(instants))

    def times(self, time_zone: Ints, clock: np.ndarray) -> Slotted:
        """Return clocks as slots. A holiday is a day off that is not part of the weekend."""
        return Slotted.of(clock, clock["day_off"] & ~self._is_weekend[time_zone, clock["weekday"]])


def _moves(visits: pl.DataFrame, since: datetime) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the pairs of sites in order, and the moves, each with its pair as the `stream`.

    A visit without a site still stands between its neighbours, so no move is made up around it.
    """
    visits = visits.sort("user", "start", maintain_order=True)
    user, place, end = pl.col("user"), pl.col("place"), pl.col("end")
    # Among stays that mostly have an end, one without is where the track was lost.
    is_lost = end.is_null() & ((2 * end.is_not_null().cast(pl.Int32) - 1).cum_sum().over(user) > 0)
    left = pl.when(~is_lost).then(pl.coalesce("end", "start")).shift()
    is_move = (
        (user == user.shift())
        & (place != place.shift())
        & (pl.col("start") - left <= _LONGEST_MOVE)
    )
    moves = (
        visits.with_columns(origin=pl.col("stream").shift(), destination="stream")
        .filter(is_move, pl.col("start") >= since)
        .select("user", "start", *ENDS)
        .drop_nulls()
    )
    pairs = moves.select(ENDS).unique().sort(ENDS)
    return pairs, moves.join(pairs.with_row_index("stream"), ENDS, maintain_order="left")
