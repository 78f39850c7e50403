"""What everybody did before the query's UTC day: popularity, pooled moves, and new candidates.

Everybody includes the person, and visits to personal places never count.
Candidates come from polls, in which the latest few events of a log each vote for their place.
"""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Flags, Floats, Ints, Singles
from wherenext.compiled import allocating, inner
from wherenext.containers import (
    Index,
    Record,
    clear,
    enter,
    find,
    first_not_below,
    new_index,
    nones,
    promote,
)
from wherenext.geo import haversine_m
from wherenext.privacy import Openings, is_open
from wherenext.signals.logs import (
    AREA_DEG,
    BLOCK_DEG,
    DAY_PARTS,
    DAYS_OFF,
    PEOPLE,
    Crowd,
    Log,
    cell_key,
    pair_stamp,
    span,
)
from wherenext.signals.memory import Memory, offer, offer_own, offered, slot_before
from wherenext.signals.signal import OF_THE_QUERY, Signal

_MOVES, _NEARBY, _AREA, _COMMUNITY, FRIENDS = range(5)
POLLED_FRIENDS = 24
_VOTERS = (96, 48, 96, 64, 6)  # nearby: in each of nine blocks; friends: of each friend
_WINNERS = (16, 20, 8, 6, 8)
_POOL = sum(_VOTERS) + 8 * _VOTERS[_NEARBY] + POLLED_FRIENDS * _VOTERS[FRIENDS]
_STRANGER_WINNERS = 20
_NEAR_M = 100
_RECENT_DAYS, _LATEST_DAYS = 45, 5


class Column(Signal):
    crowd_visits = "Everybody's visits to the place."
    crowd_people = "The different people among them."
    crowd_visits_recently = "Those visits in the last 45 days."
    crowd_visits_just_now = "Those visits in the last 5 days."
    crowd_days_since = "Days since the latest of them."
    crowd_hour_fit = "Those around the target's hour, or 90 minutes ahead, over an even share."
    crowd_day_fit = "Those on this kind of day, over an even share."
    crowd_moves = "Moves from the current place to it, within a day."
    crowd_move_share = "Their smoothed share of all moves from the current place."
    crowd_moves_back = "Moves from it to the current place."
    crowd_moves_from_previous = "Moves to it from the place before the current one."
    crowd_nearby = "Its count among the latest arrivals within about 600 m, weighted by distance."
    crowd_visits_here = "Everybody's visits to the current place.", OF_THE_QUERY
    community_share = "Its share of the latest 64 arrivals of the person's community."


class Polls(NamedTuple):
    pool: Index
    place: Ints
    votes: Floats  # poll by pooled place
    taken: Flags  # offered already, or withheld
    leaders: Ints


@allocating
def start(is_on: bool) -> Polls:
    size = _POOL if is_on else 0
    return Polls(
        new_index(size),
        nones(size),
        np.zeros((len(_VOTERS), size), np.float64),
        np.zeros(size, np.bool_),
        nones(_STRANGER_WINNERS),
    )


@inner
def _pooled(polls: Polls, place: int) -> int:
    size = polls.pool.size[0]
    number = enter(polls.pool, place)
    if number == size:
        polls.place[number], polls.taken[number] = place, False
        for poll in range(len(_VOTERS)):
            polls.votes[poll, number] = 0
    return number


@inner
def poll_log(polls: Polls, poll: int, log: Log, key: int, day: int) -> None:
    low, high = span(log, key, day)
    for row in range(high - 1, max(low, high - _VOTERS[poll]) - 1, -1):
        polls.votes[poll, _pooled(polls, log.place[row])] += 1


@inner
def _cell(crowd: Crowd, key: int) -> int:
    number = first_not_below(crowd.cells, 0, len(crowd.cells), key)
    return number if number < len(crowd.cells) and crowd.cells[number] == key else NONE


@inner
def _offer(polls: Polls, crowd: Crowd, memory: Memory, place: int) -> None:
    """Offer a place that somebody has visited, unless it is a candidate already."""
    slot, number = find(memory.slots, place), _pooled(polls, place)
    if slot != NONE:
        offer_own(memory, slot)
    elif not polls.taken[number]:
        offer(memory, slot, place, crowd.lat[place], crowd.lon[place], crowd.category[place])
    polls.taken[number] = True


