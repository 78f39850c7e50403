"""Ids are text outside, and integer codes inside."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from wherenext.arrays import NONE, Ints

#: Up to so many names are quicker to look up one by one.
_FEW = 1000


class Vocabulary:
    """Numbers ids in the order of arrival, so that weights indexed by number stay valid."""

    def __init__(self, ids: Iterable[str | None] = ()) -> None:
        self.ids = list(ids)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.ids) if name is not None}

    def copy(self) -> "Vocabulary":
        return Vocabulary(self.ids)

    def encode(self, names: pl.Series) -> Ints:
        """Return each name's code, adding new names as they come. Null becomes NONE."""
        if names.null_count() == len(names):
            return np.full(len(names), NONE)
        if len(names) <= _FEW:
            listed = names.to_list()
            self._enter([name for name in dict.fromkeys(listed) if name is not None])
            return np.array([self.codes.get(name, NONE) for name in listed], np.int64)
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
        if len(codes) <= _FEW:
            names = [None if code == NONE else self.ids[code] for code in codes.tolist()]
            return pl.Series(names, dtype=pl.String)
        return pl.Series([*self.ids, None], dtype=pl.String).gather(codes)

    def erase(self, names: Iterable[str]) -> list[int]:
        """Blank these names, and return the codes that they had."""
        codes = [self.codes.pop(name) for name in names if name in self.codes]
        for code in codes:
            self.ids[code] = None
        return codes
