"""Rhythm is kept by slot: a local hour of a weekday that is a working day or a day off."""

import functools
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Floats, Ints
from wherenext.calendars import Calendar

_SHAPE = (2, 7, 24)  # day off, weekday, hour
SLOTS = int(np.prod(_SHAPE))
_HAUNT_DAYS = 30.0
#: Holidays differ so much from each other that one says little about any slot.
_HOLIDAY_WEIGHT = 0.02


class Slotted(NamedTuple):
    """Some instants as slots."""

    slot: Ints
    is_holiday: Flags

    @staticmethod
    def of(clock: np.ndarray, is_holiday: Flags) -> "Slotted":
        parts = clock["day_off"], clock["weekday"], clock["hour"].astype(np.int64)
        return Slotted(np.asarray(np.ravel_multi_index(parts, _SHAPE, mode="clip")), is_holiday)

    @property
    def if_working(self) -> Ints:
        """The slots that these would be if there were no holidays."""
        return self.slot - self.is_holiday * (SLOTS // 2)

    @property
    def weight(self) -> Floats:
        """How much each says about its slot."""
        return np.where(self.is_holiday, _HOLIDAY_WEIGHT, 1.0)


def weekends(calendar: Calendar) -> Flags:
    """Tell which weekdays are usually off in each time zone."""
    days = calendar.first_day + np.arange(calendar.is_day_off.shape[1])
    is_weekday = pl.Series(days).cast(pl.Date).dt.weekday().to_numpy()[:, None] == np.arange(1, 8)
    return np.asarray(1.0 * calendar.is_day_off @ is_weekday > is_weekday.sum(axis=0) / 2)


class Blur(NamedTuple):
    """How much neighbouring slots say about a slot."""

    spread_h: float
    other_weekday: float
    other_kind_of_day: float


@functools.cache
def nearness(blur: Blur) -> Floats:
    """Return how much each slot says about each other."""
    day_off, weekday, hour = (part[:, None] for part in np.unravel_index(range(SLOTS), _SHAPE))
    apart_h = (hour - hour.T + 12) % 24 - 12
    same_kind = np.where(weekday == weekday.T, 1, blur.other_weekday)
    days = np.where(day_off == day_off.T, same_kind, blur.other_kind_of_day)
    near = days * np.exp(-((apart_h / blur.spread_h) ** 2) / 2)
    return np.where(near > 1e-12, near, 0)


def fading(age_days: Floats) -> Floats:
    """Weigh the past with a long tail, so that a quiet spell does not erase it."""
    return 1 / (1 + age_days / _HAUNT_DAYS)