@inner
def hold_polls(polls: Polls, crowd: Crowd, memory: Memory, user: int, day: int) -> None:
    clear(polls.pool)
    if 0 <= user < len(crowd.community):
        poll_log(polls, _COMMUNITY, crowd.communities, crowd.community[user], day)
    area = len(crowd.cells)
    if memory.totals[0].steps:
        here = memory.own[slot_before(memory, 0)]
        poll_log(polls, _MOVES, crowd.moves, here.place, day)
        if not math.isnan(here.lat):
            area = _cell(crowd, cell_key(here.lat, here.lon, AREA_DEG, 0, 0))
            for block in range(9):
                key = cell_key(here.lat, here.lon, BLOCK_DEG, block // 3 - 1, block % 3 - 1)
                poll_log(polls, _NEARBY, crowd.arrivals, _cell(crowd, key), day)
            for number in range(polls.pool.size[0]):
                if polls.votes[_NEARBY, number]:
                    place = polls.place[number]
                    metres = haversine_m(here.lat, here.lon, crowd.lat[place], crowd.lon[place])
                    polls.votes[_NEARBY, number] /= 1 + (metres / _NEAR_M) ** 2
    poll_log(polls, _AREA, crowd.arrivals, area, day)


@inner
def propose(polls: Polls, crowd: Crowd, openings: Openings, memory: Memory, day: int) -> None:
    """Offer the winners of each poll. This is the only way for a new place to be a candidate."""
    for number in range(polls.pool.size[0]):
        place = polls.place[number]
        polls.taken[number] = (
            not is_open(openings, place, day) and find(memory.slots, place) == NONE
        )
    for poll in range(len(_VOTERS)):
        leaders = polls.leaders[: _WINNERS[poll] if memory.totals[0].steps else _STRANGER_WINNERS]
        for rank in range(len(leaders)):
            leaders[rank] = NONE
        for number in range(polls.pool.size[0] - 1, -1, -1):
            if polls.votes[poll, number] and not polls.taken[number]:
                promote(leaders, polls.votes[poll], number)
        for number in leaders:
            if number != NONE:
                _offer(polls, crowd, memory, polls.place[number])


@inner
def _moves(crowd: Crowd, origin: int, target: int, day: int) -> int:
    low, high = span(crowd.pairs, origin, pair_stamp(target, day))
    if high == low or crowd.pairs.stamp[high - 1] >> 32 != target:
        return 0
    return high - first_not_below(crowd.pairs.stamp, low, high, target << 32)


@inner
def _emit_popularity(crowd: Crowd, place: int, query: Record, day: int, out: Singles) -> None:
    low, high = span(crowd.visits, place, day)
    visits, stamp = high - low, crowd.visits.stamp
    before, after = crowd.totals[low], crowd.totals[high]
    position = (query.at_hour + (0 if query.time_given else 1.5)) * DAY_PARTS / 24 - 0.5
    part, beyond = math.floor(position) % DAY_PARTS, position % 1
    later = (part + 1) % DAY_PARTS
    then = (after[part] - before[part]) * (1 - beyond) + (after[later] - before[later]) * beyond
    days_off = after[DAYS_OFF] - before[DAYS_OFF]
    off_fit = (days_off + 1) / (visits + 3.5)
    out[Column.crowd_visits] = visits
    out[Column.crowd_people] = after[PEOPLE] - before[PEOPLE]
    out[Column.crowd_visits_recently] = high - first_not_below(stamp, low, high, day - _RECENT_DAYS)
    out[Column.crowd_visits_just_now] = high - first_not_below(stamp, low, high, day - _LATEST_DAYS)
    out[Column.crowd_days_since] = day - stamp[high - 1] if visits else math.nan
    out[Column.crowd_hour_fit] = (then + 0.5) / (visits / DAY_PARTS + 0.5)
    out[Column.crowd_day_fit] = off_fit * 7 / 2 if query.at_day_off else (1 - off_fit) * 7 / 5


@inner
def emit(polls: Polls, crowd: Crowd, memory: Memory, query: Record, day: int, out: Singles) -> None:
    here = previous = NONE
    if memory.totals[0].steps:
        here = memory.own[slot_before(memory, 0)].place
        older = memory.recency[slot_before(memory, 0)].older
        previous = NONE if older == NONE else memory.own[older].place
    first_move, last_move = span(crowd.moves, here, day)
    first_visit, last_visit = span(crowd.visits, here, day)
    for number in range(offered(memory)):
        place = memory.candidates[number].place
        _emit_popularity(crowd, place, query, day, out[number])
        moves = _moves(crowd, here, place, day)
        out[number, Column.crowd_moves] = moves
        out[number, Column.crowd_move_share] = moves / (last_move - first_move + 2)
        out[number, Column.crowd_moves_back] = (
            0 if here == NONE else _moves(crowd, place, here, day)
        )
        out[number, Column.crowd_moves_from_previous] = _moves(crowd, previous, place, day)
        out[number, Column.crowd_visits_here] = last_visit - first_visit
        pooled = find(polls.pool, place)
        if pooled != NONE:
            out[number, Column.crowd_nearby] = polls.votes[_NEARBY, pooled]
            out[number, Column.community_share] = (
                polls.votes[_COMMUNITY, pooled] / _VOTERS[_COMMUNITY]
            )
