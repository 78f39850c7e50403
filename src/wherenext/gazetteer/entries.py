"""An entry for each person and each place that they have visited, from their own history alone."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wherenext.arrays import NONE, Flags, Floats, Ints, ranges
from wherenext.gazetteer import phrases
from wherenext.gazetteer.labels import find_labels, without_crowded
from wherenext.gazetteer.naming import NAME_REACH_M, named
from wherenext.geo import km_between
from wherenext.places import Diary, edits, presence
from wherenext.vocabulary import Vocabulary

#: A venue of check-ins is a point, so a name from further off is a neighbour's.
_VENUE_REACH_M = 50.0
#: Habits are summed up when first asked for, and for this many entries at a time.
_BLOCK = 8192
#: A habit is that of so many of the latest visits to the place.
HABIT_VISITS = 200
_KEY = ["user", "place"]


class Details(NamedTuple):
    """What is shown of places, as columns. Unknown text is None, and an unknown number NaN."""

    name: Any
    label: Any
    lat: Floats
    lon: Floats
    category: Any
    is_known: Flags  # a column for each of the others

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Details":
        """Take the columns from a table, with a last row of unknowns for NONE to index."""

        def array(column: pl.Series) -> Any:
            if (is_text := column.dtype == pl.String) and not column.count():
                return np.full(len(column) + 1, None)
            return np.append(column.to_numpy(), np.array([None if is_text else np.nan]))

        columns = table[list(cls._fields[:-1])]
        is_known = np.zeros((table.height + 1, columns.width), np.bool_)
        for flags, column in zip(is_known[:-1].T, columns, strict=True):
            flags[:] = column.is_not_null() if 0 < column.count() < len(flags) else column.count()
        return cls._make([*map(array, columns), is_known])

    def take(self, rows: Ints) -> "Details":
        return Details._make([column[rows] for column in self])


class Gazetteer:
    """The places of the people in a diary, as each of them knows them.

    Attributes:
        table: The entries, by person: user, place, name, label, lat, lon, category, visits and
            hidden.
        crowded: The labels that the crowd at a place refutes.
    """

    def __init__(
        self,
        diary: Diary,
        names: pl.DataFrame,
        codes: Ints | None = None,
        crowded: Collection[tuple[str, str]] | None = None,
        order: Ints | None = None,
    ) -> None:
        """Index a diary.

        Args:
            diary: One person, or many.
            names: Name, lat and lon, for everybody.
            codes: The number of each visit's place, to `find` entries by.
            crowded: If the diary holds only some people, what a gazetteer of everybody found.
            order: Nearly the order of the visits by person, code and time, to sort them sooner.
        """
        visits = self._visits = _steadied(diary)
        self._given = diary.anchors, diary.edits, diary.waypoints
        runs = visits["user"].rle().struct.unnest()
        self._numbers = {user: number for number, user in enumerate(runs["value"])}
        person = np.repeat(np.arange(runs.height), runs["len"].to_numpy())
        keys = person << 32 | (Vocabulary().encode(visits["place"]) if codes is None else codes)
        self._order = (
            np.argsort(keys, kind="stable")
            if order is None
            else order[np.argsort(keys[order], kind="stable")]
        )
        keys = keys[self._order]
        self._starts = np.append(np.flatnonzero(np.diff(keys, prepend=-1)), len(keys))
        self._keys = keys[self._starts[:-1]]
        self._person = self._keys >> 32
        self._habits = np.zeros((len(self._keys) + 1, phrases.HABIT_NUMBERS), np.int32)
        self._lacks_habit = np.append(np.ones(len(self._keys), np.bool_), False)

        labels, found = find_labels(visits)
        self.crowded = found if crowded is None else crowded
        self.table = self._entries(diary, names, without_crowded(labels, self.crowded))

    def number(self, user: str) -> int:
        """Return a person's number. All who have no visit share the one after the last."""
        return self._numbers.get(user, len(self._numbers))

    def revised(self, diary: Diary, names: pl.DataFrame, codes: Ints, same: int) -> "Gazetteer":
        """Return the gazetteer of one person after a change that left `same` first visits alone."""
        same = max(min(same, self._visits.height - 1), 0)  # the last may have been steadied
        if self._holds_for(diary, same):
            return self
        is_same = self._order < same
        order = np.append(self._order[is_same], np.arange(same, len(codes)))
        new = Gazetteer(diary, names, codes, self.crowded, order)
        known = self.find(new._person, new._keys)
        is_changed = np.append(self._order[self._starts[1:] - 1] >= same, True)[known]
        is_changed |= new._order[new._starts[1:] - 1] >= same
        new._habits[:-1], new._lacks_habit[:-1] = self._habits[known], self._lacks_habit[known]
        new._lacks_habit[:-1] |= is_changed
        return new

    def _holds_for(self, diary: Diary, same: int) -> bool:
        """Tell whether one person's diary has gained nothing but minutes of the stay under way."""
        if not diary.visits.height == self._visits.height == same + 1:
            return False
        old, new = (visits.row(same, named=True) for visits in (self._visits, diary.visits))
        if presence(diary)["staying"].any() and new["end"]:
            new["end"] = max(new["end"].replace(minute=0, second=0, microsecond=0), new["start"])
        given = zip(self._given, (diary.anchors, diary.edits, diary.waypoints), strict=True)
        return new | {"lat": old["lat"], "lon": old["lon"]} == old and all(
            one is other or one.equals(other) for one, other in given
        )

    def prepare(self) -> None:
        """Work out now what would be when first asked for."""
        self._sum_up(np.flatnonzero(self._lacks_habit))
        _ = self._landmarks

    @cached_property
    def visitors(self) -> Ints:
        """How many people have been to each place, by code."""
        return np.bincount(self._keys & (2**32 - 1))

    def find(self, people: Ints, codes: Ints) -> Ints:
        """Return the entry of each person for each place, or NONE if they have not been there."""
        if not len(self._keys):
            return np.full(len(codes), NONE)
        keys = people << 32 | codes
        rows = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[rows] == keys, rows, NONE)

    @cached_property
    def details(self) -> Details:
        """The table as arrays, which are much quicker for a few rows."""
        return Details.of(self.table)

    def describe(self, people: Ints, rows: Ints, places: Details) -> list[str]:
        """Word each place for a person, given its entry or NONE, and what is shown of it."""
        details, (home, work) = self.details, self._landmarks[:, people]
        home, work = np.where(rows == home, NONE, home), np.where(rows == work, NONE, work)
        home_km, work_km = (
            km_between(places.lat, places.lon, details.lat[mark], details.lon[mark])
            for mark in (home, work)
        )
        mark = np.where(work_km < home_km, work, home)
        ways = phrases.bearings(places.lat, places.lon, details.lat[mark], details.lon[mark])
        habits = map(phrases.habit, *self._habits_of(rows).T.tolist())
        parts = places.category, ways, details.label[mark], details.name[mark], habits
        return [
            (f"{kind}, " if kind else "")
            + (f"{way} {label or name or 'the most visited place'}, " if way else "")
            + habit
            for kind, way, label, name, habit in zip(*parts, strict=True)
        ]

    def described(self, rows: Ints) -> pl.Series:
        """Word these entries."""
        texts = self.describe(self._person[rows], rows, self.details.take(rows))
        return pl.Series("description", texts, pl.String)

    def _habits_of(self, rows: Ints) -> Any:
        if len(missing := rows[self._lacks_habit[rows]]):
            if len(missing) < _BLOCK:
                firsts = np.unique(missing // _BLOCK) * _BLOCK
                missing = ranges(firsts, np.minimum(firsts + _BLOCK, len(self._keys)))[1]
            self._sum_up(missing)
        return self._habits[rows]

    def _sum_up(self, rows: Ints) -> None:
        if len(rows := rows[self._lacks_habit[rows]]):
            high = self._starts[rows + 1]
            low = np.maximum(self._starts[rows], high - HABIT_VISITS)
            visits = self._visits["start", "end"][self._order[ranges(low, high)[1]]]
            spots = self.table["lat", "lon", "utc_offset_min"][rows]
            self._habits[rows] = phrases.habits(spots, high - low, visits)
            self._lacks_habit[rows] = False

    @cached_property
    def _landmarks(self) -> Ints:
        """The entries that each person's places are told from: home or the most visited, and work.

        The last column is for somebody who has no visit.
        """
        is_shown = ~self.table["hidden"].to_numpy() & ~np.isnan(self.details.lat[:-1])
        is_home, is_work = (
            self.table["label"].eq_missing(kind).to_numpy() for kind in edits.LABELS
        )
        # Of equals the earliest wins, which unlike a place's number owes nothing to other people.
        merit = np.minimum(np.diff(self._starts), 2**29) + (is_home << 30)
        merit = is_shown * (merit << 32 | len(self._order) - self._order[self._starts[:-1]])
        best = np.zeros(len(self._numbers), np.int64)
        np.maximum.at(best, self._person, merit)
        marks = np.full((2, len(self._numbers) + 1), NONE)
        for mark, is_it in zip(marks, (merit == best[self._person], is_work), strict=True):
            rows = np.flatnonzero(is_it & is_shown)
            mark[self._person[rows]] = rows
        return marks

    def _first_known(self, *columns: str) -> list[pl.Series]:
        """Return these columns from each entry's first visit that has the first of them."""
        visits, count = self._visits, len(self._keys)
        if visits[columns[0]].null_count() == visits.height:
            return visits[list(columns)].clear(count).get_columns()
        if not visits[columns[0]].has_nulls():
            return list(visits[list(columns)][self._order[self._starts[:-1]]])
        known = np.where(visits[columns[0]].is_null(), visits.height, np.arange(visits.height))
        rows = pl.Series(np.minimum.reduceat(known[self._order], self._starts[:-1]))
        return visits.select(
            pl.col(columns).gather(rows.replace(visits.height, None))
        ).get_columns()

    def _entries(self, diary: Diary, names: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
        groups = _KEY, ["name"], ["lat", "lon"], ["category"], ["utc_offset_min"], ["end"]
        table = pl.DataFrame([column for group in groups for column in self._first_known(*group)])
        if (anchors := diary.anchors).height:
            table = _updated(
                table, anchors.filter(anchors["known_as"].is_null())[[*_KEY, "lat", "lon"]]
            )
        table = table.with_columns(
            visits=pl.Series(np.diff(self._starts), dtype=pl.UInt32),
            label=pl.lit(None, pl.String),
            hidden=False,
            reach_m=pl.when(pl.col("end").is_null()).then(_VENUE_REACH_M).otherwise(NAME_REACH_M),
        )
        for given in (names, diary.waypoints):
            table = table.with_columns(named(table, given)) if given.height else table
        stated = edits.stated(diary)
        if stated.height:
            labels = labels.join(stated, on=["user", "label"], how="anti")
        return _updated(_updated(table, labels), stated).drop("end", "reach_m")


def _steadied(diary: Diary) -> pl.DataFrame:
    """Return the visits, with any that is under way ending on the hour: few fixes then matter."""
    visits, last_fixes = diary.visits, presence(diary)
    if visits.is_empty() or not last_fixes["staying"].any():
        return visits
    staying = last_fixes["user"].filter(last_fixes["staying"])
    rows = (visits["user"].search_sorted(staying, "right").cast(pl.Int64) - 1).clip(0)
    last = visits["user", "start", "end"][rows]
    end = pl.col("end").dt.truncate("1h").clip(pl.col("start"))
    last = last.with_columns(end, row=rows).filter(last["user"] == staying)
    return visits.with_columns(visits["end"].clone().scatter(last["row"], last["end"]))


def _updated(table: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """Return the table with each value that is given for one of its users and places."""
    return table.update(changes, on=_KEY) if changes.height and table.height else table
