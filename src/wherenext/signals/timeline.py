"""Visits and queries as the arrays that the replay walks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wherenext.arrays import Flags, Floats, Ints, offsets, ranges
from wherenext.places.cleaning import Trace


class Timeline(NamedTuple):
    """Visits, a person's together and in time order. Times are seconds since 1970."""

    place: Ints
    start: Floats
    end: Floats  # NaN for a check-in, or when unknown
    lat: Floats
    lon: Floats
    zone: Ints
    category: Ints  # NONE when not given
    left: Floats  # the first news that the person had gone: later than `end` for a found stay
    trip_first: Ints  # the rows of `points` that lie between this visit and the next
    trip_stop: Ints
    points: Trace  # of everybody's trips, so it has rows of its own

    def take(self, rows: Any) -> "Timeline":
        return Timeline._make([column[rows] for column in self[:-1]] + [self.points])

    def without_trips(self) -> "Timeline":
        return self._replace(trip_stop=self.trip_first)

    @staticmethod
    def joined(parts: "Sequence[Timeline]") -> "Timeline":
        """Lay timelines end to end, with only the points that they use."""
        used = [part.points.take(ranges(part.trip_first, part.trip_stop)[1]) for part in parts]
        points = Trace._make(map(np.concatenate, zip(*used, strict=True)))
        columns = map(np.concatenate, zip(*(part[:-1] for part in parts), strict=True))
        whole = Timeline._make([*columns, points])
        starts = offsets(whole.trip_stop - whole.trip_first)
        return whole._replace(trip_first=starts[:-1], trip_stop=starts[1:])

    def last_known(self, rows: Ints) -> Floats:
        """Return when these visits ended, or else when they started."""
        return np.fmax(self.start[rows], self.end[rows])


class Queries(NamedTuple):
    """Moments at which a next visit is asked for, sorted by `first` and then by `row`.

    A query knows the timeline from `first` up to, and not including, `row`.
    """

    user: Ints  # NONE for a stranger
    first: Ints
    row: Ints
    now: Floats
    at: Floats  # the target's start, or NaN when that is hidden
    ongoing: Flags  # the last visit has not ended, whatever the timeline says
    day: Ints  # other people's visits count if they started before this UTC day

    @property
    def size(self) -> int:
        return len(self.row)

    @property
    def has_past(self) -> Flags:
        """Whether each query knows any visit of its person."""
        return self.row > self.first

    def are_under_way(self, timeline: Timeline) -> Flags:
        """Tell which queries know some of a trip that has begun."""
        if not (len(timeline.points.time_s) and len(timeline.place)):
            return np.zeros(self.size, np.bool_)
        first, stop = timeline.trip_first[self.row - 1], timeline.trip_stop[self.row - 1]
        has_begun = timeline.points.time_s.take(first, mode="clip") <= self.now
        return np.asarray(self.has_past & ~self.ongoing & (stop > first) & has_begun)

    def take(self, which: Any) -> "Queries":
        return Queries(*(column[which] for column in self))
