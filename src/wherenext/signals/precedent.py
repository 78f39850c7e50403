"""Where the person went on the latest occasions like this one: leaving this place, or one near it.

Each occasion votes for the place that followed it, by its likeness to the query. A `next_` signal
is the place's share of such votes, among the latest 96 departures from here or 128 from anywhere.
"""

import math

from wherenext.arrays import NONE, Singles
from wherenext.compiled import inner
from wherenext.containers import Record, Records
from wherenext.geo import METRES_PER_DEGREE, wrap_degrees
from wherenext.signals.memory import Memory, offered, slot_before
from wherenext.signals.moment import hours_apart
from wherenext.signals.rhythm import bell
from wherenext.signals.signal import Signal, numbers

OCCASIONS, LATEST_STEPS = 96, 128
_NEXT_DOOR_M, _AREA_M = 150, 1000
_QUICK_FADING, _SLOW_FADING, _FADING_BY_STEP = 0.8, 0.98, 0.99
_OTHER_DAY_TYPE, _OTHER_ORIGIN, _TOO_SHORT, _FLOOR = 0.3, 0.3, 0.05, 0.05
_PRIOR_VOTES = 0.2


class Column(Signal):
    next_lately = "From here, the latest few counting most."
    next_at_this_hour = "From here, at this hour and on this kind of day."
    next_after_this_dwell = "From here, after a stay of this length."
    next_after_this_gap = "From here, after a gap like the given one, or longer than the wait."
    next_arriving_then = "From here, arriving at the given hour, or at any if none is given."
    next_on_this_route = "From here at about this hour, having come from the same place."
    next_on_such_occasions = "From here, by all of those likenesses at once."
    next_from_next_door = "From within about 150 m, at such times."
    next_from_this_area = "From within about 1 km, at such times."
    next_at_such_times = "From anywhere, at such times."
    such_occasions = "The total of the votes behind `next_on_such_occasions`."
    log_gap_mismatch = "The closest `log_gap` from here to the place, less the given one or 0."


_VOTES = numbers(*(signal for signal in Column if signal.name.startswith("next_")))


@inner
def _likeness(past: Record, query: Record) -> tuple[float, float, float, float]:
    """Compare two moments by clock, by dwell, by gap and by the clock on arrival."""
    if query.ongoing:
        clock = bell(hours_apart(past.hour, query.hour), 3.0)
        clock *= bell(hours_apart(past.arrived_hour, query.arrived_hour), 4.0)
        dwell = _TOO_SHORT if past.log_dwell < query.log_spent else 1.0
    else:
        clock = bell(hours_apart(past.hour, query.hour), 1.2)
        dwell = bell(past.log_dwell - query.log_dwell, 0.5)
        if math.isnan(dwell):
            dwell = 1.0 if math.isnan(query.log_dwell) else _FLOOR
    if past.day_off != query.day_off:
        clock *= _OTHER_DAY_TYPE
    if not query.time_given:
        return clock, dwell, _TOO_SHORT if past.log_gap < query.log_idle else 1.0, 1.0
    arrival = bell(hours_apart(past.at_hour, query.at_hour), 1.2)
    return clock, dwell, bell(past.log_gap - query.log_gap, 0.4), arrival


@inner
def _vote_from_anywhere(memory: Memory, moments: Records, out: Singles) -> None:
    steps = memory.totals[0].steps
    query, here, fading = moments[steps], memory.own[slot_before(memory, 0)], 1.0
    squeeze = math.cos(math.radians(here.lat))
    for step in range(steps - 1, max(steps - 1 - LATEST_STEPS, 0), -1):
        number = memory.own[memory.steps[step].slot].candidate
        fading *= _FADING_BY_STEP
        if number == NONE:
            continue
        clock, _, gap, arrival = _likeness(moments[step], query)
        timely = fading * (clock + 0.2) * (gap + 0.2) * (arrival + _FLOOR)
        out[number, Column.next_at_such_times] += timely
        origin = memory.own[memory.steps[step - 1].slot]
        north, east = origin.lat - here.lat, wrap_degrees(origin.lon - here.lon) * squeeze
        squared_m = (north * north + east * east) * METRES_PER_DEGREE**2
        if not math.isnan(squared_m):
            out[number, Column.next_from_next_door] += timely / (1 + squared_m / _NEXT_DOOR_M**2)
            out[number, Column.next_from_this_area] += timely / (1 + squared_m / _AREA_M**2)


@inner
def _vote_from_here(memory: Memory, moments: Records, out: Singles) -> None:
    steps = memory.totals[0].steps
    query, origin = moments[steps], slot_before(memory, 1)
    for number in range(offered(memory)):
        out[number, Column.log_gap_mismatch] = math.nan
    step, quick, slow = memory.steps[steps - 1].earlier, 1.0, 1.0
    for _ in range(OCCASIONS):
        if step == NONE:
            break
        past, number = moments[step + 1], memory.own[memory.steps[step + 1].slot].candidate
        if number != NONE:
            clock, dwell, gap, arrival = _likeness(past, query)
            route = 1.0 if step > 0 and memory.steps[step - 1].slot == origin else _OTHER_ORIGIN
            out[number, Column.next_lately] += quick
            out[number, Column.next_at_this_hour] += slow * clock
            out[number, Column.next_after_this_dwell] += slow * dwell
            out[number, Column.next_after_this_gap] += slow * gap
            out[number, Column.next_arriving_then] += slow * arrival
            out[number, Column.next_on_this_route] += slow * route**3 * (clock + 0.2)
            out[number, Column.next_on_such_occasions] += (
                slow * route * (clock + _FLOOR) * (dwell + 0.2) * (gap + _FLOOR) * (arrival + 0.2)
            )
            mismatch = past.log_gap - (query.log_gap if query.time_given else 0.0)
            if not abs(out[number, Column.log_gap_mismatch]) < abs(mismatch):
                out[number, Column.log_gap_mismatch] = mismatch
        step, quick, slow = memory.steps[step].earlier, quick * _QUICK_FADING, slow * _SLOW_FADING


@inner
def emit(memory: Memory, moments: Records, out: Singles) -> None:
    _vote_from_here(memory, moments, out)
    _vote_from_anywhere(memory, moments, out)
    for column in _VOTES:
        total = 0.0
        for number in range(offered(memory)):
            total += out[number, column]
        for number in range(offered(memory)):
            out[number, column] /= total + _PRIOR_VOTES
            if column == Column.next_on_such_occasions:
                out[number, Column.such_occasions] = total
