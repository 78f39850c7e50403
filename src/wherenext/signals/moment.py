"""The circumstances of a query: the clock, the time spent, and the person's recent ways.

Each absorbed visit keeps the moment at which it was next, described by the same code as a query.
A `log_` time is the logarithm of its hours plus two minutes.
"""

import math

import numpy as np

from wherenext.arrays import NONE, Singles
from wherenext.calendars import Calendar, is_day_off, read_clock, read_weather
from wherenext.compiled import allocating, inner
from wherenext.containers import Record, Records
from wherenext.localtime import HOUR_S
from wherenext.signals.memory import Memory, offered, slot_before
from wherenext.signals.signal import OF_THE_QUERY, Signal
from wherenext.signals.timeline import Timeline

#: Durations are compared on a log scale, with this much added so that zero is not far from all.
_SHORT_H = 1 / 30
_QUICK_RATE, _SLOW_RATE = 0.2, 0.03

_MOMENT = np.dtype(
    [
        *[(name, "f8") for name in ("now", "hour", "arrived_hour", "temperature_c", "rain_mm_h")],
        *[(name, "i8") for name in ("day", "weekday", "day_off", "eve_off", "ongoing")],
        # The next visit: its start if that is known, and otherwise the same as now.
        *[(name, "f8") for name in ("at", "at_hour")],
        *[(name, "i8") for name in ("at_day", "at_weekday", "at_day_off", "time_given")],
        *[
            (name, "f8")
            for name in ("log_dwell", "log_idle", "log_gap", "log_spent", "hours_to_go")
        ],
        # Running values, as of the visit that followed this moment.
        *[(name, "f8") for name in ("today", "new_lately", "new_rate", "repeat_rate", "usual_gap")],
    ]
)


class Column(Signal):
    hour = "Local hour of the query or, during a stay, of its expected end.", OF_THE_QUERY
    arrived_hour = "Hour at which the last visit began, on the clock of `hour`.", OF_THE_QUERY
    weekday = "Weekday at `at_hour`, with Monday as 0.", OF_THE_QUERY
    day_off = "1 if that day is a weekend day or a public holiday.", OF_THE_QUERY
    day_off_tomorrow = "1 if the day after that of `hour` is a day off.", OF_THE_QUERY
    hours_to_go = "Hours until an open stay is expected to end.", OF_THE_QUERY
    log_dwell = "Length of the last visit, to its expected end if it is open.", OF_THE_QUERY
    log_idle = "Time since the last visit ended, or since the last check-in.", OF_THE_QUERY
    log_gap = "Time from the last visit to the target, if that is given.", OF_THE_QUERY
    log_last_gap = "Time between the last visit and the one before, or 0.", OF_THE_QUERY
    log_usual_gap = "Mean `log_last_gap` over about the last 30 visits.", OF_THE_QUERY
    at_hour = "Local hour of the target if that is given, else `hour`.", OF_THE_QUERY
    days_ahead = "Local days from the start of the last visit to `at_hour`.", OF_THE_QUERY
    history = "The person's visits so far.", OF_THE_QUERY
    places = "The different places among them.", OF_THE_QUERY
    visits_here = "The person's visits to the current place.", OF_THE_QUERY
    visits_today = "The person's visits on the day of `at_hour`.", OF_THE_QUERY
    new_lately = "Share of about the last 5 visits that were to a new place.", OF_THE_QUERY
    new_rate = "Share of about the last 30 visits that were to a new place.", OF_THE_QUERY
    repeat_rate = "Share of about the last 30 visits that repeated the place before.", OF_THE_QUERY


@allocating
def start(steps: int) -> Records:
    """Make room for the moment before each visit, and for a query after the last."""
    return np.zeros(steps + 1, _MOMENT)


@inner
def log_hours(seconds: float) -> float:
    """Return a duration on the log scale. NaN stays NaN."""
    return math.log((0.0 if seconds < 0 else seconds) / HOUR_S + _SHORT_H)


@inner
def hours_apart(hour_a: float, hour_b: float) -> float:
    """Return the distance between two times of day, the short way round."""
    apart = abs(hour_a - hour_b)
    return min(apart, 24 - apart)


