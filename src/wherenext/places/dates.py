"""Tells a wrong date from a true one, for fixes and for ready-made visits.

Clocks fail by years: they fall back to 1970, roll over by 1,024 weeks, or write 9999 for "never".
So history is cut into eras where time leaps, and an era is wrong if it lies apart from the main
one at a date that is hard to believe. A pause, however long, never costs the rows that follow it,
and those before it only if it lasts for decades. So later rows do not decide about earlier ones.
"""

import time
from datetime import UTC, datetime

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Floats
from wherenext.localtime import DAY_S
from wherenext.places.cleaning import Dropped
from wherenext.tables import seconds

_YEAR_S = 365.25 * DAY_S
#: Dates beyond these stand for "never" or "always".
_EARLIEST_S, _LATEST_S = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1000, 9000))
#: The dates that unset clocks show, from 1601 to 1 January 2000, all come before this.
_MODERN_S = datetime(2000, 2, 1, tzinfo=UTC).timestamp()
_ROLLOVER_S = 1024 * 7 * DAY_S
#: The shortest leap between two believable dates, and between any others.
_LONG_LEAP_S, _LEAP_S = 18 * _YEAR_S, 5 * _YEAR_S
#: In choosing the main era, a row with a believable date counts for this many others.
_BELIEVABLE_WEIGHT = 100
#: An early era is true history if it has more rows than this, and lasts longer.
FEW_ROWS, _BRIEF_S = 10, 30 * DAY_S
_LONGEST_STAY_AHEAD_S = 7 * DAY_S
NO_DATES = np.zeros(0)


def misdated(time_s: Floats, known_s: Floats) -> Flags:
    """Tell which instants are wrong, in the light of each other and of some that are known."""
    tomorrow_s, known_s = time.time() + DAY_S, known_s[np.isfinite(known_s)]
    first_s = min(time_s.min(initial=np.inf), known_s.min(initial=np.inf))
    last_s = max(time_s.max(initial=-np.inf), known_s.max(initial=-np.inf))
    if first_s >= _MODERN_S and last_s <= tomorrow_s and last_s - first_s < _LONG_LEAP_S:
        return np.zeros(len(time_s), np.bool_)
    every_s = np.sort(np.concatenate([time_s, known_s]))
    every_s = every_s[(every_s >= _EARLIEST_S) & (every_s < _LATEST_S)]
    wrong = np.ones(len(time_s), np.bool_)
    for era in _true_eras(every_s, tomorrow_s) if len(every_s) else []:
        wrong &= (time_s < era[0]) | (time_s > era[-1])
    return wrong


def well_dated(visits: pl.DataFrame, dropped: Dropped, known_s: Floats = NO_DATES) -> pl.DataFrame:
    """Drop the visits with a wrong start, judging everybody's together, and any wrong end."""
    wrong = misdated(starts_s(visits), known_s)
    dropped["visits with a wrong date"] += int(wrong.sum())
    if wrong.any():
        visits = visits.filter(~wrong)
    if not visits["end"].count():
        return visits
    start, end, tomorrow_s = seconds("start"), seconds("end"), time.time() + DAY_S
    runs_ahead = (start <= tomorrow_s) & (end > tomorrow_s + _LONGEST_STAY_AHEAD_S)
    is_wrong = pl.col("end").is_not_null() & (runs_ahead | (end - start >= _LEAP_S))
    if count := visits.select(is_wrong.sum()).item():
        dropped["ends with a wrong date from visits"] += count
        return visits.with_columns(end=pl.when(~is_wrong).then("end"))
    return visits


def starts_s(visits: pl.DataFrame) -> Floats:
    """Return when visits start."""
    return np.asarray(visits["start"].to_numpy().view(np.int64) / 1e6)


def _true_eras(time_s: Floats, tomorrow_s: float) -> list[Floats]:
    believable = (time_s >= _MODERN_S) & (time_s <= tomorrow_s)
    gap_s = np.diff(time_s)
    leaps = gap_s >= np.where(believable[:-1] & believable[1:], _LONG_LEAP_S, _LEAP_S)
    # Made-up history may run on past today at its usual pace. A wrong clock jumps there.
    today = int(np.searchsorted(time_s, tomorrow_s, side="right")) - 1
    if 0 <= today < len(gap_s):
        usual_s = np.median(gap_s[:today]) if today else 0
        leaps[today] = gap_s[today] > np.clip(3 * usual_s, DAY_S, _BRIEF_S)
    starts = np.append(0, np.flatnonzero(leaps) + 1)
    weight = np.add.reduceat(np.where(believable, _BELIEVABLE_WEIGHT, 1), starts)
    eras, main = np.split(time_s, starts[1:]), len(weight) - 1 - int(weight[::-1].argmax())

    def is_true(number: int, era: Floats) -> bool:
        if number >= main:
            return number == main or bool(era[0] <= tomorrow_s)
        could_have_rolled_back = era[-1] + _ROLLOVER_S <= tomorrow_s >= eras[main][0]
        if believable[starts[number]] and not could_have_rolled_back:
            return True
        return bool(len(era) > FEW_ROWS and np.ptp(era) > _BRIEF_S)

    return [era for number, era in enumerate(eras) if is_true(number, era)]
