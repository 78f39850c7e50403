"""The visits that a predictor holds, kept ready for the replay as they change.

Indexing everybody takes time in proportion to the whole table. So a small update only sets its
people aside, and the index is rebuilt when a query would read something that it lacks.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wherenext import places as placing
from wherenext import privacy
from wherenext.arrays import NONE, Flags, Floats, Ints, offsets
from wherenext.calendars import utc_day
from wherenext.gazetteer import Details, Gazetteer, shared_details
from wherenext.personal import belongs_to, is_personal, refuse_claims
from wherenext.places import Diary, PlaceSettings, edits
from wherenext.prediction.details import show
from wherenext.prediction.hiding import hidden_keys
from wherenext.signals.needs import Needs
from wherenext.signals.timeline import Timeline
from wherenext.signals.world import Context, World
from wherenext.tables import History, seconds

_FEW_PEOPLE = 8


class People(NamedTuple):
    """Some people's visits, and what their last fixes say."""

    timeline: Timeline
    user: Ints
    first: Ints
    stop: Ints
    last_seen: Floats  # NaN without fixes
    staying: Flags
    resting_from: Floats  # NaN unless their phone's silence means rest


@dataclass
class _Changed:
    """One person as they are now, where the index has them as they were."""

    diary: Diary
    people: People | None = None
    gazetteer: Gazetteer | None = None
    earlier: Gazetteer | None = None  # from before the change, which it may have outlived


