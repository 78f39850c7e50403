"""Deals people into shards, so that all of a person's fixes load together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Protocol

import polars as pl

from wherenext.tables import FIXES, Shard

#: A shard is closed before it passes this many fixes, unless one person has more.
SHARD_ROWS = 4_000_000
_SHARD = "__shard__"


class Store(Protocol):
    """Somewhere that fixes lie."""

    def sizes(self) -> Mapping[str, int]:
        """Return each person's number of fixes, in the order in which they are stored."""

    def split(self, shard_of: Mapping[str, int]) -> Mapping[int, Shard]:
        """Return a loader for each shard that has people here."""


def plan(stores: Sequence[Store]) -> list[Shard]:
    """Return shards of whole people, whichever stores their fixes are in."""
    sizes: Counter[str] = Counter()
    for store in stores:
        sizes.update(store.sizes())
    shard_of: dict[str, int] = {}
    number = rows = 0
    for user, size in sizes.items():
        if rows and rows + size > SHARD_ROWS:
            number, rows = number + 1, 0
        shard_of[user] = number
        rows += size
    loaders: defaultdict[int, list[Shard]] = defaultdict(list)
    for store in stores:
        for number, loader in store.split(shard_of).items():
            loaders[number].append(loader)
    return [partial(_load, loaders[number]) for number in sorted(loaders)]


def compact(fixes: pl.DataFrame) -> pl.DataFrame:
    """Return fixes as shards hold them: with each text stored once, not on every row."""
    coded = (name for name in ("user", "track", "device") if name in fixes.columns)
    return fixes.cast(dict.fromkeys(coded, pl.Categorical))


def partition(fixes: pl.DataFrame, shard_of: Mapping[str, int]) -> dict[int, pl.DataFrame]:
    """Return the rows of each shard."""
    users = fixes["user"].unique()
    numbers = [shard_of[user] for user in users]
    if len(set(numbers)) <= 1:
        return dict.fromkeys(numbers, fixes)
    marked = fixes.with_columns(pl.col("user").replace_strict(users, numbers).alias(_SHARD))
    pieces = marked.partition_by(_SHARD, as_dict=True, include_key=False)
    return {number: piece for (number,), piece in pieces.items()}


def join(pieces: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return several tables of fixes as one."""
    fixes = pl.concat(map(compact, pieces), how="diagonal")
    return fixes.select(name for name in FIXES if name in fixes.columns)


def _load(loaders: Sequence[Shard]) -> pl.DataFrame:
    return join(loader() for loader in loaders)


def _count(fixes: pl.DataFrame) -> dict[str, int]:
    return dict(fixes.group_by("user", maintain_order=True).len().iter_rows())


def _as_is(fixes: pl.DataFrame) -> pl.DataFrame:
    return fixes


class InMemory:
    """Fixes that are already parsed."""

    def __init__(self, tables: Sequence[pl.DataFrame]) -> None:
        self._fixes = join(tables)

    def sizes(self) -> Mapping[str, int]:
        return _count(self._fixes)

    def split(self, shard_of: Mapping[str, int]) -> Mapping[int, Shard]:
        pieces = partition(self._fixes, shard_of)
        return {number: partial(_as_is, piece) for number, piece in pieces.items()}


class Foreign:
    """A shard of another history. It is loaded once here, to learn who is in it."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._sizes = _count(shard())

    def sizes(self) -> Mapping[str, int]:
        return self._sizes

    def split(self, shard_of: Mapping[str, int]) -> Mapping[int, Shard]:
        groups = group(self._sizes, shard_of)
        return {number: partial(_only, self._shard, users) for number, users in groups.items()}


def group(users: Iterable[str], shard_of: Mapping[str, int]) -> dict[int, list[str]]:
    """Return which of these people are in each shard."""
    groups: dict[int, list[str]] = {}
    for user in users:
        groups.setdefault(shard_of[user], []).append(user)
    return groups


def _only(shard: Shard, users: list[str]) -> pl.DataFrame:
    return shard().filter(pl.col("user").is_in(users))
