"""Everybody's visits as they once were, indexed for queries. Each part is made when needed."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from wherenext import privacy
from wherenext.arrays import NONE, Flags, Ints
from wherenext.gazetteer import Details, Gazetteer, shared_details
from wherenext.places import Diary, edits
from wherenext.prediction.hiding import hidden_keys
from wherenext.prediction.people import People, presence_s
from wherenext.signals.needs import Needs
from wherenext.signals.resuming import Replays
from wherenext.signals.timeline import Timeline
from wherenext.signals.world import Context, World

#: Held while a world or its numbering is added to, which a post and an answer may do at once.
GROWING = threading.Lock()


@dataclass(eq=False)
class DiaryIndex:
    diary: Diary
    context: Context
    needs: Needs
    names: pl.DataFrame
    replays: Replays = field(default_factory=Replays)

    def adopt(self, world: World) -> None:
        """Use a world that has been made of this diary already."""
        self.world = self._as_served(world)

    @property
    def is_begun(self) -> bool:
        """Whether any work would be lost with this index."""
        return "world" in self.__dict__

    def prepare(self) -> None:
        """Make every part now."""
        self.gazetteer.prepare()
        _ = self._by_code, self.openings, self.shared_details, self.gazetteer.visitors
        _ = self.context.users.codes, self.context.places.codes

    @cached_property
    def world(self) -> World:
        visits, trips = self.diary.visits, self.diary.trips
        return self._as_served(World(visits, self.context, self.needs, trips=trips))

    def _as_served(self, world: World) -> World:
        world.hidden = hidden_keys(self.diary, self.context)
        if self.needs.reads_others:
            openings = self._closing(world.around.openings, declared_homes(self.diary))
            world.around = world.around._replace(openings=openings)
        return world

    def encode(self, user: str, visits: pl.DataFrame, diary: Diary) -> tuple[int, Timeline]:
        """Return a person's code, and a timeline of some visits of their newer diary."""
        world = self.world
        with GROWING:
            code = self.context.users.encode(pl.Series([user]))[0] if visits.height else NONE
            return code, world.encode(visits, diary.trips)

    def codes_of(self, places: pl.Series) -> Ints:
        """Return the codes of places, which may be new."""
        with GROWING:
            return self.context.places.encode(places)

    @cached_property
    def openings(self) -> privacy.Openings:
        """Which places the privacy rule opens to people who have not been there."""
        if self.needs.reads_others:
            return self.world.around.openings
        openings = self.world.find_openings(self.diary.visits)
        return self._closing(openings, declared_homes(self.diary))

    def are_open(self, codes: Ints) -> Flags:
        return self.openings.are_open(codes)

    def close(self, homes: list[str]) -> None:
        """Close open places that have since turned out to be homes."""
        self.openings = self._closing(self.openings, homes)
        if self.needs.reads_others:
            with GROWING:
                self.world.around = self.world.around._replace(openings=self.openings)

    def _closing(self, openings: privacy.Openings, homes: list[str]) -> privacy.Openings:
        codes = [self.context.places.codes.get(place, NONE) for place in homes]
        return openings.with_hindsight(np.array([one for one in codes if one != NONE], np.int64))

    def everybody(self) -> People:
        """Return everybody who has a visit, in the order of their ids."""
        return self._by_code.take(self.world.people)

    def people(self, users: Sequence[str]) -> People:
        """Return some people, on everybody's timeline."""
        return self._by_code.take(np.array([self._code(user) for user in users]))

    def count_of(self, user: str) -> int:
        code = self._code(user)
        return int(self._by_code.stop[code] - self._by_code.first[code])

    def person(self, user: str) -> People:
        """Return one person, on a timeline of their own."""
        timeline, _, first, stop, last_seen, staying, resting_from = self._by_code
        code = self._code(user)
        own = timeline.take(slice(first[code], stop[code]))
        return People.alone(own, code, last_seen[code], staying[code], resting_from[code])

    def _code(self, user: str) -> int:
        strangers = len(self._by_code.user) - 1
        code = self.context.users.codes.get(user, strangers)
        return code if code < strangers else NONE

    @cached_property
    def _by_code(self) -> People:
        """Everybody, and a last row for a stranger."""
        world, size = self.world, len(self.world.first)
        last_seen, staying = np.full(size + 1, np.nan), np.zeros(size + 1, np.bool_)
        resting_from = last_seen.copy()
        for user, *presence in presence_s(self.diary).iter_rows():
            if (code := self.context.users.codes.get(user, size)) < size:
                last_seen[code], staying[code], resting_from[code] = presence
        rows = np.append(np.arange(size), NONE), np.append(world.first, 0), np.append(world.stop, 0)
        return People(world.timeline, *rows, last_seen, staying, resting_from)

    @cached_property
    def shared(self) -> pl.DataFrame:
        """What everybody's visits say of each place, by code."""
        codes = self.world.timeline.place
        ids = self.context.places.decode(np.arange(len(self.context.places)))
        return shared_details(self.diary, self.names, ids, codes)

    @cached_property
    def shared_details(self) -> Details:
        return Details.of(self.shared)

    @cached_property
    def gazetteer(self) -> Gazetteer:
        return Gazetteer(self.diary, self.names, self.world.timeline.place)


def declared_homes(diary: Diary) -> list[str]:
    """Return the places that people have said are their homes."""
    return edits.stated(diary).filter(privacy.is_called_home("label", "name"))["place"].to_list()
