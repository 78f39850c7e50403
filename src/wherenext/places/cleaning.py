"""Puts each person's fixes in order, and drops those that cannot be right."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Floats, Ints, offsets, plain
from wherenext.compiled import inner, kernel
from wherenext.geo import METRES_PER_DEGREE, haversine_m

#: Faster than an airliner with a tail wind.
TOP_SPEED_M_S = 350.0
#: A fix that claims to be less accurate than both this and the radius is dropped.
WORST_ACCURACY_M = 100.0

#: How many rows were left out, by a description such as "fixes at 0,0".
Dropped = Counter[str]


class Fix(NamedTuple):
    """One position."""

    time_s: float
    lat: float
    lon: float


class Trace(NamedTuple):
    """One person's fixes."""

    time_s: Floats
    lat: Floats
    lon: Floats

    @classmethod
    def of(cls, *fixes: Fix) -> Self:
        """Return a trace of these fixes."""
        return cls(*np.reshape(np.array(fixes, float), (-1, len(Fix._fields))).T.copy())

    def take(self, rows: slice | Flags | Ints) -> Self:
        """Return some of the fixes."""
        return type(self)(*(column[rows] for column in self))


NO_FIXES = Trace.of()


def report(dropped: Dropped) -> None:
    """Log how many rows were dropped, and why."""
    for reason, count in sorted((+dropped).items()):
        logging.getLogger(__name__).info("Dropped %s: %s.", reason, f"{count:,}")


def on_the_globe() -> pl.Expr:
    """Tell whether a row's coordinates are present and possible."""
    possible = pl.col("lat").is_between(-90, 90) & pl.col("lon").is_between(-180, 180)
    return possible.fill_null(False)


def at_zero() -> pl.Expr:
    """Tell whether a row is at 0,0, which is what devices write when they have no position."""
    return pl.col("lat").eq_missing(0) & pl.col("lon").eq_missing(0)


def traces(fixes: pl.DataFrame, radius_m: float, dropped: Dropped) -> Iterator[tuple[str, Trace]]:
    """Yield each person's usable fixes in time order, one for each instant."""
    fixes = _usable(fixes, max(WORST_ACCURACY_M, radius_m), dropped)
    people = fixes["user"].rle().struct.unnest()
    if people["value"].n_unique() < people.height:
        fixes = fixes.sort("user", maintain_order=True)
        people = fixes["user"].rle().struct.unnest()
    everybody = Trace(
        fixes["time"].dt.epoch("us").to_numpy() / 1e6,
        plain(fixes["lat"], np.float64),
        plain(fixes["lon"], np.float64),
    )
    bounds = offsets(people["len"].to_numpy())
    for user, first, last in zip(people["value"], bounds, bounds[1:], strict=False):
        yield user, in_time_order(everybody.take(slice(first, last)), dropped)


def in_time_order(trace: Trace, dropped: Dropped) -> Trace:
    """Sort a trace and keep one fix for each instant, reusing its arrays if it can."""
    if (trace.time_s[1:] < trace.time_s[:-1]).any():
        trace = trace.take(np.argsort(trace.time_s, kind="stable"))
    distinct = _squeeze_repeats(trace)
    dropped["fixes that repeat a timestamp"] += len(trace.time_s) - distinct
    return trace.take(slice(distinct))


def joined(first: Trace, second: Trace, dropped: Dropped) -> Trace:
    """Return the fixes of two traces as one."""
    return in_time_order(Trace(*map(np.concatenate, zip(first, second, strict=True))), dropped)


def _usable(fixes: pl.DataFrame, worst_accuracy_m: float, dropped: Dropped) -> pl.DataFrame:
    faults = {
        "fixes with no person or time": pl.col("user").is_null() | pl.col("time").is_null(),
        "fixes with missing or impossible coordinates": ~on_the_globe(),
        "fixes at 0,0": at_zero(),
    }
    if "accuracy" in fixes.columns:
        vague = pl.col("accuracy").fill_nan(None).fill_null(0) > worst_accuracy_m
        faults[f"fixes with a stated accuracy worse than {worst_accuracy_m:g} m"] = vague
    found = fixes.select(**faults)
    fixes = fixes[["user", "time", "lat", "lon"]]
    faulty = None
    for fault in found:
        if fault.any():
            dropped[fault.name] += int((fault if faulty is None else fault & ~faulty).sum())
            faulty = fault if faulty is None else faulty | fault
    return fixes if faulty is None else fixes.filter(~faulty)


@kernel
def _squeeze_repeats(trace: Trace) -> int:
    """Move one fix of each instant to the front, and return how many there are.

    The southernmost is kept: unlike the first, it does not depend on the order of arrival.
    """
    count = 0
    for row in range(len(trace.time_s)):
        fix = fix_at(trace, row)
        if count > 0 and fix.time_s == trace.time_s[count - 1]:
            rival = fix_at(trace, count - 1)
            if fix.lat > rival.lat or (fix.lat == rival.lat and fix.lon > rival.lon):
                continue
            count -= 1
        trace.time_s[count], trace.lat[count], trace.lon[count] = fix
        count += 1
    return count


@inner
def fix_at(trace: Trace, row: int) -> Fix:
    """Return one fix of a trace."""
    return Fix(trace.time_s[row], trace.lat[row], trace.lon[row])


@inner
def too_fast(earlier: Fix, later: Fix) -> bool:
    """Tell whether nobody could have travelled from one fix to the other."""
    reach_m = TOP_SPEED_M_S * (later.time_s - earlier.time_s)
    at_most_degrees = abs(later.lat - earlier.lat) + abs(later.lon - earlier.lon)
    if at_most_degrees * METRES_PER_DEGREE <= reach_m:
        return False
    return haversine_m(earlier.lat, earlier.lon, later.lat, later.lon) > reach_m
