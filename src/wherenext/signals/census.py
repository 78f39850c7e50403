"""Everybody's visits to shared places, as sparse tables that can be read as of any UTC day.

A table is built when a model first asks for it, so other models pay nothing.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from wherenext.arrays import Flags, Ints, offsets
from wherenext.calendars import Calendar, read_clocks, utc_day
from wherenext.localtime import DAY_S
from wherenext.signals.timeline import Timeline

HOURS = 24


class Tally(NamedTuple):
    """A matrix in compressed sparse rows, whose entries are the sorted days of their events."""

    starts: Ints  # each row's first entry
    column: Ints
    events: Ints  # each entry's first event
    day: Ints

    @classmethod
    def of(cls, row: Ints, column: Ints, day: Ints) -> Self:
        key = (row << 32) | column
        order = np.lexsort((day, key))
        firsts = np.flatnonzero(np.diff(key[order], prepend=-1))
        entries = order[firsts]
        starts = offsets(np.bincount(row[entries]))
        return cls(starts, column[entries], np.append(firsts, len(key)), day[order])


def hour_slots(visits: Timeline, calendar: Calendar) -> Ints:
    """Return the whole local hour at which each visit starts."""
    hour = read_clocks(calendar, visits.zone, visits.start)["hour"]
    return np.asarray(hour.astype(np.int64) % HOURS)


def is_soon(timeline: Timeline, rows: Ints) -> Flags:
    """Tell which visits began within a day of the row before."""
    return timeline.start[rows] - timeline.last_known(rows - 1) <= DAY_S


@dataclass(frozen=True)
class Census:
    """A table of totals has the one column 0."""

    timeline: Timeline
    user: Ints
    shared: Flags
    calendar: Calendar

    @cached_property
    def is_shared(self) -> Flags:
        """By place."""
        return np.bincount(self.timeline.place[self.shared]) > 0

    @cached_property
    def transitions(self) -> Tally:
        """By the place left and the place reached within a day, which may be the same."""
        place, rows = self.timeline.place, self._steps
        return self._tally(place[rows - 1], place[rows], rows)

    @cached_property
    def departures(self) -> Tally:
        """The total of each row of `transitions`."""
        rows = self._steps
        return self._tally(self.timeline.place[rows - 1], np.zeros_like(rows), rows)

    @cached_property
    def visits(self) -> Tally:
        """By person and place."""
        return self._tally(self.user[self.shared], self._place, self.shared)

    @cached_property
    def hourly_visits(self) -> Tally:
        """By person times 24 plus hour, and place."""
        return self._tally(self.user[self.shared] * HOURS + self._hour, self._place, self.shared)

    @cached_property
    def popularity(self) -> Tally:
        """The total for each place."""
        return self._tally(self._place, np.zeros_like(self._place), self.shared)

    @cached_property
    def hourly_popularity(self) -> Tally:
        """By place and hour."""
        return self._tally(self._place, self._hour, self.shared)

    @property
    def _place(self) -> Ints:
        return self.timeline.place[self.shared]

    @property
    def _hour(self) -> Ints:
        return hour_slots(self.timeline.take(self.shared), self.calendar)

    @property
    def _steps(self) -> Ints:
        follows = self.shared[1:] & self.shared[:-1] & (np.diff(self.user) == 0)
        rows = np.flatnonzero(follows) + 1
        return rows[is_soon(self.timeline, rows)]

    def _tally(self, row: Ints, column: Ints, visits: Ints | Flags) -> Tally:
        return Tally.of(row, column, utc_day(self.timeline.start[visits]))
