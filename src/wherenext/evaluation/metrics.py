"""Scores from ranked lists. Built-in and outside models are scored by this same code."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Floats, Ints

#: How many places are listed for each target. Any rank beyond it is a miss, also for MRR.
LISTED = 20
CONFIDENCE = 0.95
_ENOUGH_PEOPLE = 30
_CALIBRATION_BINS = 10


class Targets(NamedTuple):
    """The visits to predict, as codes."""

    user: Ints
    day: Ints
    place: Ints
    current: Ints  # the place before, or -1 for a first visit

    def subsets(self) -> dict[str, Flags]:
        return {"all": np.ones(len(self.place), np.bool_), "moves": self.place != self.current}


def ranks(listed: Ints, targets: Targets) -> dict[str, Floats]:
    """Return each target's rank, infinite for a miss. For moves, the current place is dropped."""

    def position(place: Ints) -> Floats:
        found = (listed == place[:, None]) & (place[:, None] >= 0)
        return np.where(found.any(axis=1), found.argmax(axis=1) + 1, np.inf)

    rank = position(targets.place)
    return {"all": rank, "moves": rank - (position(targets.current) < rank)}


def summary(rank: Floats, user: Ints) -> dict[str, float | None]:
    """Return accuracy and MRR, pooled over targets and then as the mean over people."""
    gains = {f"acc{k}": 1.0 * (rank <= k) for k in (1, 5, 10)} | {"mrr": 1 / rank}
    frame = pl.DataFrame(gains)
    by_person = frame.group_by(pl.Series("user", user)).mean().sort("user").drop("user")
    return {
        "count": len(rank),
        "people": by_person.height,
        **frame.mean().row(0, named=True),
        **by_person.mean().select(pl.all().name.prefix("person_")).row(0, named=True),
    }


def paired_interval(gain: Floats, user: Ints, day: Ints) -> dict[str, float | None]:
    """Return the mean of per-target differences, with a cluster-robust confidence interval.

    One person's targets are not independent, so people are the clusters. With few people, their
    days are.
    """
    cluster = user
    if np.count_nonzero(np.bincount(user)) < _ENOUGH_PEOPLE:
        cluster = np.unique((user << 32) + day, return_inverse=True)[1]
    clusters = np.count_nonzero(np.bincount(cluster))
    mean = float(gain.mean()) if len(gain) else None
    if mean is None or clusters < 2:
        return {"difference": mean, "low": None, "high": None}
    spread = (np.bincount(cluster, gain - mean) ** 2).sum() * clusters / (clusters - 1)
    margin = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * float(np.sqrt(spread)) / len(gain)
    return {"difference": mean, "low": mean - margin, "high": mean + margin}


def calibration(confidence: Floats, hit: Flags) -> pl.DataFrame:
    """Compare the first choice's probability with its accuracy, in bins of equal width."""
    frame = pl.DataFrame({"confidence": confidence, "accuracy": hit.astype(float)})
    bins = (pl.col("confidence") * _CALIBRATION_BINS).floor().clip(0, _CALIBRATION_BINS - 1)
    binned = frame.group_by(bin=bins.cast(pl.Int64))
    return binned.agg(pl.col("confidence", "accuracy").mean(), count=pl.len()).sort("bin")


def calibration_error(bins: pl.DataFrame) -> float:
    """Return the expected calibration error of such bins."""
    gaps = (bins["confidence"] - bins["accuracy"]).abs()
    return float(np.average(gaps, weights=bins["count"]))


def timeliness(interval: Floats, actual: Floats) -> dict[str, float]:
    """Score (low, expected, high) instants. Targets without one, first visits, are left out."""
    timed = ~np.isnan(interval[:, 1])
    if not timed.any():
        return {}
    (low, expected, high), actual = interval[timed].T, actual[timed]
    return {
        "interval_coverage": float(np.mean((low <= actual) & (actual <= high))),
        "median_error_min": float(np.median(np.abs(expected - actual)) / 60),
    }
