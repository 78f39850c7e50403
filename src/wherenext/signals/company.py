"""Which places the person visits together, in either order, and how far apart they are in time."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Singles
from wherenext.compiled import allocating, inner
from wherenext.localtime import HOUR_S
from wherenext.signals import chain as chains
from wherenext.signals.containers import Index, Records, enter, find, new_index, pair
from wherenext.signals.memory import Memory, offered, slot_before
from wherenext.signals.timeline import NONE

_REACH = 3
_OUTING_S = 12 * HOUR_S
_PAIR = np.dtype([(name, "f8") for name in ("outings", "trips", "quickest")])


class Column(IntEnum):
    came_from = 0
    with_current = 1
    with_earlier = 2
    log_gap_over_quickest = 3  # with the time hidden: minus the log of the quickest trip


class Company(NamedTuple):
    numbers: Index
    pairs: Records


@allocating
def start(steps: int) -> Company:
    return Company(new_index(steps * _REACH), np.zeros(steps * _REACH, _PAIR))


@inner
def _together(slot_a: int, slot_b: int) -> int:
    return pair(min(slot_a, slot_b), max(slot_a, slot_b))


@inner
def absorb(company: Company, memory: Memory, moments: Records) -> None:
    step = memory.totals[0].steps - 1
    for back in range(1, min(_REACH, step) + 1):
        key = _together(slot_before(memory, 0), slot_before(memory, back))
        both = company.pairs[enter(company.numbers, key)]
        both.outings += moments[step].at - moments[step - back].at < _OUTING_S
        if back == 1:
            log_gap = moments[step].log_gap
            both.quickest = min(both.quickest, log_gap) if both.trips else log_gap
            both.trips += 1


@inner
def emit(
    company: Company, chain: chains.Chain, memory: Memory, moments: Records, out: Singles
) -> None:
    steps, current = memory.totals[0].steps, slot_before(memory, 0)
    log_gap = moments[steps].log_gap if moments[steps].time_given else 0.0
    for number in range(offered(memory)):
        slot = memory.candidates[number].slot
        out[number, Column.log_gap_over_quickest] = math.nan
        if slot == NONE:
            continue
        arrivals = chains.times_followed(chain, chains.context_of(chain, slot), current)
        out[number, Column.came_from] = arrivals / memory.visits[current]
        for back in range(min(_REACH, steps)):
            other = slot_before(memory, back)
            found = find(company.numbers, _together(slot, other))
            if found != NONE:
                both = company.pairs[found]
                column = Column.with_earlier if back else Column.with_current
                out[number, column] += both.outings / (memory.visits[other] + 1)
                if back == 0 and both.trips:
                    out[number, Column.log_gap_over_quickest] = log_gap - both.quickest
