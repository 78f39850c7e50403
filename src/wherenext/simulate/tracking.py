"""What phones and tablets record of made-up people."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext.arrays import Floats
from wherenext.geo import in_space
from wherenext.simulate.ground import (
    CENTRE_LAT,
    CENTRE_LON,
    FIRST_DAY,
    degrees,
    instant,
)
from wherenext.tables import FIXES, conform, seconds

NOISE_M = 12.0
SPIKE_SHARE = 0.002
#: The share of visits during which a logger is off.
SILENT_SHARE = 0.15


class Equipment(NamedTuple):
    """How everybody is tracked. The arguments of `simulate` say what each part means."""

    interval_s: float
    filter_m: float
    tablet_interval_s: float | None


def tracked(people: list[pl.DataFrame], seed: int, equipment: Equipment) -> pl.DataFrame:
    """Return the fixes of some people, given the visits of each."""
    return pl.concat(_tracked_one(visits, seed, equipment) for visits in people)


def _tracked_one(visits: pl.DataFrame, seed: int, equipment: Equipment) -> pl.DataFrame:
    """Return what devices record of one person's visits and the straight trips between them."""
    interval_s, filter_m, tablet_interval_s = equipment
    random = np.random.default_rng([seed, int(visits["user"][0])])
    turns_s = visits.select(seconds("start"), seconds("end")).to_numpy() - FIRST_DAY.timestamp()
    time_s = np.arange(0, turns_s[-1, -1], interval_s)
    if not filter_m:
        start_s, end_s = turns_s.T
        visit = np.searchsorted(start_s, time_s, side="right") - 1
        margin_s = 2 * interval_s
        indoors = (time_s > start_s[visit] + margin_s) & (time_s < end_s[visit] - margin_s)
        time_s = time_s[~(indoors & (random.random(visits.height) < SILENT_SHARE)[visit])]
    phone = _measured(visits, turns_s, time_s, random)
    if filter_m:
        phone = phone.filter(reported(phone, filter_m))
    if tablet_interval_s is None:
        return phone
    time_s = np.arange(random.integers(60), turns_s[-1, -1], tablet_interval_s)
    tablet = _measured(visits[:1], turns_s[:1], time_s, random)
    named = phone.with_columns(device=pl.lit("phone")), tablet.with_columns(device=pl.lit("tablet"))
    return pl.concat(named).sort("time", maintain_order=True)


def _measured(
    visits: pl.DataFrame, turns_s: Floats, time_s: Floats, random: np.random.Generator
) -> pl.DataFrame:
    """Return noisy fixes, at some times, of a device that is taken to some visits."""
    accuracy_m = NOISE_M * random.lognormal(0, 0.4, len(time_s))
    # A spike is a fix that is kilometres out and does not know it.
    error_m = np.where(random.random(len(time_s)) < SPIKE_SHARE, 5000, accuracy_m)
    error = degrees(*random.normal(0, error_m, (2, len(time_s))))
    position = {
        axis: np.interp(time_s, turns_s.ravel(), visits[axis].to_numpy().repeat(2))
        - centre
        + error[axis]
        for axis, centre in (("lat", CENTRE_LAT), ("lon", CENTRE_LON))
    }
    fixes = pl.DataFrame({"time": time_s, **position, "accuracy": accuracy_m.round(1)})
    fixes = conform(fixes.with_columns(instant("time"), user=pl.lit(visits["user"][0])), FIXES)
    return fixes.drop("track", "device")


def reported(fixes: pl.DataFrame, filter_m: float) -> pl.Series:
    """Mark which of one device's sorted fixes lie `filter_m` or more from the last one marked."""
    marks, last = [], (math.inf,) * 3
    for point in in_space(fixes["lat"], fixes["lon"]).tolist():
        marks.append(math.dist(point, last) >= filter_m)
        last = point if marks[-1] else last
    return pl.Series(marks, dtype=pl.Boolean)
