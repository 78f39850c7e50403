"""A person's usual week: where they are in each local weekday and hour, and on how many days."""

import itertools
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext.arrays import plain
from wherenext.calendars import local_calendar, read_clocks
from wherenext.report.person import Person
from wherenext.tables import seconds

#: Only so many of the latest days with a record are read, because habits change.
LATEST_DAYS = 84
#: What rests on fewer days is drawn faintly.
FEW_DAYS = 3

_TICK_S = 15 * 60
#: A longer stay is usually a logger switched off.
_LONGEST_STAY_S = timedelta(days=3).total_seconds()
_SLOT = ("weekday", "hour")


class WeekBlock(NamedTuple):
    """Hours in a row with one usual place, or with none. The days are those of its median hour."""

    hours: int
    place: str | None
    days_there: int
    days_recorded: int


class Week(NamedTuple):
    """Blocks by weekday and first hour, each weekday's number of days, and the dates read."""

    blocks: dict[tuple[int, int], WeekBlock]
    days: list[int]
    first: date
    last: date


def usual_week(person: Person) -> Week:
    """Find each hour's usual place: it has a third of the days, and two unless there is but one."""
    hours = _hours_recorded(person)
    there, recorded = pl.col("there"), pl.col("recorded")
    is_usual = (3 * there >= recorded) & (there >= recorded.clip(upper_bound=2))
    slots = (
        hours.group_by(*_SLOT, "place")
        .agg(there=pl.len(), latest=pl.max("day"))
        .with_columns(recorded=there.sum().over(_SLOT))
        .sort("there", "latest", descending=True)
        .unique(_SLOT, keep="first")
        .select(*_SLOT, pl.when(is_usual).then("place"), there, recorded)
    )
    found = {(weekday, hour): WeekBlock(1, *rest) for weekday, hour, *rest in slots.iter_rows()}
    blocks = {}
    for weekday in range(7):
        day, hour = [found.get((weekday, at), WeekBlock(1, None, 0, 0)) for at in range(24)], 0
        for _, group in itertools.groupby(day, lambda one: (one.place, one.days_recorded > 0)):
            run = sorted(group, key=lambda one: (one.days_there, one.days_recorded))
            blocks[weekday, hour] = run[(len(run) - 1) // 2]._replace(hours=len(run))
            hour += len(run)
    dates = hours.unique("day").sort("day")
    first, last = dates["day"].cast(pl.Date).gather([0, -1])
    return Week(blocks, np.bincount(dates["weekday"], minlength=7).tolist(), first, last)


def _hours_recorded(person: Person) -> pl.DataFrame:
    """Return the main place in each hour of each day. Every visit is read in its own zone."""
    calendar, zone = local_calendar(person.visits, *person.span, holidays=False)
    length_s = (seconds("end") - seconds("start")).fill_nan(0).clip(1, _LONGEST_STAY_S)
    ticks = person.visits.select(
        "place",
        seconds("start"),
        zone=zone,
        after_s=pl.int_ranges(0, length_s.cast(pl.Int64), _TICK_S),
    ).explode("after_s")
    instant = plain(ticks["start"] + ticks["after_s"], np.float64)
    clock = read_clocks(calendar, plain(ticks["zone"], np.int64), instant)
    return (
        ticks.select(
            "place", day=clock["day"], weekday=clock["weekday"], hour=clock["hour"].astype(np.int64)
        )
        .filter(pl.col("day").rank("dense", descending=True) <= LATEST_DAYS)
        .group_by("day", *_SLOT, "place")
        .len()
        .sort("len", "place", descending=[True, False], nulls_last=True)
        .unique(["day", "hour"], keep="first")
    )
