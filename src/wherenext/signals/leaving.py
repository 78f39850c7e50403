"""A rough guess at when an open stay will end, so that signals are read for that time of day.

Asked at midnight, the question is where the person goes in the morning, not where they go at night.
"""

import math

from wherenext.arrays import NONE
from wherenext.calendars import Calendar, is_day_off, read_clock
from wherenext.compiled import inner
from wherenext.containers import Record, Records
from wherenext.localtime import HOUR_S, WEEK_S
from wherenext.signals.memory import Memory
from wherenext.signals.timeline import Timeline

_STAYS, _HALVINGS = 24, 6
_LONG_H = 3
_UNLIKE = 0.15
_MUCH_LONGER_S = 10 * HOUR_S


@inner
def _remaining_h(past: Record, hour: float, spent_h: float) -> float:
    """Return how long an earlier stay here had left at this point, or NaN if it was over.

    A long stay keeps the time of day at which it ended, and a short one keeps its length.
    """
    lasted_h = math.exp(past.log_dwell)
    remaining_h = (past.hour - hour) % 24 if lasted_h > _LONG_H else lasted_h - spent_h
    return remaining_h if 0 <= remaining_h <= lasted_h else math.nan


@inner
def seconds_to_go(
    memory: Memory, moments: Records, timeline: Timeline, calendar: Calendar, row: int, now: float
) -> float:
    """Return the median time that the latest stays here had left, on the same kind of day."""
    zone, spent_h = timeline.zone[row], (now - timeline.start[row]) / HOUR_S
    clock = read_clock(calendar, zone, now)
    low_h, high_h = 0.0, 24.0
    for _ in range(_HALVINGS):
        middle_h, later = (low_h + high_h) / 2, 0.0
        step = memory.steps[memory.totals[0].steps - 1].earlier
        for _ in range(_STAYS):
            if step == NONE:
                break
            remaining_h = _remaining_h(moments[step + 1], clock.hour, spent_h)
            if not math.isnan(remaining_h):
                day = clock.day + int(clock.hour + remaining_h >= 24)
                is_alike = is_day_off(calendar, zone, day) == moments[step + 1].day_off
                later += (1.0 if is_alike else _UNLIKE) * (1 if remaining_h > middle_h else -1)
            step = memory.steps[step].earlier
        low_h, high_h = (middle_h, high_h) if later > 0 else (low_h, middle_h)
    within_a_day_s = (low_h + high_h) / 2 * HOUR_S
    return _by_the_week(memory, timeline, row, now, within_a_day_s)


@inner
def _by_the_week(memory: Memory, timeline: Timeline, row: int, now: float, usual_s: float) -> float:
    """Return a longer time if most stays that held this time of the week went on for much longer.

    Somebody who never goes out on Sundays leaves home on Monday, though Saturday is a day off too.
    """
    latest = memory.totals[0].steps - 1
    step, stays, longer, least_s = memory.steps[latest].earlier, 0, 0, math.inf
    for _ in range(_STAYS):
        if step == NONE:
            break
        start, end = timeline.start[row - latest + step], timeline.end[row - latest + step]
        then = start + (now - start) % WEEK_S
        if then <= end:
            stays += 1
            if end - then > usual_s + _MUCH_LONGER_S:
                longer, least_s = longer + 1, min(least_s, end - then)
        step = memory.steps[step].earlier
    return least_s if longer >= 2 and 3 * longer >= 2 * stays else usual_s
