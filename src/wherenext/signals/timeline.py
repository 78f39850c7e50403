"""Visits and queries as the arrays that the replay walks."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Floats, Ints
from wherenext.localtime import DAY_S

NONE = -1


class Timeline(NamedTuple):
    """Visits, a person's together and in time order. Times are seconds since 1970."""

    place: Ints
    start: Floats
    end: Floats  # NaN for a check-in, or when unknown
    lat: Floats
    lon: Floats
    zone: Ints
    category: Ints  # NONE when not given

    def take(self, rows: Any) -> "Timeline":
        return Timeline(*(column[rows] for column in self))

    def last_known(self, rows: Ints) -> Floats:
        """Return when these visits ended, or else when they started."""
        return np.fmax(self.start[rows], self.end[rows])


class Queries(NamedTuple):
    """Moments at which a next visit is asked for, sorted by `first` and then by `row`.

    A query knows the timeline from `first` up to, and not including, `row`.
    """

    user: Ints  # NONE for a stranger
    first: Ints
    row: Ints
    now: Floats
    at: Floats  # the target's start, or NaN when that is hidden
    ongoing: Flags  # the last visit has not ended, whatever the timeline says
    day: Ints  # other people's visits count if they started before this UTC day

    @property
    def size(self) -> int:
        return len(self.row)

    @property
    def has_past(self) -> Flags:
        """Whether each query knows any visit of its person."""
        return self.row > self.first

    def take(self, which: Any) -> "Queries":
        return Queries(*(column[which] for column in self))


def utc_day(seconds: Floats) -> Ints:
    """Return the days since 1970."""
    return (seconds // DAY_S).astype(np.int64)


class Vocabulary:
    """Numbers ids in the order of arrival, so that weights indexed by number stay valid."""

    def __init__(self, ids: Iterable[str | None] = ()) -> None:
        self.ids = list(ids)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.ids) if name is not None}

    def encode(self, names: pl.Series) -> Ints:
        """Return each name's code, adding new names as they come. Null becomes NONE."""
        if names.null_count() == len(names):
            return np.full(len(names), NONE)
        # Polars numbers the names in any order; `firsts` restores the order of the rows.
        number = pl.first().cast(pl.Categorical(pl.Categories.random())).to_physical()
        numbers = names.to_frame().lazy().select(number.cast(pl.Int64).fill_null(NONE))
        numbered = numbers.collect().to_series().to_numpy()
        firsts = np.full(numbered.max() + 2, len(names))
        np.minimum.at(firsts, numbered, np.arange(len(names)))
        code, firsts = np.full(len(firsts), NONE), np.sort(firsts[:-1][firsts[:-1] < len(names)])
        code[numbered[firsts]] = self._enter(names.gather(firsts).to_list())
        return code.take(numbered)

    def _enter(self, distinct: list[str]) -> Any:
        if not self.ids:  # the usual case, which needs no dictionary yet
            self.ids += distinct
            self.__dict__.pop("codes", None)
            return np.arange(len(distinct))
        for name in distinct:
            if name not in self.codes:
                self.codes[name] = len(self.ids)
                self.ids.append(name)
        return [self.codes[name] for name in distinct]

    def decode(self, codes: Ints) -> pl.Series:
        """Return each code's name. NONE becomes null."""
        return pl.Series([*self.ids, None], dtype=pl.String).gather(codes)

    def erase(self, names: Iterable[str]) -> list[int]:
        """Blank these names, and return the codes that they had."""
        codes = [self.codes.pop(name) for name in names if name in self.codes]
        for code in codes:
            self.ids[code] = None
        return codes
