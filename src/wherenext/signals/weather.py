"""The weather at the query, and where the person has gone in weather like it."""

import math

import numpy as np

from wherenext.arrays import NONE, Floats, Singles
from wherenext.compiled import allocating, inner
from wherenext.containers import Record, Records
from wherenext.signals.memory import Memory, offered, slot_before
from wherenext.signals.signal import OF_THE_QUERY, Signal, numbers

WET_MM_H = 0.08  # about 2 mm in a day
_COLD_C, _WARM_C = 8, 20
_KINDS = 5  # dry, wet; cold, mild, warm
_PRIOR_VISITS = 2


class Column(Signal):
    rain_lift = "Its visits set out for in weather as wet or dry, over those expected regardless."
    temperature_lift = "The same for weather as cold, mild or warm."
    rain_mm_h = "Rain at the query time.", OF_THE_QUERY
    temperature_c = "Temperature at the query time.", OF_THE_QUERY


_LIFTS = numbers(Column.rain_lift, Column.temperature_lift)


@allocating
def start(places: int) -> Floats:
    """Make a row of counts for each place, and a last one for all of them together."""
    return np.zeros((places + 1, _KINDS), np.float64)


@inner
def _kinds(moment: Record) -> tuple[int, int]:
    rain, temperature = moment.rain_mm_h, moment.temperature_c
    band = 2 + int(temperature > _COLD_C) + int(temperature > _WARM_C)
    return (
        NONE if math.isnan(rain) else int(rain >= WET_MM_H),
        NONE if math.isnan(temperature) else band,
    )


@inner
def absorb(counts: Floats, memory: Memory, moments: Records) -> None:
    step = memory.totals[0].steps - 1
    for kind in _kinds(moments[step]):
        if kind != NONE and step > 0:
            counts[slot_before(memory, 0), kind] += 1
            counts[-1, kind] += 1


@inner
def emit(counts: Floats, memory: Memory, moments: Records, out: Singles) -> None:
    """A lift is the place's visits in such weather, over those expected if weather were nothing."""
    steps = memory.totals[0].steps
    query = moments[steps]
    for number in range(offered(memory)):
        slot = memory.candidates[number].slot
        out[number, Column.rain_mm_h] = query.rain_mm_h
        out[number, Column.temperature_c] = query.temperature_c
        for which, kind in enumerate(_kinds(query)):
            column = _LIFTS[which]
            out[number, column] = 1
            if kind != NONE and slot != NONE:
                expected = memory.visits[slot] * counts[-1, kind] / steps
                seen = counts[slot, kind]
                out[number, column] = (seen + _PRIOR_VISITS) / (expected + _PRIOR_VISITS)
