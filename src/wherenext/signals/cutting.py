"""Queries on the way, for what learns from trips."""

import numpy as np

from wherenext.arrays import Flags, Floats, Ints, hashed, ranges
from wherenext.signals.timeline import Queries, Timeline
from wherenext.signals.trip import SILENCE_S
from wherenext.signals.world import World


def follows_a_trip(world: World, rows: Ints) -> Flags:
    """Tell which of these visits come after a trip that has points."""
    has_points = world.timeline.trip_stop[rows - 1] > world.timeline.trip_first[rows - 1]
    return np.asarray(has_points & (rows > world.first[world.user[rows]]))


def steps_s(timeline: Timeline, rows: Ints) -> tuple[Ints, Ints, Floats]:
    """List the points of the trips before these visits, with the time from each to the next news.

    Return where each trip starts in the list, the points, and those times.
    """
    starts, points = ranges(timeline.trip_first[rows - 1], timeline.trip_stop[rows - 1])
    time_s = timeline.points.time_s[points]
    next_s = np.roll(time_s, -1)
    next_s[starts[1:] - 1] = timeline.start[rows]
    return starts, points, next_s - time_s


def seen_to_arrive(world: World, rows: Ints, in_silence: float = 0.1) -> Ints:
    """Return those of these visits whose trip can be learned from.

    Where a logger fell silent on the way, the real next stop may never have been seen. Only a
    share of such trips is kept, to be asked about during that silence.
    """
    rows = rows[follows_a_trip(world, rows)]
    starts, _, step_s = steps_s(world.timeline, rows)
    is_heard = step_s[starts[1:] - 1] <= SILENCE_S
    return rows[is_heard | (hashed(world.timeline.start[rows], 6) < in_silence)]


def ask_on_the_way(world: World, rows: Ints, cuts: int) -> Queries:
    """Ask so many times on each trip, evenly over the points since its last silence.

    Most queries come soon after a point, as they do when a phone has just reported.
    """
    starts, points, step_s = steps_s(world.timeline, rows)
    resumed = np.where(step_s > SILENCE_S, np.arange(1, len(points) + 1), 0)
    first = np.maximum(np.maximum.accumulate(resumed)[starts[1:] - 1], starts[:-1])
    first, stop = np.minimum(first, starts[1:] - 1).repeat(cuts), starts[1:].repeat(cuts)
    cut, rows = np.tile(np.arange(cuts), len(rows)), rows.repeat(cuts)
    lot = world.timeline.start[rows] + cut
    chosen = first + ((cut + hashed(lot, 4)) / cuts * (stop - first)).astype(np.int64)
    wait_s = hashed(lot, 5) ** 2 * step_s[chosen]
    return world.ask_at(rows, world.timeline.points.time_s[points[chosen]] + wait_s)
