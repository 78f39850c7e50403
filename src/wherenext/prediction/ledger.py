"""The visits that a predictor holds, kept ready for the replay as they change.

Indexing everybody takes time in proportion to the whole table. So a small update only sets its
people aside, and the index is made again when a query would read something that it lacks.
"""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from wherenext import places as placing
from wherenext.arrays import NONE, Ints
from wherenext.gazetteer import Gazetteer
from wherenext.personal import belongs_to, is_personal, refuse_claims
from wherenext.places import Diary, PlaceSettings
from wherenext.places.cleaning import Dropped
from wherenext.places.dates import starts_s
from wherenext.places.excerpts import Excerpt
from wherenext.prediction.aside import Aside, common_start
from wherenext.prediction.details import show
from wherenext.prediction.indexing import DiaryIndex
from wherenext.prediction.lag import Lag
from wherenext.prediction.people import People
from wherenext.signals.needs import Needs
from wherenext.signals.world import Context, World
from wherenext.tables import History

#: An update of more people, or a question about more, is worth a new index.
_FEW_PEOPLE = 8


class Ledger:
    """An index of everybody, and the people who have changed since.

    Attributes:
        is_pinned: The index is never made again, and answers make do with it. Any threads may then
            ask, while one extends the ledger.
        was_missed: An answer has had to make do.
    """

    def __init__(
        self,
        diary: Diary,
        context: Context,
        needs: Needs,
        names: pl.DataFrame,
        world: World | None = None,
    ) -> None:
        self.context, self.needs, self.names = context, needs, names
        self.is_pinned = self.was_missed = False
        self.reset(diary, world)

    def reset(self, diary: Diary, world: World | None = None) -> None:
        """Hold this diary instead, with a new index."""
        self.index = DiaryIndex(diary, self.context, self.needs, self.names)
        if world is not None:
            self.index.adopt(world)
        self.aside: dict[str, Aside] = {}
        self._lag = Lag(self.index)
        self.visit_count, self.latest = diary.visits.height, _latest(diary.visits)

    def pin(self) -> None:
        """Index everybody in full, for the last time."""
        self.merge()
        self.index.prepare()
        self.is_pinned = True

    def copy(self) -> "Ledger":
        """Return, at once, a ledger of the same visits, which has yet to make its own index."""
        twin = copy.copy(self)
        users, places = self.context.users.copy(), self.context.places.copy()
        twin.context = replace(self.context, users=users, places=places)
        twin.index = DiaryIndex(self.index.diary, twin.context, self.needs, self.names)
        twin.aside = {
            user: Aside(user, old.excerpt, twin.index) for user, old in self.aside.items()
        }
        twin._lag = Lag(twin.index)
        twin._lag.last_day, twin.is_pinned, twin.was_missed = -math.inf, False, False
        return twin

    @property
    def diary(self) -> Diary:
        """Everybody's visits, as they are now."""
        self.merge()
        return self._joined()

    def merge(self) -> None:
        """Bring the people who were set aside back into the table, unless the index is pinned."""
        if self.aside and not self.is_pinned:
            self.reset(self._joined())

    def _joined(self) -> Diary:
        theirs = {user: one.excerpt.whole() for user, one in self.aside.copy().items()}
        return self.index.diary.with_people(theirs)

    def catch_up(self, days: Ints) -> bool:
        """Merge, if the index lacks what queries on these UTC days would read. Tell if it did."""
        last_day = self._lag.last_day
        if last_day == math.inf or not self.aside or days.max(initial=-(2**40)) <= last_day:
            return False
        self.was_missed = self.is_pinned
        self.merge()
        return not self.is_pinned

    def check(self, history: History) -> None:
        """Refuse what may not be added."""
        if history.visits.height:
            refuse_claims(history.visits, self.has_places)

    def extend(self, history: History, settings: PlaceSettings) -> dict[str, int]:
        """Add history, and return how many rows were dropped for each reason."""
        self.check(history)
        dropped, people = Counter[str](), None
        if len(history.shards) <= 1 or self.is_pinned:
            history = replace(history, shards=[shard().clone for shard in history.shards])
            people = placing.people_in(history)
        if people is None or (len(people) > _FEW_PEOPLE and not self.is_pinned):
            self.reset(self._extended(self.diary, history, settings, dropped))
        elif people and not (len(people) == 1 and self._add(people[0], history, settings, dropped)):
            before = {user: self.diary_of(user) for user in people}
            after = self._extended(Diary.joined([*before.values()]), history, settings, dropped)
            for user, old in before.items():
                new = after.of(user)
                same = common_start(old.visits, new.visits)
                self._set_aside(user, Excerpt.of(new), same, len(people) <= _FEW_PEOPLE)
        return dict(+dropped)

    def _add(self, user: str, history: History, settings: PlaceSettings, dropped: Dropped) -> bool:
        """Add one person's news to the excerpt of their diary. Tell whether that was enough."""
        if user not in self.aside or not (old := self.aside[user].excerpt).can_take(history):
            return False
        left_out = Counter[str]()
        new = Excerpt(self._extended(old.diary, history, settings, left_out), old.past)
        if not old.is_intact_in(new.diary):
            return False
        dropped.update(left_out)
        self._set_aside(user, new, old.past.visits.height + common_start(old.recent, new.recent))
        return True

    def _extended(
        self, diary: Diary, history: History, settings: PlaceSettings, dropped: Dropped
    ) -> Diary:
        return placing.extend(diary, history, settings, dropped, self.latest or math.nan)

    def _set_aside(self, user: str, excerpt: Excerpt, same: int, may_prepare: bool = True) -> None:
        old, new = self._as_aside(user), Aside(user, excerpt, self.index)
        before, after = (one.excerpt.with_all_visits.visits for one in (old, new))
        if may_prepare and (self.is_pinned or old.is_prepared):
            new.prepare(old, same)
        if not before.height == after.height == same:
            self._lag.note(user, before, after, same)
        self.aside[user] = new
        self.visit_count += after.height - before.height
        if (last := _latest(after[-1:])) < _latest(before[-1:]) == self.latest:  # it was withdrawn
            others = self.index.diary.visits.filter(~pl.col("user").is_in(list(self.aside)))
            tables = [others, *(one.excerpt.diary.visits for one in self.aside.values())]
            self.latest = max(map(_latest, tables))
        self.latest = max(self.latest, last)

    def _as_aside(self, user: str) -> Aside:
        return self.aside.get(user) or Aside(user, Excerpt(self.index.diary.of(user)), self.index)

    def forget(self, user: str) -> list[str]:
        """Remove a person, and return the places that nobody else has visited."""
        theirs, rest = self.diary.of(user).visits["place"], self.diary.without([user])
        friends = self.context.friends.filter(pl.col("user") != user, pl.col("friend") != user)
        community = self.context.community.copy()
        community[np.arange(len(community)) == self.context.users.codes.get(user, NONE)] = NONE
        self.context = replace(self.context, friends=friends, community=community)
        self.reset(rest)
        withdrawn = (place for place in self.context.places.codes if belongs_to(place, user))
        suspects, visited = list({*theirs, *withdrawn}), rest.visits["place"]
        return sorted({*suspects} - {*visited.filter(visited.is_in(suspects)).unique()})

    def knows(self, user: str) -> bool:
        """Tell whether anything at all is held about a person."""
        parts = self._as_aside(user).excerpt.diary.parts
        return any(part.height for part in parts) or user in self.context.friends["user"]

    def has_places(self, user: str) -> bool:
        """Tell whether a person has personal places, or fixes that will give some."""
        diary = self._as_aside(user).excerpt.diary
        return bool(diary.tails.height or diary.visits.select(is_personal().any()).item())

    def presence(self, user: str) -> tuple[int, datetime | None]:
        excerpt = self._as_aside(user).excerpt
        return excerpt.visit_count, next(iter(placing.presence(excerpt.diary)["last_seen"]), None)

    def diary_of(self, user: str) -> Diary:
        return self._as_aside(user).excerpt.whole()

    def visits_of(self, user: str) -> pl.DataFrame:
        return self._as_aside(user).excerpt.with_all_visits.visits

    def count_of(self, user: str) -> int:
        """Return a person's number of visits, in a microsecond."""
        one = self.aside.get(user)
        return one.excerpt.visit_count if one else self.index.count_of(user)

    def everybody(self) -> People:
        """Return everybody who has a visit, in the order of their ids."""
        self.merge()
        return self.index.everybody()

    def people(self, users: Sequence[str]) -> People:
        """Return these people. One alone has a timeline of their own."""
        if len(users) > _FEW_PEOPLE or not self.index.is_begun:
            self.merge()
        aside, indexed = self.aside, self.index.person
        if len(users) > 1 and aside.keys().isdisjoint(users):
            return self.index.people(users)
        return People.joined([aside[one].people if one in aside else indexed(one) for one in users])

    def known(self, user: str | None) -> tuple[Diary, Gazetteer]:
        """Return the diary and the gazetteer of one person, or of everybody. Tails may be cut."""
        if user is None:
            return self.diary, self.index.gazetteer
        person = self._as_aside(user)
        return person.excerpt.with_all_visits, person.gazetteer

    def entries(self, users: Sequence[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return these people's rows of the gazetteer, and their anchors."""
        aside = [self.aside[user] for user in set(users) if user in self.aside]
        is_indexed = pl.col("user").is_in(list(set(users) - {one.user for one in aside}))
        index = self.index
        tables = [index.gazetteer.table.filter(is_indexed), *(one.gazetteer.table for one in aside)]
        anchors = [one.excerpt.diary.anchors for one in aside]
        return pl.concat(tables), pl.concat([index.diary.anchors.filter(is_indexed), *anchors])

    def details(self, users: Sequence[str], whose: Ints, codes: Ints) -> dict[str, list[Any]]:
        """Return what is shown of each place to the one of the users that `whose` picks for it."""
        if len(users) == 1:
            return self._details_for(users[0], codes)
        own = self.index.gazetteer
        people = np.array([own.number(user) for user in users], np.int64)[whose]
        shown = show(own, people, codes, self.index.shared_details, self.index.are_open)
        for number, user in enumerate(users if self.aside else ()):
            if user in self.aside:
                rows = np.flatnonzero(whose == number)
                for name, values in self._details_for(user, codes[rows]).items():
                    for row, value in zip(rows.tolist(), values, strict=True):
                        shown[name][row] = value
        return shown

    def _details_for(self, user: str, codes: Ints) -> dict[str, list[Any]]:
        index = self.index
        own = self.aside.get(user, index).gazetteer
        people = np.full(len(codes), own.number(user))
        return show(own, people, codes, index.shared_details, index.are_open)


def _latest(visits: pl.DataFrame) -> float:
    return float(starts_s(visits).max()) if visits.height else 0.0
