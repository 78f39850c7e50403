"""Ties each visit to the points of the trip that followed it."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from wherenext.arrays import offsets
from wherenext.personal import is_personal
from wherenext.places.cleaning import Trace
from wherenext.signals.timeline import Timeline

#: The thinned fixes between each person's stays.
Trips = Mapping[str, Trace]


def with_trips(timeline: Timeline, visits: pl.DataFrame, trips: Trips) -> Timeline:
    """Fill in the points and `left` of a timeline of these visits."""
    if not trips:
        return timeline
    runs = visits["user"].rle().struct.unnest()
    bounds, is_found = (
        offsets(runs["len"].to_numpy()),
        visits.select(is_personal()).to_numpy()[:, 0],
    )
    first, stop = np.zeros((2, visits.height), np.int64)
    left, traces, before = timeline.end.copy(), [timeline.points], 0
    for user, low, high in zip(runs["value"], bounds, bounds[1:], strict=False):
        if user not in trips:
            continue
        rows, time_s = np.arange(low, high), trips[user].time_s
        next_start = np.append(timeline.start[low + 1 : high], np.inf)
        after = np.searchsorted(time_s, timeline.last_known(rows), side="right")
        first[rows] = before + after
        stop[rows] = before + np.maximum(np.searchsorted(time_s, next_start, side="right"), after)
        news = np.minimum(np.append(time_s, np.inf)[after], next_start)
        left[rows] = np.where(is_found[rows] & (news < np.inf), news, left[rows])
        traces.append(trips[user])
        before += len(time_s)
    points = Trace._make(map(np.concatenate, zip(*traces, strict=True)))
    return timeline._replace(left=left, trip_first=first, trip_stop=stop, points=points)
