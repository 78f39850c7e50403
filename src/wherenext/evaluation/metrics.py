"""Statistics of scores: paired intervals, calibration, and how timely an interval is."""

from statistics import NormalDist

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Floats, Ints

#: How many places are listed for each target, unless a metric needs more. MRR reads so many.
LISTED = 20
CONFIDENCE = 0.95
_ENOUGH_PEOPLE = 30
_CALIBRATION_BINS = 10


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
