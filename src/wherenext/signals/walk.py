"""MDC-MCM's own two terms: random walks on the person's transition graph, and day intervals.

The parts of a day end at 10:00, 19:00 and midnight.

`walk_r` is the row of the r-th latest place in the r-th power of the transition matrix. To keep a
step's cost bounded, a walk follows only a place's latest successors and drops specks of mass.
"""

from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Floats, Ints, Singles
from wherenext.compiled import allocating, inner
from wherenext.containers import Records
from wherenext.signals import chain as chains
from wherenext.signals.memory import Memory, offered, slot_before
from wherenext.signals.signal import Signal, numbers

INTERVAL_ENDS_H = (10.0, 19.0, 24.0)
_INTERVALS = len(INTERVAL_ENDS_H)
_SUCCESSORS = 64
_SPECK = 2e-3


class Column(Signal):
    walk_1 = "Probability of reaching the place in one step from the latest place."
    walk_2 = "The same in two steps from the place before."
    walk_3 = "The same in three steps from the place before that."
    interval_share = "Its share of the arrivals in the target's part of the day, or likely parts."


_WALKS = numbers(Column.walk_1, Column.walk_2, Column.walk_3)


class Walks(NamedTuple):
    mass: Floats  # two sparse vectors over slots, used in turn
    support: Ints  # the slots at which each vector is not zero
    by_place: Floats  # visits in each interval, and a last row for all places
    by_weekday: Floats


@allocating
def start(places: int) -> Walks:
    return Walks(
        np.zeros((2, places), np.float64),
        np.zeros((2, places), np.int64),
        np.zeros((places + 1, _INTERVALS), np.float64),
        np.zeros((7, _INTERVALS), np.float64),
    )


@inner
def _interval(hour: float) -> int:
    return int(hour >= INTERVAL_ENDS_H[0]) + int(hour >= INTERVAL_ENDS_H[1])


@inner
def absorb(walks: Walks, memory: Memory, moments: Records) -> None:
    moment = moments[memory.totals[0].steps - 1]
    interval = _interval(moment.at_hour)
    walks.by_place[slot_before(memory, 0), interval] += 1
    walks.by_place[-1, interval] += 1
    walks.by_weekday[moment.at_weekday, interval] += 1


@inner
def _add(walks: Walks, side: int, size: int, slot: int, mass: float) -> int:
    """Add mass to one vector, and return the new size of its support."""
    if walks.mass[side, slot] == 0:
        walks.support[side, size] = slot
        size += 1
    walks.mass[side, slot] += mass
    return size


@inner
def _step(walks: Walks, chain: chains.Chain, side: int, size: int) -> int:
    """Multiply one vector by the transition matrix, into the other."""
    reached = 0
    for position in range(size):
        slot = walks.support[side, position]
        mass, walks.mass[side, slot] = walks.mass[side, slot], 0
        if mass < _SPECK:
            continue
        context = chains.context_of(chain, slot)
        edge = chains.latest_edge(chain, context)
        if edge == NONE:
            reached = _add(walks, 1 - side, reached, slot, mass)
        for _ in range(_SUCCESSORS):
            if edge == NONE:
                break
            share = chain.edges[edge].count / chain.contexts[context].total
            reached = _add(walks, 1 - side, reached, chain.edges[edge].slot, mass * share)
            edge = chain.recency[edge].older
    return reached


@inner
def emit(walks: Walks, chain: chains.Chain, memory: Memory, moments: Records, out: Singles) -> None:
    for back in range(min(len(_WALKS), memory.totals[0].steps)):
        side = back % 2
        size = _add(walks, side, 0, slot_before(memory, back), 1.0)
        for _ in range(back + 1):
            side, size = 1 - side, _step(walks, chain, side, size)
        for position in range(size):
            slot = walks.support[side, position]
            if memory.own[slot].candidate != NONE:
                out[memory.own[slot].candidate, _WALKS[back]] = walks.mass[side, slot]
            walks.mass[side, slot] = 0

    query = moments[memory.totals[0].steps]
    on_weekday = walks.by_weekday[query.weekday]
    for interval in range(_INTERVALS):
        if query.time_given:
            weight = 1.0 if interval == _interval(query.at_hour) else 0.0
        else:
            weight = on_weekday[interval] / max(on_weekday[0] + on_weekday[1] + on_weekday[2], 1)
        for number in range(offered(memory)):
            slot = memory.candidates[number].slot
            if slot != NONE:
                share = walks.by_place[slot, interval] / max(walks.by_place[-1, interval], 1)
                out[number, Column.interval_share] += weight * share
