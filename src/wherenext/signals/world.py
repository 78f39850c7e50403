"""Everybody's visits, indexed for the replay. It is all a cache: the visits table is the truth."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from wherenext import execution, privacy
from wherenext.arrays import Flags, Floats, Ints, hashed, offsets, plain
from wherenext.calendars import build_calendar, utc_day, zone_names
from wherenext.localtime import country_of
from wherenext.personal import is_personal
from wherenext.places.trips import NO_TRIPS
from wherenext.signals import social
from wherenext.signals.census import Census
from wherenext.signals.linking import Trips, with_trips
from wherenext.signals.logs import build_crowd
from wherenext.signals.memory import MAX_CANDIDATES
from wherenext.signals.needs import Batch, Needs
from wherenext.signals.replay import Absorbed, Surroundings, make_room, replay
from wherenext.signals.timeline import Queries, Timeline
from wherenext.signals.window import Window, first_known
from wherenext.tables import FRIENDS, WEATHER, seconds
from wherenext.vocabulary import Vocabulary

Result = TypeVar("Result")

_SMALLEST_CHUNK, _LARGEST_CHUNK = 128, 1024


@dataclass(frozen=True)
class Context:
    """What is known besides the visits, and the numbering that a model's weights rely on."""

    friends: pl.DataFrame = field(default_factory=FRIENDS.to_frame)  # as `social.mutual` lists them
    weather: pl.DataFrame = field(default_factory=WEATHER.to_frame)
    country: str | None = None
    users: Vocabulary = field(default_factory=Vocabulary)
    places: Vocabulary = field(default_factory=Vocabulary)
    community: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    min_people: int = privacy.MIN_PEOPLE  # the visitors that open a place to others


