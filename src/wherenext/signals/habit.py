"""How often and how lately the person has been at a place."""

import math

import numpy as np

from wherenext.arrays import NONE, Singles
from wherenext.compiled import allocating, inner
from wherenext.containers import Record, Records
from wherenext.localtime import DAY_S
from wherenext.signals.memory import Memory, offered, slot_before
from wherenext.signals.moment import hours_apart, log_hours
from wherenext.signals.signal import Signal, numbers

_HALF_LIVES_STEPS = (3.0, 12.0, 50.0)
_HALF_LIVES_DAYS = (1.0, 7.0, 30.0)
_SCALES = len(_HALF_LIVES_STEPS)
_INTERVAL_RATE = 0.25

_HABIT = np.dtype(
    [
        ("by_steps", "f8", _SCALES),
        ("by_days", "f8", _SCALES),
        *[(name, "i8") for name in ("step", "first_step")],
        *[(name, "f8") for name in ("days", "today", "twice_a_day", "log_interval", "repeats")],
        *[(name, "f8") for name in ("dwells", "log_dwell", "mornings")],
    ]
)


class Column(Signal):
    share_3_visits = "The place's share of visits, halving every 3 visits."
    share_12_visits = "The place's share of visits, halving every 12 visits."
    share_50_visits = "The place's share of visits, halving every 50 visits."
    share_1_day = "The place's share of visits, halving every day."
    share_7_days = "The place's share of visits, halving every 7 days."
    share_30_days = "The place's share of visits, halving every 30 days."
    share = "The place's share of all the person's visits."
    share_since_first = "Its smoothed share of the visits since its first."
    share_of_days = "Its share of the days on which any visit began."
    visits_since = "Visits since its last."
    places_since = "Its position among the candidates, whose latest come first."
    log_hours_since = "Time from the start of its last visit to `at_hour`."
    days_since = "Local days from the start of its last visit to `at_hour`."
    overdue = "`log_hours_since`, less its usual value on a new day's visit."
    hours_from_last_clock = "Hours on the dial from `at_hour` to its last arrival."
    times_today = "Its visits on the day of `at_hour`."
    twice_a_day = "Smoothed share of its days that had a second visit."
    repeats = "Smoothed share of its visits that directly followed a visit to it."
    opens_the_day = "Smoothed share of its visits that were the day's first."
    log_usual_dwell = "Mean `log_dwell` of its stays before the person's last visit."


_BY_STEPS = numbers(Column.share_3_visits, Column.share_12_visits, Column.share_50_visits)
_BY_DAYS = numbers(Column.share_1_day, Column.share_7_days, Column.share_30_days)
#: A place that is new to the person has no share, and nothing else is known of it.
_UNKNOWN_IF_NEW = numbers(*(signal for signal in Column if not signal.name.startswith("share")))


@allocating
def start(places: int) -> Records:
    """Make a record for each place, and a last one for all of them together."""
    return np.zeros(places + 1, _HABIT)


@inner
def _count(habit: Record, moments: Records, step: int) -> None:
    last, moment = moments[habit.step], moments[step]
    elapsed_s = moment.at - last.at
    for scale in range(_SCALES):
        by_steps = math.exp2((habit.step - step) / _HALF_LIVES_STEPS[scale])
        by_days = math.exp2(-elapsed_s / DAY_S / _HALF_LIVES_DAYS[scale])
        habit.by_steps[scale] = habit.by_steps[scale] * by_steps + 1
        habit.by_days[scale] = habit.by_days[scale] * by_days + 1
    if habit.days == 0:
        habit.first_step = step
    elif last.at_day != moment.at_day:
        rate = max(_INTERVAL_RATE, 1 / habit.days)
        habit.log_interval += rate * (log_hours(elapsed_s) - habit.log_interval)
    if habit.days == 0 or last.at_day != moment.at_day:
        habit.days, habit.today = habit.days + 1, 0
    habit.today += 1
    habit.twice_a_day += habit.today == 2
    habit.repeats += habit.step == step - 1 and habit.first_step < step
    habit.step = step


@inner
def absorb(habits: Records, memory: Memory, moments: Records) -> None:
    step = memory.totals[0].steps - 1
    _count(habits[slot_before(memory, 0)], moments, step)
    _count(habits[-1], moments, step)
    habits[slot_before(memory, 0)].mornings += moments[step].today == 1
    if step > 0 and not math.isnan(moments[step].log_dwell):
        left = habits[slot_before(memory, 1)]
        left.dwells += 1
        left.log_dwell += moments[step].log_dwell


@inner
def emit(habits: Records, memory: Memory, moments: Records, out: Singles) -> None:
    steps, everywhere = memory.totals[0].steps, habits[-1]
    query = moments[steps]
    for number in range(offered(memory)):
        slot = memory.candidates[number].slot
        if slot == NONE:
            for column in _UNKNOWN_IF_NEW:
                out[number, column] = math.nan
            continue
        habit, visits = habits[slot], memory.visits[slot]
        last = moments[habit.step]
        steps_ago, days_ago = steps - 1 - habit.step, (moments[steps - 1].at - last.at) / DAY_S
        for scale in range(_SCALES):
            by_steps = habit.by_steps[scale] * math.exp2(-steps_ago / _HALF_LIVES_STEPS[scale])
            by_days = habit.by_days[scale] * math.exp2(-days_ago / _HALF_LIVES_DAYS[scale])
            out[number, _BY_STEPS[scale]] = by_steps / everywhere.by_steps[scale]
            out[number, _BY_DAYS[scale]] = by_days / everywhere.by_days[scale]
        since = log_hours(query.at - last.at)
        out[number, Column.share] = visits / steps
        out[number, Column.share_since_first] = (visits - 0.9) / (steps - habit.first_step + 2)
        out[number, Column.share_of_days] = habit.days / everywhere.days
        out[number, Column.visits_since] = steps_ago
        out[number, Column.places_since] = number
        out[number, Column.log_hours_since] = since
        out[number, Column.days_since] = query.at_day - last.at_day
        out[number, Column.overdue] = since - habit.log_interval if habit.days > 1 else math.nan
        out[number, Column.hours_from_last_clock] = hours_apart(query.at_hour, last.at_hour)
        out[number, Column.times_today] = habit.today if last.at_day == query.at_day else 0
        out[number, Column.twice_a_day] = (habit.twice_a_day + 0.1) / (habit.days + 1)
        out[number, Column.repeats] = (habit.repeats + 0.1) / (visits + 1)
        out[number, Column.opens_the_day] = (habit.mornings + 0.3) / (visits + 1)
        out[number, Column.log_usual_dwell] = habit.log_dwell / habit.dwells
