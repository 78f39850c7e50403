"""Puts each person's fixes in order, and drops those that cannot be right."""

import logging
import math
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Floats, Ints, offsets, plain
from wherenext.compiled import inner, kernel
from wherenext.geo import METRES_PER_DEGREE, haversine_m, wrap_degrees

#: Faster than an airliner with a tail wind.
TOP_SPEED_M_S = 350.0
#: A fix that claims to be less accurate than both this and the radius is vague. Only a phone that
#: is silent at rest has need of it, and not if it is this many times worse still.
WORST_ACCURACY_M, VAGUE_TIMES = 100.0, 5
#: Positions are rounded to about a centimetre, so that they can be kept as small whole numbers.
UNITS_PER_DEGREE = 1e7
_READ = ("user", "time", "lat", "lon", "device", "accuracy")

#: How many rows were left out, by a description such as "fixes at 0,0".
Dropped = Counter[str]


class Fix(NamedTuple):
    """One position."""

    time_s: float
    lat: float
    lon: float


class Trace(NamedTuple):
    """The way that one person went, with one fix for each instant."""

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


class Received(NamedTuple):
    """One person's fixes from all their devices, by time and then device.

    A device is a hash of its name, or 0 if it has none.
    """

    time_s: Floats
    lat: Floats
    lon: Floats
    device: Ints
    is_vague: Flags

    def take(self, rows: slice | Flags | Ints) -> Self:
        """Return some of the fixes."""
        return type(self)(*self.trace.take(rows), self.device[rows], self.is_vague[rows])

    @classmethod
    def of(cls, trace: Trace) -> Self:
        """Return sharp fixes from an unnamed device."""
        size = len(trace.time_s)
        return cls(*trace, np.zeros(size, np.int64), np.zeros(size, np.bool_))

    @property
    def trace(self) -> Trace:
        """The fixes without their devices."""
        return Trace(self.time_s, self.lat, self.lon)


NO_FIXES = Trace.of()
NOTHING_RECEIVED = Received.of(NO_FIXES)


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


def by_person(
    fixes: pl.DataFrame, radius_m: float, dropped: Dropped
) -> Iterator[tuple[str, Received]]:
    """Yield each person's usable fixes in order, one for each instant and device."""
    fixes = _usable(fixes, radius_m, dropped)
    people = fixes["user"].rle().struct.unnest()
    if people["value"].n_unique() < people.height:
        fixes = fixes.sort("user", maintain_order=True)
        people = fixes["user"].rle().struct.unnest()
    everybody = Received(
        fixes["time"].dt.epoch("us").to_numpy() / 1e6,
        plain(fixes["lat"], np.float64),
        plain(fixes["lon"], np.float64),
        _device_codes(fixes),
        _worse_than(fixes, max(WORST_ACCURACY_M, radius_m)),
    )
    bounds = offsets(people["len"].to_numpy())
    for user, first, last in zip(people["value"], bounds, bounds[1:], strict=False):
        yield user, _in_order(everybody.take(slice(first, last)), dropped)


def merged(parts: list[Received], dropped: Dropped) -> Received:
    """Return several lots of one person's fixes as one. Each must be in order already."""
    if len(parts) == 1:
        return parts[0]
    return _in_order(Received(*map(np.concatenate, zip(*parts, strict=True))), dropped)


def joined(first: Trace, second: Trace) -> Trace:
    """Return the fixes of two traces as one. Where both have an instant, the first counts."""
    both = Trace(*map(np.concatenate, zip(first, second, strict=True)))
    return both.take(np.unique(both.time_s, return_index=True)[1])


def too_vague(radius_m: float) -> str:
    """Return the reason for dropping vague fixes."""
    return f"fixes with a stated accuracy worse than {max(WORST_ACCURACY_M, radius_m):g} m"


def _worse_than(fixes: pl.DataFrame, accuracy_m: float) -> Flags:
    if "accuracy" not in fixes.columns:
        return np.zeros(fixes.height, np.bool_)
    return plain(fixes["accuracy"], np.float64) > accuracy_m


def _device_codes(fixes: pl.DataFrame) -> Ints:
    if "device" not in fixes.columns or not fixes["device"].count():
        return np.zeros(fixes.height, np.int64)
    names = fixes["device"].cast(pl.String).fill_null("")
    codes = {name: zlib.crc32(name.encode()) for name in names.unique()}
    return plain(names.replace_strict(codes, return_dtype=pl.Int64), np.int64)


