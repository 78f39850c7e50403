"""The earlier waits that a query is compared with, and how each resembles it.

A wait is a stay, while the last visit is ongoing, and otherwise the gap until the next visit.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Flags, Floats, Ints, Singles
from wherenext.calendars import Calendar, read_clocks
from wherenext.compiled import inner
from wherenext.geo import METRES_PER_DEGREE
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.signals.timeline import Queries, Timeline

GAP, STAY = 0, 1
#: Where a query finds the person: at the start of a gap, well into one, or in a stay.
JUST_LEFT, UNDER_WAY, STAYING = SITUATIONS = (0, 1, 2)
#: The crowd's waits are kept as so many quantiles for each of so many parts of the day.
QUANTILES, DAY_PARTS = 24, 8
#: How many of a person's latest visits are read.
WINDOW = 200
#: A wait that outlasts its precedents goes on for these multiples of the time already spent.
_OVERTIME = (0.03, 0.1, 0.25, 0.5, 1.0, 2.0, 5.0)
MOST = WINDOW + QUANTILES + len(_OVERTIME)

#: Short waits take as long as they took before; long ones end at the same time of day.
_CLOCK_BOUND_S = 6 * HOUR_S
_SHORT_S, _NEAR_M, _CLOSE_S, _RECENT_VISITS = 120.0, 1000.0, 2 * HOUR_S, 10


class Trait(IntEnum):
    """The ways in which a precedent resembles a query, each from 0 to 1."""

    place = 0
    place_before = 1
    nearness = 2
    part_of_day = 3
    hour = 4
    place_and_hour = 5
    recency = 6
    day_off = 7
    day_off_tomorrow = 8
    weekday = 9
    last_wait = 10
    wait_before = 11
    of_crowd = 12
    overtime = 13


TRAITS = len(Trait)


class Asked(NamedTuple):
    """What finding precedents needs to know of some queries."""

    first: Ints
    row: Ints
    now: Floats
    ongoing: Flags
    clock: np.ndarray  # now, as `read_clocks` gives it
    is_day_off: Flags
    first_day: int
    crowd_s: Floats  # kind of wait, part of the day, quantile


class Precedents(NamedTuple):
    """Up to MOST precedents for each of some queries. Waits are counted from now."""

    size: Ints
    situation: Ints
    traits: Singles
    wait_s: Floats  # until the departure if the last visit is ongoing, else until the next start
    start_s: Floats  # until the next start
    next_row: Ints  # the visit that ended the person's own wait, or NONE

    @staticmethod
    def room_for(queries: int) -> "Precedents":
        shape = (queries, MOST)
        return Precedents(
            np.zeros(queries, np.int64),
            np.zeros(queries, np.int64),
            np.zeros((*shape, TRAITS), np.float32),
            np.zeros(shape),
            np.zeros(shape),
            np.zeros(shape, np.int64),
        )


def describe(crowd_s: Floats, timeline: Timeline, queries: Queries, calendar: Calendar) -> Asked:
    """Read each query's clock, in the zone of its last visit."""
    zones = timeline.zone[queries.row - 1] if len(timeline.zone) else np.zeros_like(queries.row)
    clock = read_clocks(calendar, zones, queries.now)
    return Asked(
        queries.first,
        queries.row,
        queries.now,
        queries.ongoing,
        clock,
        calendar.is_day_off,
        calendar.first_day,
        crowd_s,
    )


def shares(found: Precedents, worth: Floats) -> Singles:
    """Return each precedent's share of its query's weight, given the worth of each trait."""
    weight = np.exp(found.traits @ worth.astype(np.float32)[..., None])[..., 0]
    weight *= np.arange(MOST) < found.size[:, None]
    return np.asarray(weight / weight.sum(axis=1, keepdims=True))


@inner
def gather(timeline: Timeline, asked: Asked, query: int, found: Precedents, slot: int) -> None:
    """Put the precedents of a query that has a past in one slot."""
    first, last = asked.first[query], asked.row[query] - 1
    staying, clock = asked.ongoing[query], asked.clock[query]
    since = began_at(timeline, last, staying)
    spent_s = max(asked.now[query] - since, 0.0)
    days_ago, hour = divmod(clock.hour - spent_s / HOUR_S, 24.0)
    today = clock.day + int(days_ago) - asked.first_day
    days_off = asked.is_day_off[timeline.zone[last]]

    found.size[slot] = 0
    found.situation[slot] = STAYING if staying else UNDER_WAY if spent_s > _SHORT_S else JUST_LEFT
    for row in range(max(first, last - WINDOW), last):
        if staying and math.isnan(timeline.end[row]):
            continue
        began, left = began_at(timeline, row, staying), began_at(timeline, row, False)
        gap_s = max(timeline.start[row + 1] - left, 0.0)
        days = math.floor((since - began) / DAY_S + 0.5)
        later_s = began + days * DAY_S - since
        lasted_s = _by_the_clock(left - began if staying else gap_s, later_s)
        if lasted_s >= spent_s:
            number = _add(found, slot, lasted_s - spent_s, gap_s * staying, row + 1)
            traits = found.traits[slot, number]
            _compare_visits(traits, timeline, first, row, last, staying)
            _compare_times(traits, days_off, today, days, later_s)
    _add_fallbacks(found, slot, asked.crowd_s, staying, hour, spent_s)


