"""The order of visits: by user, start, role and place."""

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Ints

#: Coordinates come last only so that placeless visits have an order too.
_ORDER = ("user", "start", "role", "place", "lat", "lon")
#: From this many rows on, it pays to sort numbers instead of text.
_MANY_ROWS = 20_000


def in_order(visits: pl.DataFrame) -> pl.DataFrame:
    """Sort visits."""
    if visits.height < _MANY_ROWS:
        return visits.sort(_ORDER, maintain_order=True)
    runs = visits["user"].rle().struct.unnest()
    people = pl.Enum(runs["value"].unique().sort())
    person = np.repeat(runs["value"].cast(people).to_physical().to_numpy(), runs["len"])
    start = visits["start"].to_physical().to_numpy()
    order = np.argsort(person, kind="stable") if runs.height == len(people.categories) else None
    if order is None or ((np.diff(start) < 0) & (np.diff(person) == 0)).any():
        keys = pl.DataFrame({"person": person, "start": start})
        order = (
            keys.select(pl.arg_sort_by("person", "start").cast(pl.Int64)).to_numpy()[:, 0].copy()
        )
    was_in_order = (np.diff(order) == 1).all()
    tied = _with_neighbours((np.diff(person[order]) == 0) & (np.diff(start[order]) == 0))
    order[tied] = _sorted_rows(visits, order[tied])
    if (np.diff(order) == 1).all():
        return visits
    moved = visits.drop("user", "start") if was_in_order else visits  # ties share those two
    return visits.with_columns(
        column.gather(order) for column in moved if column.null_count() < visits.height
    )


def with_ties_in_order(visits: pl.DataFrame) -> pl.DataFrame:
    """Sort visits that are already in order of user and start."""
    tied = tied_rows(visits)
    rows = _sorted_rows(visits, tied)
    if np.array_equal(rows, tied):
        return visits
    order = np.arange(visits.height)
    order[tied] = rows
    return visits[order]


def tied_rows(visits: pl.DataFrame) -> Ints:
    """Return which rows of sorted visits share their user and start with another."""
    same = np.diff(visits["start"].to_physical().to_numpy()) == 0
    rows = np.flatnonzero(same)
    if not len(rows):
        return rows
    same[rows] = (visits["user"].gather(rows) == visits["user"].gather(rows + 1)).to_numpy()
    return _with_neighbours(same)


def _with_neighbours(same_as_next: Flags) -> Ints:
    return np.flatnonzero(np.append(same_as_next, False) | np.append(False, same_as_next))


def _sorted_rows(visits: pl.DataFrame, rows: Ints) -> Ints:
    if not len(rows):
        return rows
    keys = visits.select(_ORDER)[rows].with_columns(row=rows)
    return keys.sort(*_ORDER, "row")["row"].to_numpy()
