"""Visits and queries as the arrays that the replay walks."""

from typing import Any, NamedTuple

import numpy as np

from wherenext.arrays import Flags, Floats, Ints


class Timeline(NamedTuple):
    """Visits, a person's together and in time order. Times are seconds since 1970."""

    place: Ints
    start: Floats
    end: Floats  # NaN for a check-in, or when unknown
    lat: Floats
    lon: Floats
    zone: Ints
    category: Ints  # NONE when not given

    def take(self, rows: Any) -> "Timeline":
        return Timeline(*(column[rows] for column in self))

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

    def take(self, which: Any) -> "Queries":
        return Queries(*(column[which] for column in self))