def _in_order(fixes: Received, dropped: Dropped) -> Received:
    """Sort fixes and keep one for each instant and device, reusing their arrays if it can."""
    if (fixes.device != fixes.device[:1]).any():
        fixes = fixes.take(np.lexsort((fixes.device, fixes.time_s)))
    elif (fixes.time_s[1:] < fixes.time_s[:-1]).any():
        fixes = fixes.take(np.argsort(fixes.time_s, kind="stable"))
    distinct = _squeeze_repeats(fixes)
    dropped["fixes that repeat a timestamp"] += len(fixes.time_s) - distinct
    return fixes.take(slice(distinct))


def _usable(fixes: pl.DataFrame, radius_m: float, dropped: Dropped) -> pl.DataFrame:
    faults = {}
    if fixes["user"].has_nulls() or fixes["time"].has_nulls():
        faults["fixes with no person or time"] = pl.col("user").is_null() | pl.col("time").is_null()
    if not _are_plainly_sound(fixes["lat"].to_numpy(), fixes["lon"].to_numpy()):
        faults["fixes with missing or impossible coordinates"] = ~on_the_globe()
        faults["fixes at 0,0"] = at_zero()
    if "accuracy" in fixes.columns:
        useless_m = VAGUE_TIMES * max(WORST_ACCURACY_M, radius_m)
        faults[too_vague(radius_m)] = pl.col("accuracy").fill_nan(None).fill_null(0) > useless_m
    found = fixes.select(**faults).get_columns() if faults else []
    fixes = fixes[[name for name in fixes.columns if name in _READ]]
    faulty = None
    for fault in found:
        if fault.any():
            dropped[fault.name] += int((fault if faulty is None else fault & ~faulty).sum())
            faulty = fault if faulty is None else faulty | fault
    return fixes if faulty is None else fixes.filter(~faulty)


def _are_plainly_sound(lats: Floats, lons: Floats) -> bool:
    """Tell quickly whether all coordinates lie in a box that is on the globe and not around 0,0."""
    if not len(lats):
        return True
    south, north, west, east = lats.min(), lats.max(), lons.min(), lons.max()
    is_possible = south >= -90 and north <= 90 and west >= -180 and east <= 180  # not so for NaN
    return bool(is_possible and not (south <= 0 <= north and west <= 0 <= east))


@kernel
def _squeeze_repeats(fixes: Received) -> int:
    """Move one rounded fix of each instant and device to the front, and return their number.

    A sharp fix is kept before a vague one, and then the southernmost: unlike the first, it does
    not depend on the order of arrival.
    """
    times_s, lats, lons, devices, vague = fixes
    count = 0
    for row in range(len(times_s)):
        lat = np.rint(lats[row] * UNITS_PER_DEGREE) / UNITS_PER_DEGREE
        lon = np.rint(lons[row] * UNITS_PER_DEGREE) / UNITS_PER_DEGREE
        last = count - 1
        if count and times_s[row] == times_s[last] and devices[row] == devices[last]:
            if (vague[row], lat, lon) > (vague[last], lats[last], lons[last]):
                continue
            count = last
        times_s[count], lats[count], lons[count] = times_s[row], lat, lon
        if devices[count] != devices[row]:  # zeros that are never written take no memory
            devices[count] = devices[row]
        vague[count] = vague[row]
        count += 1
    return count


@inner
def fix_at(trace: Trace, row: int) -> Fix:
    """Return one fix of a trace."""
    return Fix(trace.time_s[row], trace.lat[row], trace.lon[row])


@inner
def east_m_per_degree(fix: Fix) -> float:
    """Return the scale of the map around a fix."""
    return METRES_PER_DEGREE * math.cos(math.radians(fix.lat))


@inner
def wrapped(degrees: float) -> float:
    """Return what `wrap_degrees` does, at no cost away from the antimeridian."""
    return wrap_degrees(degrees) if abs(degrees) > 180 else degrees


@inner
def way_m(start: Fix, end: Fix, scale: float) -> tuple[float, float]:
    """Return how far north and east one fix is of another, given `east_m_per_degree` near by."""
    return (end.lat - start.lat) * METRES_PER_DEGREE, wrapped(end.lon - start.lon) * scale


@inner
def metres_apart(one: Fix, other: Fix) -> float:
    """Return the distance between two fixes."""
    return haversine_m(one.lat, one.lon, other.lat, other.lon)


@inner
def are_near(one: Fix, other: Fix, distance_m: float) -> bool:
    """Tell whether two fixes lie within a distance, mostly without working it out."""
    at_most_degrees = abs(other.lat - one.lat) + abs(other.lon - one.lon)
    return at_most_degrees * METRES_PER_DEGREE <= distance_m or (
        metres_apart(one, other) <= distance_m
    )


@inner
def too_fast(earlier: Fix, later: Fix) -> bool:
    """Tell whether nobody could have travelled from one fix to the other."""
    return not are_near(earlier, later, TOP_SPEED_M_S * (later.time_s - earlier.time_s))
