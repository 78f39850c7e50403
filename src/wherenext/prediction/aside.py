"""One person as they are now, where the index has them as they were."""

from functools import cached_property

import numpy as np
import polars as pl

from wherenext.gazetteer import Gazetteer
from wherenext.places.cleaning import Trace
from wherenext.places.excerpts import NO_PAST, Excerpt
from wherenext.prediction.indexing import GROWING, DiaryIndex
from wherenext.prediction.people import People, presence_s
from wherenext.signals.timeline import Timeline


class Aside:
    """It never changes, so that an answer can read it while a post makes the next."""

    def __init__(self, user: str, excerpt: Excerpt, index: DiaryIndex) -> None:
        self.user, self.excerpt, self._index = user, excerpt, index

    @property
    def is_prepared(self) -> bool:
        return "gazetteer" in self.__dict__

    def prepare(self, earlier: "Aside", same: int) -> None:
        """Get ready for answers, from the person as they were. `same` visits have not changed."""
        if earlier.excerpt.past is self.excerpt.past is not NO_PAST and "_past" in vars(earlier):
            self._past = earlier._past
        if earlier.is_prepared:
            diary, codes = self.excerpt.with_all_visits, self.people.timeline.place
            self.gazetteer = earlier.gazetteer.revised(diary, self._index.names, codes, same)
        self.gazetteer.prepare()

    @cached_property
    def people(self) -> People:
        excerpt = self.excerpt
        code, timeline = self._index.encode(self.user, excerpt.recent, excerpt.diary)
        if excerpt.past is not NO_PAST:
            timeline = self._past.followed_by(timeline)
        if excerpt.diary.tails.is_empty():
            return People.alone(timeline, code)
        return People.alone(timeline, code, *presence_s(excerpt.diary).row(0)[1:])

    @cached_property
    def gazetteer(self) -> Gazetteer:
        index, codes = self._index, self.people.timeline.place
        return Gazetteer(self.excerpt.with_all_visits, index.names, codes, index.gazetteer.crowded)

    @cached_property
    def _past(self) -> "_Beginning":
        whole, cut = self.excerpt.whole(), self.excerpt.past.visits.height
        timeline = self._index.encode(self.user, whole.visits[: cut + 1], whole)[1]
        return _Beginning(timeline.take(slice(cut)))


class _Beginning:
    """The early part of a person's timeline, with spare room after the points of its trips.

    Each continuation writes its points into that room, where no earlier one reads.
    """

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._own = timeline, int(timeline.trip_stop.max())
        self._used = len(timeline.points.time_s)

    def followed_by(self, rest: Timeline) -> Timeline:
        rest = Timeline.joined([rest])
        points, size = self._timeline.points, len(rest.points.time_s)
        with GROWING:
            if self._used + size > len(points.time_s):
                room = np.zeros(max(self._own, size))
                points = Trace(*(np.append(column[: self._own], room) for column in points))
                self._timeline, self._used = self._timeline._replace(points=points), self._own
            first, self._used = self._used, self._used + size
            for column, new in zip(points, rest.points, strict=True):
                column[first : first + size] = new
        rest = rest._replace(trip_first=rest.trip_first + first, trip_stop=rest.trip_stop + first)
        columns = map(np.concatenate, zip(self._timeline[:-1], rest[:-1], strict=True))
        return Timeline._make([*columns, points])


def common_start(one: pl.DataFrame, other: pl.DataFrame) -> int:
    """Count the first rows that two tables have in common."""
    same = min(one.height, other.height)
    for ours, theirs in zip(one[:same], other[:same], strict=True):
        if not ours.equals(theirs):
            same = min(same, ours.ne_missing(theirs).arg_max() or 0)
    return same