@inner
def began_at(timeline: Timeline, row: int, staying: bool) -> float:
    """Return when the stay of this visit began, or else the gap after it."""
    return float(
        timeline.start[row] if staying or math.isnan(timeline.end[row]) else timeline.end[row]
    )


@inner
def _by_the_clock(lasted_s: float, later_s: float) -> float:
    """Return how long a wait would last now, that began so much later in its day."""
    bound = lasted_s**2 / (lasted_s**2 + _CLOCK_BOUND_S**2)
    return max(lasted_s + bound * later_s, lasted_s / 4)


@inner
def _add(found: Precedents, slot: int, wait_s: float, onward_s: float, next_row: int) -> int:
    """Append a precedent, with blank traits, and return its number."""
    number = found.size[slot]
    found.size[slot] += 1
    found.wait_s[slot, number], found.start_s[slot, number] = wait_s, wait_s + onward_s
    found.next_row[slot, number] = next_row
    for trait in range(TRAITS):
        found.traits[slot, number, trait] = 0
    return int(number)


@inner
def _add_fallbacks(
    found: Precedents, slot: int, crowd_s: Floats, staying: bool, hour: float, spent_s: float
) -> None:
    """Append the crowd's waits from this time of day, and some that outlast any precedent."""
    for number in range(QUANTILES + len(_OVERTIME)):
        if number < QUANTILES:
            trait = Trait.of_crowd
            wait_s = crowd_s[STAY if staying else GAP, _day_part(hour), number] - spent_s
        else:
            trait = Trait.overtime
            wait_s = max(spent_s, _SHORT_S) * _OVERTIME[number - QUANTILES]
        if wait_s >= 0:
            leaving = _day_part(hour + (spent_s + wait_s) / HOUR_S)
            gap_s = crowd_s[GAP, leaving, (7 * number + 5) % QUANTILES]  # shuffled, so unrelated
            found.traits[slot, _add(found, slot, wait_s, gap_s * staying, NONE), trait.value] = 1


@inner
def _day_part(hour: float) -> int:
    return int(hour * DAY_PARTS / 24) % DAY_PARTS


@inner
def _compare_visits(
    traits: Singles, timeline: Timeline, first: int, row: int, last: int, staying: bool
) -> None:
    place, start = timeline.place, timeline.start
    traits[Trait.place] = place[row] == place[last]
    traits[Trait.recency] = _RECENT_VISITS / (_RECENT_VISITS + last - row)
    # Degrees east count as degrees north do: a likeness needs no exact distance.
    degrees = abs(timeline.lat[row] - timeline.lat[last]) + abs(
        timeline.lon[row] - timeline.lon[last]
    )
    if not math.isnan(degrees):
        traits[Trait.nearness] = _NEAR_M / (_NEAR_M + degrees * METRES_PER_DEGREE)
    if not staying:
        stays_s = timeline.end[row] - start[row], timeline.end[last] - start[last]
        traits[Trait.last_wait] = _alike(*stays_s)
    if row > first:
        traits[Trait.place_before] = place[row - 1] == place[last - 1]
        traits[Trait.wait_before] = _alike(
            start[row] - began_at(timeline, row - 1, False),
            start[last] - began_at(timeline, last - 1, False),
        )


@inner
def _compare_times(traits: Singles, days_off: Flags, today: int, days: int, later_s: float) -> None:
    traits[Trait.part_of_day] = 1 - abs(later_s) / (DAY_S / 2)
    traits[Trait.hour] = _CLOSE_S**2 / (_CLOSE_S**2 + later_s**2)
    traits[Trait.place_and_hour] = traits[Trait.place] * traits[Trait.hour]
    traits[Trait.weekday] = days % 7 == 0
    if 0 <= today - days <= today < len(days_off) - 1:
        traits[Trait.day_off] = days_off[today - days] == days_off[today]
        traits[Trait.day_off_tomorrow] = days_off[today - days + 1] == days_off[today + 1]


@inner
def _alike(one_s: float, other_s: float) -> float:
    """Return the ratio of the shorter duration to the longer, or 0 if either is unknown."""
    if not (one_s >= 0 and other_s >= 0):
        return 0.0
    return (min(one_s, other_s) + _SHORT_S) / (max(one_s, other_s) + _SHORT_S)
