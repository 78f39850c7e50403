"""What every model knows of one person: their places, their steps so far, and the candidates.

A person's places are numbered in the order of first visit; such a number is a *slot*.
"""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Floats, Ints, Singles
from wherenext.compiled import allocating, inner
from wherenext.containers import (
    LINK,
    Index,
    Records,
    enter,
    move_to_front,
    new_index,
    nones,
    promote,
)
from wherenext.signals.signal import Signal
from wherenext.signals.timeline import Timeline

RECENT_PLACES = 48
FREQUENT_PLACES = 32
MAX_CANDIDATES = 176

_SPOT = [("place", "i8"), ("lat", "f8"), ("lon", "f8"), ("category", "i8")]
_OWN = np.dtype([*_SPOT, ("last_step", "i8"), ("candidate", "i8")])
_CANDIDATE = np.dtype([*_SPOT, ("slot", "i8")])
_STEP = np.dtype([("slot", "i8"), ("earlier", "i8")])  # earlier: the last step to the same place
_TOTALS = np.dtype([("steps", "i8"), ("current", "i8"), ("offered", "i8")])


class Column(Signal):
    """What every model knows of a candidate."""

    visits = "The person's visits to the place."
    is_current = "1 at the place of the last visit."


class Memory(NamedTuple):
    slots: Index
    own: Records
    visits: Floats
    recency: Records
    frequent: Ints
    steps: Records
    candidates: Records
    totals: Records


@allocating
def count_places(timeline: Timeline, first: int, stop: int) -> int:
    """Count the different places in rows `first` to `stop`."""
    distinct = new_index(stop - first)
    for row in range(first, stop):
        enter(distinct, timeline.place[row])
    return int(distinct.size[0])


@allocating
def start(steps: int, places: int) -> Memory:
    totals = np.zeros(1, _TOTALS)
    totals[0].current = NONE
    return Memory(
        new_index(places),
        np.zeros(places, _OWN),
        np.zeros(places, np.float64),
        np.zeros(places, LINK),
        nones(FREQUENT_PLACES),
        np.zeros(steps, _STEP),
        np.zeros(MAX_CANDIDATES, _CANDIDATE),
        totals,
    )


@inner
def absorb(memory: Memory, timeline: Timeline, row: int) -> None:
    totals = memory.totals[0]
    slot = enter(memory.slots, timeline.place[row])
    own, step = memory.own[slot], memory.steps[totals.steps]
    is_new = memory.visits[slot] == 0
    if is_new:
        own.place, own.category = timeline.place[row], NONE
        own.last_step = own.candidate = NONE
        own.lat = own.lon = math.nan
    if timeline.category[row] != NONE:
        own.category = timeline.category[row]
    step.slot, step.earlier = slot, own.last_step
    own.last_step = totals.steps
    memory.visits[slot] += 1
    promote(memory.frequent, memory.visits, slot)
    totals.current = move_to_front(memory.recency, totals.current, slot, is_new)
    totals.steps += 1
    locate(memory, timeline, row)


@inner
def locate(memory: Memory, timeline: Timeline, row: int) -> None:
    """Put the current place, if there is one, where its visit in this row was."""
    current = memory.totals[0].current
    if current != NONE and not math.isnan(timeline.lat[row]):
        memory.own[current].lat, memory.own[current].lon = timeline.lat[row], timeline.lon[row]


@inner
def slot_before(memory: Memory, steps_back: int) -> int:
    """Return where the person was some visits ago: 0 is the current place."""
    step = memory.totals[0].steps - 1 - steps_back
    return int(memory.steps[step].slot) if step >= 0 else NONE


@inner
def offered(memory: Memory) -> int:
    return int(memory.totals[0].offered)


@inner
def offer(memory: Memory, slot: int, place: int, lat: float, lon: float, category: int) -> None:
    """Add a candidate, if there is room. `slot` is NONE for a place new to the person."""
    totals = memory.totals[0]
    if totals.offered < MAX_CANDIDATES:
        candidate = memory.candidates[totals.offered]
        candidate.slot, candidate.place, candidate.category = slot, place, category
        candidate.lat, candidate.lon = lat, lon
        if slot != NONE:
            memory.own[slot].candidate = totals.offered
        totals.offered += 1


@inner
def offer_own(memory: Memory, slot: int) -> None:
    own = memory.own[slot]
    if own.candidate == NONE:
        offer(memory, slot, own.place, own.lat, own.lon, own.category)


@inner
def propose(memory: Memory) -> None:
    """Start a new list of candidates with the latest places, newest first, and the usual ones."""
    for number in range(offered(memory)):
        if memory.candidates[number].slot != NONE:
            memory.own[memory.candidates[number].slot].candidate = NONE
    memory.totals[0].offered = 0
    slot = memory.totals[0].current
    while slot != NONE and offered(memory) < RECENT_PLACES:
        offer_own(memory, slot)
        slot = memory.recency[slot].older
    for slot in memory.frequent:
        if slot != NONE:
            offer_own(memory, slot)


@inner
def emit(memory: Memory, places: Ints, out: Singles) -> None:
    """List the candidates, and start their rows of signals from zero."""
    for number in range(offered(memory)):
        slot, places[number] = memory.candidates[number].slot, memory.candidates[number].place
        for column in range(out.shape[1]):
            out[number, column] = 0
        if slot != NONE:
            out[number, Column.visits] = memory.visits[slot]
            out[number, Column.is_current] = slot == memory.totals[0].current