class Ledger:
    def __init__(
        self,
        diary: Diary,
        context: Context,
        needs: Needs,
        names: pl.DataFrame,
        world: World | None = None,
    ) -> None:
        self.context, self.needs, self.names = context, needs, names
        self.reset(diary)
        if world is not None:
            self.world = self._as_served(world)

    def reset(self, diary: Diary) -> None:
        """Hold this diary instead, and drop the index."""
        self._diary, self.visit_count = diary, diary.visits.height
        self.latest = _latest(diary)
        self._changed: dict[str, _Changed] = {}
        self._last_shown: dict[str, tuple[Gazetteer, bytes, dict[str, list[Any]]]] = {}
        self._crowd_changed_on = math.inf  # the first UTC day that the index has wrong
        for cache in ("world", "openings", "_indexed", "shared", "_shared_details", "_gazetteer"):
            self.__dict__.pop(cache, None)

    @property
    def diary(self) -> Diary:
        """Everybody's visits, as they are now."""
        self.merge()
        return self._diary

    def merge(self) -> None:
        """Bring the people who were set aside back into the table."""
        if self._changed:
            others = self._diary.without(list(self._changed))
            self.reset(Diary.joined([others, *(change.diary for change in self._changed.values())]))

    @cached_property
    def world(self) -> World:
        visits, trips = self._diary.visits, self._diary.trips
        return self._as_served(World(visits, self.context, self.needs, trips=trips))

    def _as_served(self, world: World) -> World:
        world.hidden = hidden_keys(self._diary, self.context)
        if self.needs.reads_others:
            world.around = world.around._replace(
                openings=self._knowing_homes(world.around.openings)
            )
        return world

    @cached_property
    def openings(self) -> privacy.Openings:
        """Which places in the index the privacy rule opens to people who have not been there."""
        if self.needs.reads_others:
            return self.world.around.openings
        return self._knowing_homes(self.world.find_openings(self._diary.visits))

    def _knowing_homes(self, openings: privacy.Openings) -> privacy.Openings:
        codes = self.context.places.codes
        homes = [codes[place] for place in declared_homes(self._diary) if place in codes]
        return openings.with_hindsight(np.array(homes, np.int64))

    def is_behind(self, days: Ints) -> bool:
        """Tell whether the index lacks visits that queries on these UTC days would count."""
        return self._crowd_changed_on < math.inf and bool((days > self._crowd_changed_on).any())

    def extend(self, history: History, settings: PlaceSettings) -> dict[str, int]:
        """Add history, and return how many rows were dropped for each reason."""
        dropped, latest = Counter[str](), self.latest or math.nan
        if history.visits.height:
            refuse_claims(history.visits, self.has_places)
        few = len(history.shards) <= 1 and len(people := placing.people_in(history)) <= _FEW_PEOPLE
        if not few:
            self.reset(placing.extend(self.diary, history, settings, dropped, latest))
        elif people:
            before = Diary.joined([self.diary_of(user) for user in people])
            after = placing.extend(before, history, settings, dropped, latest)
            self.visit_count += after.visits.height - before.visits.height
            self._note_crowd_change(before.visits, after.visits)
            self.latest = max(self.latest, _latest(after))
            for user in people:
                old = self._changed.get(user)
                known = (old.gazetteer or old.earlier) if old else None
                self._changed[user] = _Changed(after.of(user), earlier=known)
        return dict(+dropped)

    def _note_crowd_change(self, before: pl.DataFrame, after: pl.DataFrame) -> None:
        if self.needs.reads_others and not before.equals(after):
            differing = pl.concat([before, after]).unique(keep="none").filter(~is_personal())
            days = utc_day(differing.select(seconds("start")).to_numpy())
            if days.size:
                self._crowd_changed_on = min(self._crowd_changed_on, days.min())
            newcomers = set(after["user"].unique()) - set(before["user"].unique())
            if any(user in self.context.friends["user"] for user in newcomers):
                self._crowd_changed_on = -math.inf  # a newcomer's friends count from now on
            if days.size and self._is_any_open(privacy.homes_in(after)):
                self._crowd_changed_on = -math.inf  # a new home is closed at once

    def _is_any_open(self, places: pl.Series) -> bool:
        codes = self.context.places.codes
        known = [codes[place] for place in places if place in codes]
        return bool(known and self.openings.are_open(np.array(known)).any())

    def forget(self, user: str) -> list[str]:
        """Remove a person, and return the places that nobody else has visited."""
        theirs, rest = self.diary.of(user).visits["place"], self.diary.without([user])
        friends = self.context.friends.filter(pl.col("user") != user, pl.col("friend") != user)
        community = self.context.community.copy()
        community[np.arange(len(community)) == self.context.users.codes.get(user, NONE)] = NONE
        self.context = replace(self.context, friends=friends, community=community)
        self.reset(rest)
        visited = set(rest.visits["place"].unique())
        withdrawn = (place for place in self.context.places.codes if belongs_to(place, user))
        return sorted({*theirs, *withdrawn} - visited)

    def knows(self, user: str) -> bool:
        """Tell whether anything at all is held about a person."""
        diary, friends = self.diary_of(user), self.context.friends["user"]
        return any(part.height for part in diary.parts) or user in friends

    def has_places(self, user: str) -> bool:
        """Tell whether a person has personal places, or fixes that will give some."""
        diary = self.diary_of(user)
        return bool(diary.tails.height or diary.visits.select(is_personal().any()).item())

    def presence(self, user: str) -> tuple[int, datetime | None]:
        diary = self.diary_of(user)
        return diary.visits.height, next(iter(placing.presence(diary)["last_seen"]), None)

    def diary_of(self, user: str) -> Diary:
        return self._changed[user].diary if user in self._changed else self._diary.of(user)

    def everybody(self) -> People:
        """Return everybody who has a visit, in the order of their ids."""
        self.merge()
        columns: list[Any] = [column[self.world.people] for column in self._indexed[1:]]
        return People(self.world.timeline, *columns)

    def people(self, users: Sequence[str]) -> People:
        """Return these people, on a timeline of their own."""
        parts = [self._person(user) for user in users]
        if len(parts) == 1:
            return parts[0]
        timelines, user, _, sizes, *presence = zip(*parts, strict=True)
        starts = offsets(np.concatenate(sizes))
        return People(
            Timeline.joined(timelines),
            np.concatenate(user),
            starts[:-1],
            starts[1:],
            *map(np.concatenate, presence),
        )

    def _person(self, user: str) -> People:
        timeline, codes, first, stop, last_seen, staying, resting_from = self._indexed
        if change := self._changed.get(user):
            if change.people is None:
                own = self.world.encode(change.diary.visits, change.diary.trips)
                code = self.context.users.encode(change.diary.visits["user"][:1])
                fixes = _presence(change.diary).drop("user")
                change.people = _alone(
                    own, code[0] if len(code) else NONE, *next(fixes.iter_rows(), ())
                )
            return change.people
        number = self.context.users.codes.get(user, len(codes))
        if number >= len(codes):
            return _alone(timeline.take(slice(0)), NONE)
        own = timeline.take(slice(first[number], stop[number]))
        return _alone(own, number, last_seen[number], staying[number], resting_from[number])

    @cached_property
    def _indexed(self) -> People:
        """Everybody in the index, by code."""
        world, size = self.world, len(self.world.first)
        last_seen, staying = np.full(size, np.nan), np.zeros(size, np.bool_)
        resting_from = last_seen.copy()
        for user, *presence in _presence(self._diary).iter_rows():
            if (code := self.context.users.codes.get(user, size)) < size:
                last_seen[code], staying[code], resting_from[code] = presence
        rows = np.arange(size), world.first, world.stop
        return People(world.timeline, *rows, last_seen, staying, resting_from)

    @cached_property
    def shared(self) -> pl.DataFrame:
        """What everybody's visits say of each place in the index, by code."""
        codes = self.world.timeline.place
        ids = self.context.places.decode(np.arange(len(self.context.places)))
        return shared_details(self._diary, self.names, ids, codes)

    @cached_property
    def _shared_details(self) -> Details:
        return Details.of(self.shared)

    @cached_property
    def _gazetteer(self) -> Gazetteer:
        return Gazetteer(self._diary, self.names, self.world.timeline.place)

    def known(self, user: str | None) -> tuple[Diary, Gazetteer]:
        """Return the diary and the gazetteer of one person, or of everybody."""
        if user is None:
            return self.diary, self._gazetteer
        change = self._changed.get(user) or _Changed(self.diary_of(user))
        if change.earlier and not change.gazetteer and change.earlier.holds_for(change.diary):
            change.gazetteer = change.earlier
        if change.gazetteer is None:
            codes, crowded = self._person(user).timeline.place, self._gazetteer.crowded
            change.gazetteer = Gazetteer(change.diary, self.names, codes, crowded)
        return change.diary, change.gazetteer

    def details(self, users: Sequence[str], whose: Ints, codes: Ints) -> dict[str, list[Any]]:
        """Return what is shown of each place to the one of the users that `whose` picks for it."""
        if len(users) == 1:
            return self.details_for(users[0], codes)
        self.merge()
        own = self._gazetteer
        people = np.array([own.number(user) for user in users], np.int64)
        return show(own, people[whose], codes, self._shared_details, self._are_open)

    def details_for(self, user: str, codes: Ints) -> dict[str, list[Any]]:
        """Return the same for one person, who may have changed since the index was made."""
        own = self.known(user)[1] if user in self._changed else self._gazetteer
        last = self._last_shown.get(user)
        if last is None or last[:2] != (own, codes.tobytes()):
            people = np.full(len(codes), own.number(user))
            shown = show(own, people, codes, self._shared_details, self._are_open)
            last = self._last_shown[user] = own, codes.tobytes(), shown
        return last[2]

    def _are_open(self, codes: Ints) -> Flags:
        return self.openings.are_open(codes)  # which is slow to work out, and seldom needed


def declared_homes(diary: Diary) -> list[str]:
    """Return the places that people have said are their homes."""
    return edits.stated(diary).filter(privacy.is_called_home("label", "name"))["place"].to_list()


def _presence(diary: Diary) -> pl.DataFrame:
    return placing.presence(diary).with_columns(seconds("last_seen"), seconds("resting_from"))


def _alone(
    timeline: Timeline,
    code: int,
    last_seen: float = np.nan,
    staying: bool = False,
    resting_from: float = np.nan,
) -> People:
    user, first, stop = np.array([[code], [0], [len(timeline.place)]], np.int64)
    presence = np.array([last_seen]), np.array([staying]), np.array([resting_from])
    return People(timeline, user, first, stop, *presence)


def _latest(diary: Diary) -> float:
    return float(diary.visits.select(seconds("start").max()).fill_nan(0).item() or 0)
