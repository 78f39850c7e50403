"""How far a place is from where the person is, was and usually goes. NaN with no coordinates."""

import math

from wherenext.arrays import NONE, Singles
from wherenext.compiled import inner
from wherenext.containers import Record, Records
from wherenext.geo import haversine_m
from wherenext.signals.memory import Memory, offered, slot_before
from wherenext.signals.signal import OF_THE_QUERY, Signal

_CITY_KM = 100


class Column(Signal):
    km = "From the current place."
    km_from_previous = "From the last place that differs from the current one, or else from that."
    km_from_base = "From the person's most visited place."
    km_towards_base = "How much nearer to that place it is than the current one."
    km_far = "How much more than 100 km it is from the current place."
    km_far_from_base = "The same for the current place, from the most visited.", OF_THE_QUERY
    km_per_hour = "The speed that it takes to arrive at the given time."


@inner
def _km(spot_a: Record, spot_b: Record) -> float:
    return haversine_m(spot_a.lat, spot_a.lon, spot_b.lat, spot_b.lon) / 1000


@inner
def _beyond_a_city(km: float) -> float:
    return km - _CITY_KM if km > _CITY_KM else 0.0


@inner
def emit(memory: Memory, moments: Records, out: Singles) -> None:
    current = slot_before(memory, 0)
    older = memory.recency[current].older
    here, base = memory.own[current], memory.own[memory.frequent[0]]
    previous = memory.own[current if older == NONE else older]
    hours = math.exp(moments[memory.totals[0].steps].log_gap)
    from_base = _km(base, here)
    for number in range(offered(memory)):
        spot = memory.candidates[number]
        out[number, Column.km] = _km(here, spot)
        out[number, Column.km_from_previous] = _km(previous, spot)
        out[number, Column.km_from_base] = _km(base, spot)
        out[number, Column.km_towards_base] = from_base - out[number, Column.km_from_base]
        out[number, Column.km_per_hour] = out[number, Column.km] / hours
        out[number, Column.km_far] = _beyond_a_city(out[number, Column.km])
        out[number, Column.km_far_from_base] = _beyond_a_city(from_base)
