"""People as a query needs them: their visits as a timeline, and what their last fixes say."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext import places as placing
from wherenext.arrays import Flags, Floats, Ints, offsets
from wherenext.signals.timeline import Timeline
from wherenext.tables import seconds


class People(NamedTuple):
    """A row for each of some people."""

    timeline: Timeline
    user: Ints
    first: Ints
    stop: Ints
    last_seen: Floats  # NaN without fixes
    staying: Flags
    resting_from: Floats  # NaN unless their phone's silence means rest

    def take(self, rows: Ints) -> "People":
        return People._make([self.timeline, *(column[rows] for column in self[1:])])

    @staticmethod
    def alone(
        timeline: Timeline,
        code: int,
        last_seen: float = np.nan,
        staying: bool = False,
        resting_from: float = np.nan,
    ) -> "People":
        """Return the one person of a timeline."""
        rows = np.array([code]), np.array([0]), np.array([len(timeline.place)])
        presence = np.array([last_seen]), np.array([staying]), np.array([resting_from])
        return People(timeline, *rows, *presence)

    @staticmethod
    def joined(parts: "Sequence[People]") -> "People":
        """Return people who are each `alone` on one timeline."""
        if len(parts) == 1:
            return parts[0]
        timelines, user, _, sizes, *presence = zip(*parts, strict=True)
        starts = offsets(np.concatenate(sizes))
        rows = np.concatenate(user), starts[:-1], starts[1:]
        return People(Timeline.joined(timelines), *rows, *map(np.concatenate, presence))


def presence_s(diary: placing.Diary) -> pl.DataFrame:
    """Return user, and the last three fields of `People`."""
    return placing.presence(diary).with_columns(seconds("last_seen"), seconds("resting_from"))
