"""Tells which queries would get another answer if everybody were indexed again."""

import math
from collections import defaultdict

import numpy as np
import polars as pl

from wherenext import privacy
from wherenext.calendars import utc_day
from wherenext.personal import is_personal
from wherenext.places.dates import starts_s
from wherenext.prediction.indexing import DiaryIndex

#: What other people's visits can add to what somebody knows of a place.
_TOLD = ("name", "lat", "category")


class Lag:
    """What an index lacks of the visits that came after it.

    Attributes:
        last_day: The last UTC day on which a query gets the answer that a new index would give.
    """

    def __init__(self, index: DiaryIndex) -> None:
        self.last_day, self._index = math.inf, index
        self._newcomers: defaultdict[int, set[str]] = defaultdict(set)  # by place
        self._is_uneven = bool(index.names.height)

    def note(self, user: str, before: pl.DataFrame, after: pl.DataFrame, same: int) -> None:
        """Take note of a change in one person's visits, which left `same` first ones alone."""
        index = self._index
        if not index.is_begun:
            self.last_day = -math.inf  # to begin again costs nothing
            return
        if index.needs.reads_others and before.is_empty() and user in index.context.friends["user"]:
            self._reach(-math.inf)  # a newcomer's friends count from now on
        if (changed := _changed_shared(before, after, same)).is_empty():
            return
        if index.needs.reads_others:
            self._reach(utc_day(starts_s(changed)).min())
        self._is_uneven = self._is_uneven or _are_uneven(index.diary.visits, changed)
        if self._is_uneven and self._tells_others(user, changed):
            self._reach(-math.inf)
        if self._is_uneven or index.needs.reads_others:
            self._close_homes(changed, after)

    def _reach(self, day: float) -> None:
        self.last_day = min(self.last_day, day)

    def _tells_others(self, user: str, changed: pl.DataFrame) -> bool:
        """Tell whether these visits open a place, or are the first to describe an open one."""
        index, least = self._index, self._index.context.min_people
        own, shared = index.gazetteer, index.shared_details
        codes, person = index.codes_of(changed["place"]), own.number(user)
        for code in codes[own.find(np.full(len(codes), person), codes) < 0].tolist():
            self._newcomers[code].add(user)
        for code, told in zip(codes.tolist(), changed.iter_rows(named=True), strict=True):
            then = own.visitors[code] if code < len(own.visitors) else 0
            if then + len(self._newcomers.get(code, ())) >= max(least, 2):
                if then < least:
                    return True
                is_known = dict(zip(shared._fields, shared.is_known[code], strict=False))
                if any(told[name] is not None and not is_known[name] for name in _TOLD):
                    return True
        return False

    def _close_homes(self, changed: pl.DataFrame, visits: pl.DataFrame) -> None:
        """Close at once any open place that these changes show to be the person's home."""
        index, suspects = self._index, privacy.signs_of_homes(changed)["place"]
        if suspects.is_empty() or not (is_open := index.are_open(index.codes_of(suspects))).any():
            return
        there = visits.filter(pl.col("place").is_in(suspects.filter(is_open).implode()))
        if homes := privacy.homes_in(there).to_list():
            index.close(homes)
            self._reach(-math.inf)


def _changed_shared(before: pl.DataFrame, after: pl.DataFrame, same: int) -> pl.DataFrame:
    """Return the visits to shared places that have come or gone, or follow another than before."""
    both = pl.concat([before[same:], after[same:]])
    is_shared = both.select(~is_personal()).to_series()
    if same == before.height or not is_shared.any():
        return both.filter(is_shared)
    origins = pl.concat([one["place"].shift()[same:] for one in (before, after)])
    return both.with_columns(origin=origins).filter(is_shared).unique(keep="none").drop("origin")


def _are_uneven(*tables: pl.DataFrame) -> bool:
    """Tell whether some of these visits say something of their place that others leave out."""
    rows = sum(table.height for table in tables)
    return any(0 < sum(table[name].null_count() for table in tables) < rows for name in _TOLD)
