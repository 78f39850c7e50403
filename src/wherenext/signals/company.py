"""Which places the person visits together, in whatever order."""

from enum import IntEnum

from wherenext.arrays import Singles
from wherenext.compiled import allocating, inner
from wherenext.localtime import HOUR_S
from wherenext.signals import chain as chains
from wherenext.signals.containers import Counter, Records, count, counted, new_counter, pair
from wherenext.signals.memory import Memory, offered, slot_before
from wherenext.signals.timeline import NONE

_REACH = 3
_OUTING_S = 12 * HOUR_S


class Column(IntEnum):
    came_from = 0
    with_current = 1
    with_earlier = 2


@allocating
def start(steps: int) -> Counter:
    return new_counter(steps * _REACH)


@inner
def _together(slot_a: int, slot_b: int) -> int:
    return pair(min(slot_a, slot_b), max(slot_a, slot_b))


@inner
def absorb(company: Counter, memory: Memory, moments: Records) -> None:
    step = memory.totals[0].steps - 1
    for back in range(1, min(_REACH, step) + 1):
        if moments[step].at - moments[step - back].at < _OUTING_S:
            count(company, _together(slot_before(memory, 0), slot_before(memory, back)))


@inner
def emit(company: Counter, chain: chains.Chain, memory: Memory, out: Singles) -> None:
    current = slot_before(memory, 0)
    for number in range(offered(memory)):
        slot = memory.candidates[number].slot
        if slot == NONE:
            continue
        arrivals = chains.times_followed(chain, chains.context_of(chain, slot), current)
        out[number, Column.came_from] = arrivals / memory.visits[current]
        for back in range(min(_REACH, memory.totals[0].steps)):
            other = slot_before(memory, back)
            share = counted(company, _together(slot, other)) / (memory.visits[other] + 1)
            out[number, (Column.with_earlier if back else Column.with_current).value] += share