@inner
def describe(
    moment: Record,
    timeline: Timeline,
    calendar: Calendar,
    last_row: int,
    now: float,
    at: float,
    to_go_s: float,
) -> None:
    """Fill in a moment after the visit in `last_row`, on that visit's clock.

    `to_go_s` is NaN if that visit is over. Otherwise the moment is that of its expected end.
    """
    zone, arrived = timeline.zone[last_row], timeline.start[last_row]
    moment.temperature_c, moment.rain_mm_h = read_weather(calendar, now)
    ongoing, moment.hours_to_go = not math.isnan(to_go_s), to_go_s / HOUR_S
    moment.log_spent = log_hours(now - arrived)
    if ongoing:
        now = at if at < now + to_go_s else now + to_go_s
    end = now if ongoing else timeline.end[last_row]
    left = arrived if math.isnan(end) else end
    moment.now, moment.ongoing, moment.time_given = now, ongoing, not math.isnan(at)
    moment.day, moment.hour, moment.weekday, moment.day_off = read_clock(calendar, zone, now)
    moment.eve_off = is_day_off(calendar, zone, moment.day + 1)
    moment.arrived_hour = (moment.hour - (now - arrived) / HOUR_S) % 24
    moment.log_dwell = log_hours(end - arrived)
    moment.log_idle = log_hours(now - left)
    moment.log_gap = log_hours(at - left)
    _describe_arrival(moment, calendar, zone, at if moment.time_given else now)


@inner
def describe_before(moment: Record, timeline: Timeline, calendar: Calendar, row: int) -> None:
    """Fill in the moment at which the visit in `row` was next, with its start known."""
    left = timeline.start[row - 1] if math.isnan(timeline.end[row - 1]) else timeline.end[row - 1]
    describe(moment, timeline, calendar, row - 1, left, timeline.start[row], math.nan)
    if timeline.zone[row] != timeline.zone[row - 1]:
        _describe_arrival(moment, calendar, timeline.zone[row], timeline.start[row])


@inner
def _describe_arrival(moment: Record, calendar: Calendar, zone: int, at: float) -> None:
    clock = read_clock(calendar, zone, at)
    moment.at = at
    moment.at_day, moment.at_hour, moment.at_weekday, moment.at_day_off = clock


@inner
def absorb(
    moments: Records, memory: Memory, timeline: Timeline, calendar: Calendar, row: int
) -> None:
    """Record the moment before the visit that `memory` has just absorbed."""
    step = memory.totals[0].steps - 1
    moment, at = moments[step], timeline.start[row]
    if step == 0:
        _describe_arrival(moment, calendar, timeline.zone[row], at)
        moment.today = moment.new_lately = moment.new_rate = 1
        return
    describe_before(moment, timeline, calendar, row)
    before = moments[step - 1]
    is_new = memory.steps[step].earlier == NONE
    is_repeat = memory.steps[step].earlier == step - 1
    quick, slow = max(_QUICK_RATE, 1 / step), max(_SLOW_RATE, 1 / step)
    moment.today = before.today + 1 if before.at_day == moment.at_day else 1
    moment.new_lately = before.new_lately + quick * (is_new - before.new_lately)
    moment.new_rate = before.new_rate + slow * (is_new - before.new_rate)
    moment.repeat_rate = before.repeat_rate + slow * (is_repeat - before.repeat_rate)
    moment.usual_gap = before.usual_gap + slow * (moment.log_gap - before.usual_gap)


@inner
def emit(moments: Records, memory: Memory, out: Singles) -> None:
    steps = memory.totals[0].steps
    query, last = moments[steps], moments[steps - 1]
    for number in range(offered(memory)):
        out[number, Column.hour] = query.hour
        out[number, Column.arrived_hour] = query.arrived_hour
        out[number, Column.weekday] = query.at_weekday
        out[number, Column.day_off] = query.at_day_off
        out[number, Column.day_off_tomorrow] = query.eve_off
        out[number, Column.hours_to_go] = query.hours_to_go if query.ongoing else math.nan
        out[number, Column.log_dwell] = query.log_dwell
        out[number, Column.log_idle] = query.log_idle
        out[number, Column.log_gap] = query.log_gap
        out[number, Column.log_last_gap] = last.log_gap
        out[number, Column.log_usual_gap] = last.usual_gap
        out[number, Column.at_hour] = query.at_hour
        out[number, Column.days_ahead] = query.at_day - last.at_day
        out[number, Column.history] = steps
        out[number, Column.places] = memory.slots.size[0]
        out[number, Column.visits_here] = memory.visits[slot_before(memory, 0)]
        out[number, Column.visits_today] = last.today if last.at_day == query.at_day else 0
        out[number, Column.new_lately] = last.new_lately
        out[number, Column.new_rate] = last.new_rate
        out[number, Column.repeat_rate] = last.repeat_rate
