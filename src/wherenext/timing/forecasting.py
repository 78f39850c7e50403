"""Quantiles of the weighted precedents."""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats, Singles
from wherenext.calendars import Calendar
from wherenext.compiled import inner, kernel
from wherenext.signals.timeline import Queries, Timeline
from wherenext.timing.precedents import (
    MOST,
    SITUATIONS,
    TRAITS,
    Asked,
    Precedents,
    describe,
    gather,
)
from wherenext.timing.weights import Weights

#: The start is calibrated in each situation, and the departure as one more question after those.
DEPARTURE = len(SITUATIONS)
#: The levels at which calibration compares the precedents with what happened.
GRID = np.linspace(0.01, 0.99, 50)

#: Waits are binned on a log scale, from this unit up to many years.
UNIT_S = 60.0
_BINS, _BINS_PER_E = 512, 32


class Intervals(NamedTuple):
    """For each query the 10% instant, the best guess and the 90% instant, in seconds since 1970.

    The best guess has the least typical error. Where a few waits are very long, it comes before
    the 50% instant, though not before the 30% one.
    """

    start: Floats
    departure: Floats  # NaN unless the last visit is ongoing


def forecast(
    weights: Weights, timeline: Timeline, queries: Queries, calendar: Calendar
) -> Intervals:
    """Say when each query's next visit starts, and when an ongoing one ends.

    No instant is before the query's `now`. A query with no past gets NaN. Where `at` is given it
    is the start, and the departure is no later.
    """
    return _run(weights, timeline, queries, calendar, Precedents.room_for(1))


def tabulate(
    weights: Weights, timeline: Timeline, queries: Queries, calendar: Calendar
) -> Precedents:
    """Return the precedents that a few queries are forecast from, padded with zeros."""
    found = Precedents.room_for(queries.size)
    _run(weights, timeline, queries, calendar, found)
    return found


def _run(
    weights: Weights, timeline: Timeline, queries: Queries, calendar: Calendar, found: Precedents
) -> Intervals:
    """Forecast, leaving each query's precedents in a slot of its own if `found` has the room."""
    shape = (queries.size, weights.levels.shape[1])
    when = Intervals(np.empty(shape), np.empty(shape))
    asked = describe(weights.crowd_s, timeline, queries, calendar)
    _forecast(timeline, asked, queries.at, weights.worth, weights.levels, found, when)
    return when


@kernel
def _forecast(
    timeline: Timeline,
    asked: Asked,
    at: Floats,
    worth: Floats,
    levels: Floats,
    found: Precedents,
    when: Intervals,
) -> None:
    room, bins = np.empty(MOST), np.empty(_BINS)
    for query in range(len(at)):
        start, departure = when.start[query], when.departure[query]
        for level in range(len(start)):
            start[level] = departure[level] = math.nan
        if asked.row[query] <= asked.first[query]:
            continue
        slot = query % len(found.size)
        gather(timeline, asked, query, found, slot)
        staying, now, weight = asked.ongoing[query], asked.now[query], room[: found.size[slot]]
        _weigh(found.traits[slot], worth[found.situation[slot]], weight)
        _quantiles(found.start_s[slot], weight, levels[found.situation[slot]], bins, start)
        if staying:
            _quantiles(found.wait_s[slot], weight, levels[DEPARTURE], bins, departure)
        for level in range(len(start)):
            start[level] = now + start[level] if math.isnan(at[query]) else max(at[query], now)
            if staying:
                departure[level] = min(now + departure[level], start[level])


@inner
def _weigh(traits: Singles, worth: Floats, weight: Floats) -> None:
    for number in range(len(weight)):
        score = 0.0
        for trait in range(TRAITS):
            score += worth[trait] * traits[number, trait]
        weight[number] = math.exp(score)


@inner
def _quantiles(wait_s: Floats, weight: Floats, levels: Floats, bins: Floats, out: Floats) -> None:
    """Find weighted quantiles to within 3%, without sorting. The first bin is no wait at all."""
    total = 0.0
    for number in range(_BINS):
        bins[number] = 0
    for number in range(len(weight)):
        position = math.ceil(math.log(1 + wait_s[number] / UNIT_S) * _BINS_PER_E)
        bins[min(position, _BINS - 1)] += weight[number]
        total += weight[number]
    number, below = 0, 0.0
    for level in range(len(levels)):
        wanted = levels[level] * total
        while below + bins[number] < wanted and number < _BINS - 1:
            below += bins[number]
            number += 1
        reached = max(number - 1 + (wanted - below) / bins[number], 0.0)
        out[level] = UNIT_S * (math.exp(reached / _BINS_PER_E) - 1)
