"""The chance of reaching a place in time, directly or by way of others."""

import numpy as np

from wherenext.arrays import NONE, Floats, Ints
from wherenext.calendars import Calendar
from wherenext.errors import InputError
from wherenext.localtime import DAY_S
from wherenext.models.ranking import Ranking
from wherenext.signals.timeline import Queries, Timeline
from wherenext.timing.forecasting import GRID, tabulate
from wherenext.timing.precedents import SITUATIONS, WINDOW, shares
from wherenext.timing.weights import Weights

_CHUNK = 512
#: How much a precedent that led elsewhere says about the time it takes to go straight there.
_ELSEWHERE = 0.2
#: How far a precedent's own sequel is trusted, against the person's steady rate of visits there.
_SEQUEL = 0.85


def chance_within(
    weights: Weights,
    timeline: Timeline,
    queries: Queries,
    calendar: Calendar,
    ranking: Ranking,
    place: int,
    horizon_s: float,
) -> Floats:
    """Return each query's chance that a visit to a place starts within so long of its `now`.

    `ranking` says how likely the place is to be next. If it is not next, the precedents say how
    soon it followed. A query with no past gets NaN.
    """
    if not 0 <= horizon_s < np.inf:
        raise InputError("The time to reach a place cannot be negative or endless. Try 30m or 2h.")
    is_next = (ranking.probability * (ranking.place == place)).sum(axis=1)
    chance = np.full(queries.size, np.nan)
    known = np.flatnonzero(queries.has_past)
    for low in range(0, len(known), _CHUNK):
        some = known[low : low + _CHUNK]
        direct, later = _routes(weights, timeline, queries.take(some), calendar, place, horizon_s)
        chance[some] = is_next[some] * direct + (1 - is_next[some]) * later
    return chance.clip(0, 1)


def _routes(
    weights: Weights,
    timeline: Timeline,
    queries: Queries,
    calendar: Calendar,
    place: int,
    horizon_s: float,
) -> tuple[Floats, Floats]:
    """Return the chance of arriving in time if the place is next, and if another is."""
    found = tabulate(weights, timeline, queries, calendar)
    share = shares(found, weights.worth[found.situation])
    given_s = np.maximum(queries.at - queries.now, 0)[:, None]
    spare_s = horizon_s - np.where(np.isnan(given_s), found.start_s, given_s)

    is_own = found.next_row > queries.first[:, None]
    went_there = is_own & (timeline.place[found.next_row] == place)
    direct = np.average(spare_s >= 0, axis=1, weights=share * np.where(went_there, 1, _ELSEWHERE))
    for situation in SITUATIONS:
        which = found.situation == situation
        direct[which] = np.interp(direct[which], [0, *GRID, 1], [0, *weights.sooner[situation], 1])

    onward = _onward(timeline, queries, np.where(is_own, found.next_row, NONE), place, spare_s)
    return direct, np.average(onward, axis=1, weights=share * ~went_there)


def _onward(
    timeline: Timeline, queries: Queries, next_row: Ints, place: int, spare_s: Floats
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