class World:
    """A visits table, sorted by person and time, as the replay reads it."""

    def __init__(
        self,
        visits: pl.DataFrame,
        context: Context,
        needs: Needs,
        training: Flags | None = None,
        trips: Trips | None = None,
    ) -> None:
        """Index the visits. Given `training` rows, find people's communities from those."""
        self.needs, self.context = needs, context
        self.zones, self.categories = Vocabulary(), Vocabulary()
        runs = visits["user"].rle().struct.unnest()
        self.people, starts = context.users.encode(runs["value"]), offsets(runs["len"].to_numpy())
        self.user = np.repeat(self.people, np.diff(starts))
        self.first, self.stop = np.zeros((2, len(context.users)), np.int64)
        self.first[self.people], self.stop[self.people] = starts[:-1], starts[1:]
        self.hidden = np.zeros(0, np.int64)  # person << 32 | place, for those not to be listed
        self.window: Window = None  # of each person's visits, for the queries that it asks
        self.years = (9999, 0)
        self._calendar_key: object = None
        self.timeline = self.encode(visits, trips)

        shared = np.zeros(visits.height, np.bool_)
        if needs.reads_others:
            shared = ~visits.select(is_personal()).to_series().to_numpy()
        friends = context.friends if needs.reads_others else context.friends.clear()
        graph, community = social.build_graph(friends, context.users), context.community
        if training is not None and needs.communities:
            known = self.user[training], self.timeline.place[training], shared[training]
            community = social.find_communities(graph, *known, len(context.users))
            self.context = replace(context, community=community)
        crowd = build_crowd(self.timeline, self.user, shared, self._calendar, community)
        openings = self.find_openings(visits) if needs.reads_others else privacy.ALL_CLOSED
        self.around = Surroundings(self._calendar, crowd, graph, openings)
        self.census = Census(self.timeline, self.user, shared, self._calendar)

    def find_openings(self, visits: pl.DataFrame) -> privacy.Openings:
        """Apply the privacy rule to the visits that this world was made from."""
        return privacy.find_openings(
            visits, self.user, self.timeline.place, self.context.min_people
        )

    @property
    def countries(self) -> list[str]:
        """The countries whose holidays apply."""
        found = (self.context.country or country_of(zone) for zone in self.zones.codes)
        return sorted({country for country in found if country})

    def narrowed(self, needs: Needs) -> "World":
        """Return this world for a model that needs no more than it was built for."""
        world = self.on(self.timeline)
        world.needs = needs
        if not needs.communities:
            crowd = self.around.crowd._replace(community=np.zeros(0, np.int64))
            world.around = self.around._replace(crowd=crowd)
        return world

    def on(self, timeline: Timeline) -> "World":
        """Return these surroundings with other visits to replay."""
        world = object.__new__(World)  # several times as quick as `copy`
        world.__dict__ = self.__dict__ | {"timeline": timeline}
        return world

    def encode(self, visits: pl.DataFrame, trips: Trips | None = None) -> Timeline:
        """Turn visits into arrays. They may be newer than this world; the calendar then grows."""
        if self.needs.reads_clock and visits.height:
            zone = self.zones.encode(zone_names(visits))
            years = visits["start"].dt.year().to_numpy()
            self.years = (
                min(self.years[0], int(years.min())),
                max(self.years[1], int(years.max()) + 1),
            )
        else:
            zone = np.zeros(visits.height, np.int64)
        if self._calendar_key != (key := (len(self.zones), self.years)):
            zones = list(self.zones.codes)
            span = self.years if zones else (2000, 2000)
            self._calendar = build_calendar(zones, span, self.context.country, self.context.weather)
            if self._calendar_key is not None:
                self.around = self.around._replace(calendar=self._calendar)
            self._calendar_key = key
        until = seconds("end") if visits["end"].count() else "end"
        start, end, lat, lon = visits.select(seconds("start"), until, "lat", "lon")
        ends, no_trips = plain(end, np.float64), np.zeros(visits.height, np.int64)
        timeline = Timeline(
            place=self.context.places.encode(visits["place"]),
            start=plain(start, np.float64),
            end=ends,
            lat=plain(lat, np.float64),
            lon=plain(lon, np.float64),
            zone=zone,
            category=self.categories.encode(visits["category"]),
            left=ends,
            trip_first=no_trips,
            trip_stop=no_trips,
            points=NO_TRIPS,
        )
        return with_trips(timeline, visits, trips or {})

    def ask(self, rows: Ints, mode: str = "hidden", strangers_at: float = np.inf) -> Queries:
        """Ask for these visits, each from the end of the one before it.

        Mode "given" reveals the target's start. Mode "live" asks partway through the visit before,
        or through the wait after a check-in; "waiting" always asks during that wait. A first visit
        is asked for at `strangers_at`, or at its own start if that is earlier.
        """
        timeline, user = self.timeline, self.user[rows]
        first, target = self.first[user], timeline.start[rows]
        has_past = rows > first
        now = np.where(has_past, timeline.last_known(rows - 1), np.fmin(target, strangers_at))
        ongoing = np.zeros(len(rows), np.bool_)
        if mode in ("live", "waiting"):
            ongoing = has_past & ~np.isnan(timeline.end[rows - 1]) & (mode == "live")
            since = np.where(ongoing, timeline.start[rows - 1], now)
            cut = since + hashed(since) * (np.where(ongoing, now, target) - since)
            now = np.where(has_past, cut, now)
        at = target if mode == "given" else np.full(len(rows), np.nan)
        first = self._first_known(rows, now)
        return Queries(user, first, rows, now, at, ongoing, utc_day(np.fmin(now, target)))

    def ask_at(self, rows: Ints, now: Floats) -> Queries:
        """Ask for these visits at instants after the start of the visit before each."""
        first, ongoing = self._first_known(rows, now), self.timeline.left[rows - 1] > now
        return self.ask(rows)._replace(first=first, now=now, ongoing=ongoing, day=utc_day(now))

    def _first_known(self, rows: Ints, now: Floats) -> Ints:
        if self.window is None:
            return self.first[self.user[rows]]
        return first_known(self.window, self.first[self.user], self.timeline.start, rows, now)

    def replay(
        self, queries: Queries, timeline: Timeline | None = None, kept: Absorbed | None = None
    ) -> Batch:
        """Return the candidates and signals of a few queries, on this timeline or another.

        `kept` holds the first visits of the queries' one person, and absorbs the rest.
        """
        timeline, plan, kept = timeline or self.timeline, self.needs.plan, kept or _no_room()
        starts = np.zeros(queries.size + 1, np.int64)
        places = np.empty(queries.size * MAX_CANDIDATES, np.int64)
        values = np.empty((len(places), plan.width), np.float32)
        replay(timeline, queries, self.around, plan, kept, starts, places, values)
        used = starts[-1]
        found = starts, places[:used], values[:used], self.needs.columns
        return Batch(timeline, queries, *found, self.around, self.census)

    def map(
        self, function: Callable[..., Result], queries: Queries, *shared: Any, label: str
    ) -> Iterator[Result]:
        """Yield `function(batch, *shared)` for consecutive chunks of the queries, in parallel."""
        share = -(-queries.size // execution.cores())
        size = min(max(share, _SMALLEST_CHUNK), _LARGEST_CHUNK)
        chunks = [queries.take(slice(low, low + size)) for low in range(0, queries.size or 1, size)]
        return execution.run(_apply, chunks, self, function, *shared, label=label)


@functools.cache
def _no_room() -> Absorbed:
    return make_room(Needs().plan, 0, 0)


def _apply(queries: Queries, world: World, function: Callable[..., Result], *shared: Any) -> Result:
    return function(world.replay(queries), *shared)
