"""At what times the person goes to a place, from histograms that are smoothed as they are read.

With the target's start given, the smoothing is a bell around it. With it hidden, the smoothing
looks ahead from now. A `..._share` is the place's part of all the person's visits at such times.
"""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Singles
from wherenext.compiled import allocating, inner, summing
from wherenext.containers import Record, Records
from wherenext.localtime import DAY_S
from wherenext.signals.memory import Memory, offered, slot_before
from wherenext.signals.moment import hours_apart
from wherenext.signals.signal import Signal, numbers

_BINS = 48
_BIN_H = 24 / _BINS
_NARROW_H, _WIDE_H = 0.6, 2.2
_SOON_H, _LATER_H = 1.5, 8.0
_HALF_LIFE_DAYS = 14
_LOG_GAP_LOW, _LOG_GAP_BIN, _LOG_GAP_WIDTH = -3.5, 0.25, 0.5
_PRIOR_VISITS = 0.3

_RHYTHM = np.dtype(
    [
        ("arrivals", "f4", (2, _BINS)),  # working days, then days off
        ("departures", "f4", (2, _BINS)),  # when the person set off for this place
        ("weekly", "f4", (7, _BINS)),
        ("lately", "f4", (1, _BINS)),
        ("gaps", "f4", (1, _BINS)),
        ("faded_at", "f8"),
    ]
)
_SMOOTHING = np.dtype(
    [(name, "f4", _BINS) for name in ("narrow", "wide", "leaving", "leaving_wide", "gap")]
)


class Column(Signal):
    hour_share = "Of arrivals within about an hour."
    hours_share = "Of arrivals within a few hours."
    hour_and_day_share = "Of arrivals around then, on this kind of day."
    hours_and_weekday_share = "Of arrivals within a few hours, on this weekday."
    hours_lately_share = "Of arrivals around then, halving every 14 days."
    leaving_share = "Of visits set out for within about an hour of `hour`."
    leaving_and_day_share = "Of visits set out for within a few hours, on this kind of day."
    gap_share = "Of visits after a gap like `log_gap`, if the time is given."
    weekday_share = "Of arrivals on this weekday."
    day_type_share = "Of arrivals on this kind of day: working or off."
    hour_fit = "The part of the place's own visits that `hour_share` counts."
    hours_fit = "The part of the place's own visits that `hours_share` counts."
    gap_fit = "The part of the place's own visits that `gap_share` counts."


_SHARES = numbers(*(signal for signal in Column if signal.name.endswith("_share")))
_COLUMNS = len(Column)


class Rhythms(NamedTuple):
    places: Records  # and a last record for all of them together
    smoothing: Records
    sums: Singles  # the smoothed counts of all places, then those of one


@allocating
def start(places: int) -> Rhythms:
    return Rhythms(
        np.zeros(places + 1, _RHYTHM), np.zeros(1, _SMOOTHING), np.zeros((2, _COLUMNS), np.float32)
    )


@inner
def _fading(rhythm: Record, instant: float) -> float:
    return math.exp2(-abs(instant - rhythm.faded_at) / DAY_S / _HALF_LIFE_DAYS)


@inner
def _count(rhythm: Record, moment: Record, has_origin: bool) -> None:
    arrival, fading = int(moment.at_hour / _BIN_H), np.float32(_fading(rhythm, moment.at))
    for column in range(_BINS):
        rhythm.lately[0, column] *= fading
    rhythm.faded_at = moment.at
    rhythm.lately[0, arrival] += 1
    rhythm.arrivals[moment.at_day_off, arrival] += 1
    rhythm.weekly[moment.at_weekday, arrival] += 1
    if has_origin:
        rhythm.departures[moment.day_off, int(moment.hour / _BIN_H)] += 1
        rhythm.gaps[0, min(int((moment.log_gap - _LOG_GAP_LOW) / _LOG_GAP_BIN), _BINS - 1)] += 1


@inner
def absorb(rhythms: Rhythms, memory: Memory, moments: Records) -> None:
    step = memory.totals[0].steps - 1
    _count(rhythms.places[slot_before(memory, 0)], moments[step], step > 0)
    _count(rhythms.places[-1], moments[step], step > 0)


