"""The nights and working days that stays fill, in local time."""

from datetime import timedelta

import numpy as np
import polars as pl

from wherenext.arrays import Floats, plain
from wherenext.calendars import local_calendar, read_clocks
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.tables import seconds

#: The local hours of each kind of day, and how many a stay must fill for its day to count.
_HOURS = {"home": (0, 6), "work": (9, 17), "day off": (9, 17)}
_ENOUGH_H = 3
#: A longer stay is a logger switched off, or says no more than its first days do.
_MOST_DAYS = 3


def is_long() -> pl.Expr:
    """Tell whether a visit lasts long enough to fill a night or a working day."""
    return pl.col("end") - pl.col("start") >= timedelta(hours=_ENOUGH_H)


def days_filled(stays: pl.DataFrame) -> pl.DataFrame:
    """Return user, place, day and label for each night, working day and day off that stays fill.

    The labels are "home", "work" and "day off". There must be at least one stay.
    """
    first, last = stays.select(first=pl.col("start").min(), last=pl.col("start").max()).row(0)
    calendar, zone = local_calendar(stays, first, last)
    start, end = (plain(one, np.float64) for one in stays.select(seconds("start"), seconds("end")))
    arrived = read_clocks(calendar, zone, start)
    left_h: Floats = arrived["hour"] + (end - start) / HOUR_S
    rows, days, labels = [], [], []
    for ahead in range(_MOST_DAYS):
        since_h, until_h = arrived["hour"] - 24 * ahead, left_h - 24 * ahead
        is_off = read_clocks(calendar, zone, start + ahead * DAY_S)["day_off"]
        is_such_a_day = {"home": True, "work": ~is_off, "day off": is_off}
        for number, (label, (opens_h, closes_h)) in enumerate(_HOURS.items()):
            filled_h = np.minimum(until_h, closes_h) - np.maximum(since_h, opens_h)
            counted = np.flatnonzero((filled_h >= _ENOUGH_H) & is_such_a_day[label])
            rows.append(counted)
            days.append(arrived["day"][counted] + ahead)
            labels.append(np.full(len(counted), number))
    filled = stays["user", "place"][np.concatenate(rows)].with_columns(
        day=np.concatenate(days), label=pl.Series(list(_HOURS)).gather(np.concatenate(labels))
    )
    return filled.unique()
