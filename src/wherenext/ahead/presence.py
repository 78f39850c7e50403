"""Where a person was at an instant, as far as their visits tell."""

import math

import numpy as np

from wherenext.arrays import Floats, Ints, hashed, ranges
from wherenext.compiled import inner, kernel
from wherenext.containers import first_not_below
from wherenext.localtime import HOUR_S
from wherenext.signals.timeline import Queries, Timeline
from wherenext.signals.world import World

#: Between two visits, for no longer than a trip may take; and anywhere else outside a visit.
BETWEEN, UNSEEN = -1, -2
LONGEST_TRIP_S = 3 * HOUR_S
#: A phone may take this long to show that a stay has begun, so nothing is asked sooner.
_SETTLING_S = HOUR_S / 2


@inner
def visit_at(
    timeline: Timeline, first: int, stop: int, instant: float, now: float, ongoing: bool
) -> int:
    """Return the row of the visit at an instant, BETWEEN or UNSEEN, as it looks at `now`."""
    row = first_not_below(timeline.start, first, stop, instant + 1e-3) - 1
    if row < first or instant > now:
        return UNSEEN
    if instant <= timeline.end[row] or (ongoing and row == stop - 1):
        return row
    until = timeline.start[row + 1] if row + 1 < stop else now
    return BETWEEN if until - timeline.end[row] <= LONGEST_TRIP_S else UNSEEN


@kernel
def visits_at(timeline: Timeline, first: Ints, stop: Ints, instants: Floats) -> Ints:
    """Return `visit_at` for each person's instants, in hindsight of their rows up to `stop`."""
    found = np.zeros(instants.shape, np.int64)
    for query in range(len(first)):
        last = stop[query] - 1
        until = timeline.start[last] if math.isnan(timeline.end[last]) else timeline.end[last]
        for column, instant in enumerate(instants[query]):
            found[query, column] = visit_at(timeline, first[query], last + 1, instant, until, False)
    return found


def ask_through(world: World, rows: Ints, every_s: float, jitter: bool = False) -> Queries:
    """Ask at regular instants during these visits and the trips after them.

    Each visit must be followed by another of the same person.
    """
    timeline = world.timeline
    rows = rows[~np.isnan(timeline.end[rows])]
    end, following = timeline.end[rows], timeline.start[rows + 1]
    since = np.minimum(timeline.start[rows] + _SETTLING_S, timeline.left[rows])
    until = np.where(following - end <= LONGEST_TRIP_S, following, end)
    shift = hashed(end, 7) * jitter
    first_tick, last_tick = (
        np.ceil(edge / every_s - shift).astype(np.int64) for edge in (since, until)
    )
    starts, ticks = ranges(first_tick, np.maximum(last_tick, first_tick))
    which = np.repeat(np.arange(len(rows)), np.diff(starts))
    return world.ask_at(rows[which] + 1, (ticks + shift[which]) * every_s)
