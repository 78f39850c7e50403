"""What everybody did at shared places, indexed by time so that a query reads only its past."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherenext.arrays import NONE, Flags, Floats, Ints, offsets
from wherenext.calendars import Calendar, read_clocks, utc_day
from wherenext.compiled import inner, kernel
from wherenext.containers import first_not_below, pair
from wherenext.localtime import DAY_S
from wherenext.signals.timeline import Timeline

BLOCK_DEG, AREA_DEG = 0.004, 0.2
DAY_PARTS = 8
#: Columns of `Crowd.totals` after the parts of the day.
PEOPLE, DAYS_OFF = DAY_PARTS, DAY_PARTS + 1
_DAY_ZERO, _BLOCK = -(2**20), 2**14


class Log(NamedTuple):
    """Events grouped by a key, and sorted within it."""

    starts: Ints
    stamp: Ints  # the UTC day, unless the log says otherwise
    place: Ints


class Crowd(NamedTuple):
    visits: Log  # by place
    totals: NDArray[np.int32]  # running sums down `visits`
    moves: Log  # by the place left
    pairs: Log  # the same moves, stamped with `pair_stamp`
    cells: Ints  # the sorted keys of the occupied map cells, both blocks and areas
    arrivals: Log  # by the number of a map cell, and under one more key for the whole world
    communities: Log
    community: Ints  # each person's, or NONE
    people: Log  # by person
    lat: Floats  # of each place's first visit
    lon: Floats
    category: Ints


@inner
def pair_stamp(place: int, day: int) -> int:
    return pair(place, day - _DAY_ZERO)


@inner
def cell_key(lat: float, lon: float, size_deg: float, north: int, east: int) -> int:
    """Name the roughly square map cell at a point, or a neighbour of it."""
    row = math.floor((lat + 90) / size_deg) + north
    around = max(int(360 * math.cos(math.radians(row * size_deg - 90)) / size_deg), 1)
    column = (math.floor((lon + 180) / 360 * around) + east) % around
    return pair(2 * row + (size_deg == AREA_DEG), column)


@kernel
def _cell_keys(lat: Floats, lon: Floats, size_deg: float) -> Ints:
    keys = np.zeros(len(lat), np.int64)
    for row in range(len(lat)):
        keys[row] = cell_key(lat[row], lon[row], size_deg, 0, 0)
    return keys


@inner
def span(log: Log, key: int, stamp: int) -> tuple[int, int]:
    """Return the rows of a key whose stamps are below this one."""
    if not 0 <= key < len(log.starts) - 1:
        return 0, 0
    low = log.starts[key]
    return low, first_not_below(log.stamp, low, log.starts[key + 1], stamp)


@kernel
def _grouping(keys: Ints, starts: Ints) -> Ints:
    """Return the stable order that groups these keys: a counting sort."""
    free, order = starts.copy(), np.zeros(len(keys), np.int64)
    for row in range(len(keys)):
        order[free[keys[row]]] = row
        free[keys[row]] += 1
    return order


def _group(keys: Ints) -> tuple[Ints, Ints]:
    starts = offsets(np.bincount(keys))
    return starts, _grouping(keys, starts) if len(keys) else keys


def build_crowd(
    timeline: Timeline, user: Ints, shared: Flags, calendar: Calendar, community: Ints
) -> Crowd:
    """Index the `shared` rows of a timeline. Ties in time keep the timeline's order."""
    rows = np.flatnonzero(shared)
    rows = rows[np.argsort(timeline.start[rows], kind="stable")]
    events, who = timeline.take(rows), user[rows]
    day, place = utc_day(events.start), events.place

    def log(keys: Ints, which: Any) -> Log:
        starts, order = _group(keys)
        return Log(starts, day[which][order], place[which][order])

    follows = (rows > 0) & (user[rows - 1] == who)
    arrives = ~follows | (timeline.place[rows - 1] != place)
    soon = events.start - timeline.last_known(rows - 1) <= DAY_S
    moved = np.flatnonzero(follows & arrives & soon & shared[rows - 1])
    moves = log(timeline.place[rows[moved] - 1], moved)
    by_target = moved[_group(place[moved])[1]]
    pairs = log(timeline.place[rows[by_target] - 1], by_target)

    starts, by_place = _group(place)
    visited = np.flatnonzero(np.diff(starts))
    first = np.zeros(len(starts) - 1, np.int64)
    first[visited] = by_place[starts[visited]]
    lat, lon = events.lat[first], events.lon[first]

    located = visited[~np.isnan(lat[visited])]
    keys = (
        [_cell_keys(lat[located], lon[located], size) for size in (BLOCK_DEG, AREA_DEG)]
        if len(located)
        else [located, located]
    )
    cells, numbers = np.unique(np.concatenate(keys), return_inverse=True)
    cells_of = np.full((3, len(first)), NONE)
    cells_of[:2, located], cells_of[2] = numbers.reshape(2, -1), len(cells)
    arrived = np.flatnonzero(arrives)
    in_cells = cells_of[:, place[arrived]]
    member = arrived[_community_of(who[arrived], community) != NONE]
    return Crowd(
        visits=Log(starts, day[by_place], place[:0]),
        totals=_running_totals(events, who, by_place, calendar),
        moves=moves,
        pairs=Log(pairs.starts, (pairs.place << 32) | (pairs.stamp - _DAY_ZERO), place[:0]),
        cells=cells,
        arrivals=log(in_cells[in_cells != NONE], np.tile(arrived, (3, 1))[in_cells != NONE]),
        communities=log(community[who[member]], member),
        community=community,
        people=log(who, slice(None)),
        lat=lat,
        lon=lon,
        category=events.category[first],
    )


def _community_of(user: Ints, community: Ints) -> Ints:
    """Look up people's communities. Those who came after the fit have none."""
    return np.append(community, NONE)[np.minimum(user, len(community))]


def _running_totals(
    events: Timeline, who: Ints, by_place: Ints, calendar: Calendar
) -> NDArray[np.int32]:
    marks = np.zeros((len(who) + 1, DAYS_OFF + 1), np.int32)
    if len(who):
        clocks = read_clocks(calendar, events.zone[by_place], events.start[by_place])
        marks[np.arange(1, len(marks)), (clocks["hour"] * DAY_PARTS / 24).astype(int)] = 1
        marks[1:, DAYS_OFF] = clocks["day_off"]
        by_person = _group(who[by_place])[1]
        visitor = (who[by_place][by_person] << 32) | events.place[by_place][by_person]
        marks[1 + by_person, PEOPLE] = np.diff(visitor, prepend=NONE) != 0
    for low in range(0, len(marks), _BLOCK):  # in blocks, as this holds Python's lock
        np.cumsum(block := marks[low : low + _BLOCK + 1], axis=0, out=block)
    return marks