@inner
def bell(distance: float, width: float) -> float:
    """Return a weight that is 1 at no distance and falls like a Gaussian, with a heavier tail."""
    spread = 1 + (distance / width) ** 2 / 8
    return 1 / spread**4


@inner
def _aim(smoothing: Record, query: Record) -> None:
    for column in range(_BINS):
        hour = (column + 0.5) * _BIN_H
        if query.time_given:
            apart = hours_apart(hour, query.at_hour)
            log_gap = _LOG_GAP_LOW + (column + 0.5) * _LOG_GAP_BIN
            smoothing.narrow[column] = bell(apart, _NARROW_H)
            smoothing.wide[column] = bell(apart, _WIDE_H)
            smoothing.gap[column] = bell(log_gap - query.log_gap, _LOG_GAP_WIDTH)
        else:
            ahead = (hour - query.hour + _BIN_H / 2) % 24
            smoothing.narrow[column] = math.exp(-ahead / _SOON_H)
            smoothing.wide[column] = math.exp(-ahead / _LATER_H)
            smoothing.gap[column] = 0
        smoothing.leaving[column] = bell(hours_apart(hour, query.hour), _NARROW_H)
        smoothing.leaving_wide[column] = bell(hours_apart(hour, query.hour), _WIDE_H)


@summing
def _smooth(rhythm: Record, by: Record, query: Record, sums: Singles) -> None:
    """Sum one place's histograms under the query's smoothing."""
    hour = hours = hour_and_day = hours_and_weekday = lately = np.float32(0)
    leaving = leaving_and_day = gap = weekday = day_type = np.float32(0)
    for at in range(_BINS):
        arrivals = rhythm.arrivals[0, at] + rhythm.arrivals[1, at]
        on_such_days = rhythm.arrivals[query.at_day_off, at]
        on_this_weekday = rhythm.weekly[query.at_weekday, at]
        hour += arrivals * by.narrow[at]
        hours += arrivals * by.wide[at]
        hour_and_day += on_such_days * (by.narrow[at] + np.float32(0.2) * by.wide[at])
        hours_and_weekday += on_this_weekday * by.wide[at]
        lately += rhythm.lately[0, at] * (by.narrow[at] + np.float32(0.5) * by.wide[at])
        leaving += (rhythm.departures[0, at] + rhythm.departures[1, at]) * by.leaving[at]
        leaving_and_day += rhythm.departures[query.day_off, at] * by.leaving_wide[at]
        gap += rhythm.gaps[0, at] * by.gap[at]
        weekday += on_this_weekday
        day_type += on_such_days
    sums[Column.hour_share] = hour
    sums[Column.hours_share] = hours
    sums[Column.hour_and_day_share] = hour_and_day
    sums[Column.hours_and_weekday_share] = hours_and_weekday
    sums[Column.hours_lately_share] = lately
    sums[Column.leaving_share] = leaving
    sums[Column.leaving_and_day_share] = leaving_and_day
    sums[Column.gap_share] = gap
    sums[Column.weekday_share] = weekday
    sums[Column.day_type_share] = day_type


@inner
def emit(rhythms: Rhythms, memory: Memory, moments: Records, out: Singles) -> None:
    query, smoothing = moments[memory.totals[0].steps], rhythms.smoothing[0]
    everywhere, here = rhythms.sums[0], rhythms.sums[1]
    _aim(smoothing, query)
    _smooth(rhythms.places[-1], smoothing, query, everywhere)
    for number in range(offered(memory)):
        slot = memory.candidates[number].slot
        if slot != NONE:
            _smooth(rhythms.places[slot], smoothing, query, here)
            here[Column.hours_lately_share] *= _fading(
                rhythms.places[slot], rhythms.places[-1].faded_at
            )
            for column in _SHARES:
                out[number, column] = here[column] / (everywhere[column] + _PRIOR_VISITS)
            out[number, Column.hour_fit] = here[Column.hour_share] / memory.visits[slot]
            out[number, Column.hours_fit] = here[Column.hours_share] / memory.visits[slot]
            out[number, Column.gap_fit] = here[Column.gap_share] / memory.visits[slot]
