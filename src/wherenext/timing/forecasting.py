"""Quantiles of the weighted precedents."""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Floats, Ints, Singles
from wherenext.calendars import Calendar
from wherenext.compiled import inner, kernel
from wherenext.geo import haversine_m
from wherenext.signals.timeline import Queries, Timeline
from wherenext.timing.precedents import (
    MOST,
    SITUATIONS,
    TRAITS,
    Asked,
    Precedents,
    began_at,
    describe,
    gather,
)
from wherenext.timing.travel import least_s, usual_s
from wherenext.timing.weights import Weights

#: The start is calibrated in each situation, and the departure as one more question after those.
DEPARTURE = len(SITUATIONS)
#: The levels at which calibration compares the precedents with what happened.
GRID = np.linspace(0.01, 0.99, 50)

#: How much a precedent that led elsewhere says about the time it takes to go straight to a place.
ELSEWHERE = 0.2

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
    arrival: Floats  # the start if it is at each of the listed places


class Listed(NamedTuple):
    """Some places for each query, padded with NONE, and how far they are if that is known."""

    place: Ints
    km: Floats


def forecast(
    weights: Weights,
    timeline: Timeline,
    queries: Queries,
    calendar: Calendar,
    listed: Listed | None = None,
) -> Intervals:
    """Say when each query's next visit starts, and when an ongoing one ends.

    No instant is before the query's `now`. A query with no past gets NaN. Where `at` is given it
    is the start, and the departure is no later.
    """
    return _run(weights, timeline, queries, calendar, Precedents.room_for(1), listed)


def tabulate(
    weights: Weights, timeline: Timeline, queries: Queries, calendar: Calendar
) -> Precedents:
    """Return the precedents that a few queries are forecast from, padded with zeros."""
    found = Precedents.room_for(queries.size)
    _run(weights, timeline, queries, calendar, found)
    return found


def _run(
    weights: Weights,
    timeline: Timeline,
    queries: Queries,
    calendar: Calendar,
    found: Precedents,
    listed: Listed | None = None,
) -> Intervals:
    """Forecast, leaving each query's precedents in a slot of its own if `found` has the room."""
    size, levels = queries.size, weights.levels.shape[1]
    listed = listed or Listed(np.zeros((size, 0), np.int64), np.zeros((size, 0)))
    arrival = np.full((*listed.place.shape, levels), np.nan)
    when = Intervals(np.empty((size, levels)), np.empty((size, levels)), arrival)
    asked = describe(weights.crowd_s, timeline, queries, calendar)
    _forecast(timeline, asked, queries.at, weights.worth, weights.levels, listed, found, when)
    return when


@kernel
def _forecast(
    timeline: Timeline,
    asked: Asked,
    at: Floats,
    worth: Floats,
    levels: Floats,
    listed: Listed,
    found: Precedents,
    when: Intervals,
) -> None:
    room, bins = np.empty((4, MOST)), np.empty(_BINS)
    for query in range(len(at)):
        start, departure = when.start[query], when.departure[query]
        for level in range(len(start)):
            start[level] = departure[level] = math.nan
        if asked.row[query] <= asked.first[query]:
            continue
        slot = query % len(found.size)
        gather(timeline, asked, query, found, slot)
        staying, now, weight = asked.ongoing[query], asked.now[query], room[0, : found.size[slot]]
        _weigh(found.traits[slot], worth[found.situation[slot]], weight)
        _quantiles(found.start_s[slot], weight, levels[found.situation[slot]], bins, start)
        if staying:
            _quantiles(found.wait_s[slot], weight, levels[DEPARTURE], bins, departure)
        for level in range(len(start)):
            start[level] = now + start[level] if math.isnan(at[query]) else max(at[query], now)
            if staying:
                departure[level] = min(now + departure[level], start[level])
        if listed.place.shape[1]:
            places = Listed(listed.place[query], listed.km[query])
            arrival, last = when.arrival[query], asked.row[query] - 1
            left_s = math.nan if staying else began_at(timeline, last, False) - now
            _arrivals(timeline, found, slot, places, left_s, room, bins, levels, arrival)
            for number in range(len(arrival)):
                for level in range(len(start)):
                    wait_s = arrival[number, level]
                    arrival[number, level] = now + wait_s if math.isnan(at[query]) else start[level]


@inner
def _arrivals(
    timeline: Timeline,
    found: Precedents,
    slot: int,
    places: Listed,
    left_s: float,
    room: Floats,
    bins: Floats,
    levels: Floats,
    out: Floats,
) -> None:
    """Find the quantiles of the wait for each place, given the weights in the first row of `room`.

    A precedent counts most for the place that it led to, and its journey is swapped for the one to
    this place. `left_s` is when the person left, from now, or NaN if they have not.
    """
    size = found.size[slot]
    weight, journey_s, their_weight, wait_s = room[0], room[1], room[2, :size], room[3]
    for one in range(size):
        row, journey_s[one] = found.next_row[slot, one], math.nan
        if row != NONE:
            lat, lon = timeline.lat, timeline.lon
            journey_s[one] = usual_s(
                haversine_m(lat[row - 1], lon[row - 1], lat[row], lon[row]) / 1000
            )
    for number, place in enumerate(places.place):
        if place == NONE:
            break
        takes_s, needs_s = usual_s(places.km[number]), least_s(places.km[number])
        for one in range(size):
            row = found.next_row[slot, one]
            went_there = row != NONE and timeline.place[row] == place
            their_weight[one] = weight[one] * (1 if went_there else ELSEWHERE)
            leaves_s = found.wait_s[slot, one] if math.isnan(left_s) else left_s
            start_s, earliest_s = found.start_s[slot, one], leaves_s + max(needs_s, takes_s / 2)
            if row != NONE:
                start_s, earliest_s = start_s + takes_s - journey_s[one], leaves_s + needs_s
            wait_s[one] = max(start_s, earliest_s, 0.0)
        _quantiles(wait_s, their_weight, levels[found.situation[slot]], bins, out[number])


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
