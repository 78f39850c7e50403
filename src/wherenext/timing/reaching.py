"""The chance of reaching a place in time, directly or by way of others."""

import numpy as np

from wherenext.arrays import NONE, Floats, Ints
from wherenext.calendars import Calendar
from wherenext.errors import InputError
from wherenext.localtime import DAY_S
from wherenext.signals.needs import Batch
from wherenext.signals.timeline import Queries, Timeline
from wherenext.timing.arriving import km_to, on_a_trip
from wherenext.timing.forecasting import ELSEWHERE, GRID, tabulate
from wherenext.timing.precedents import SITUATIONS, WINDOW, shares
from wherenext.timing.remaining import remaining
from wherenext.timing.travel import least_times_s
from wherenext.timing.weights import Weights

_CHUNK = 512
#: How far a precedent's own sequel is trusted, against the person's steady rate of visits there.
_SEQUEL = 0.85


def chance_within(
    weights: Weights,
    batch: Batch,
    calendar: Calendar,
    is_next: Floats,
    place: Ints,
    horizon_s: float,
) -> Floats:
    """Return each query's chance that a visit to its `place` starts within so long of its `now`.

    `is_next` is how likely the place is to be next. If it is not next, the precedents say how soon
    it followed. A query with no past gets NaN.
    """
    if not 0 <= horizon_s < np.inf:
        raise InputError("The time to reach a place cannot be negative or endless. Try 30m or 2h.")
    timeline, queries = batch.timeline, batch.queries
    direct, later = np.full((2, queries.size), np.nan)
    known = np.flatnonzero(queries.has_past)
    for low in range(0, len(known), _CHUNK):
        some = known[low : low + _CHUNK]
        direct[some], later[some] = _routes(
            weights, timeline, queries.take(some), calendar, place[some, None], horizon_s
        )
    rows = np.flatnonzero(batch.place == place[batch.query])
    query = batch.query[rows]
    gone_s = np.where(queries.ongoing, 0, queries.now - timeline.last_known(queries.row - 1))
    least_s = least_times_s(km_to(batch, rows)) - gone_s[query]
    if (is_under_way := on_a_trip(batch)[query]).any():
        to_go = remaining(weights.trip, batch, rows[is_under_way])
        direct[query[is_under_way]], least_s[is_under_way] = (
            to_go.chance_within(horizon_s),
            to_go.least_s,
        )
        # A way by another place is no quicker than the direct one.
        later[query[is_under_way]] *= direct[query[is_under_way]]
    chance = is_next * direct + (1 - is_next) * later
    chance[query[least_s > horizon_s]] = 0
    return np.asarray(chance.clip(0, 1))


def _routes(
    weights: Weights,
    timeline: Timeline,
    queries: Queries,
    calendar: Calendar,
    place: Ints,
    horizon_s: float,
) -> tuple[Floats, Floats]:
    """Return the chance of arriving in time if the place is next, and if another is."""
    found = tabulate(weights, timeline, queries, calendar)
    share = shares(found, weights.worth[found.situation])
    given_s = np.maximum(queries.at - queries.now, 0)[:, None]
    spare_s = horizon_s - np.where(np.isnan(given_s), found.start_s, given_s)

    is_own = found.next_row > queries.first[:, None]
    went_there = is_own & (timeline.place[found.next_row] == place)
    direct = np.average(spare_s >= 0, axis=1, weights=share * np.where(went_there, 1, ELSEWHERE))
    for situation in SITUATIONS:
        which = found.situation == situation
        direct[which] = np.interp(direct[which], [0, *GRID, 1], [0, *weights.sooner[situation], 1])

    onward = _onward(timeline, queries, np.where(is_own, found.next_row, NONE), place, spare_s)
    return direct, np.average(onward, axis=1, weights=share * ~went_there)


def _onward(
    timeline: Timeline, queries: Queries, next_row: Ints, place: Ints, spare_s: Floats
) -> Floats:
    """Return each precedent's chance of getting from its next visit to the place in time."""
    oldest = np.maximum(queries.first, queries.row - WINDOW)[:, None]
    rows = np.minimum(oldest + np.arange(WINDOW), queries.row[:, None] - 1)
    is_there = (timeline.place[rows] == place) & (np.diff(rows, prepend=NONE) > 0)
    arrivals = np.where(is_there, timeline.start[rows], np.inf)
    next_arrival = np.minimum.accumulate(arrivals[:, ::-1], axis=1)[:, ::-1]

    now = queries.now[:, None]
    rate_per_s = is_there.sum(axis=1, keepdims=True) / (now - timeline.start[oldest] + DAY_S)
    steady = -np.expm1(-rate_per_s * np.maximum(spare_s, 0))

    set_out = timeline.start[next_row]
    took_s = np.take_along_axis(next_arrival, np.maximum(next_row - oldest, 0), axis=1) - set_out
    # A sequel that the present cuts short goes on at the steady rate.
    unseen = -np.expm1(-rate_per_s * np.maximum(spare_s - (now - set_out), 0))
    sequel = np.where(took_s <= spare_s, 1, unseen)
    trust = _SEQUEL * (next_row != NONE)
    return np.asarray(trust * sequel + (1 - trust) * steady)
