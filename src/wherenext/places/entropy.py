"""ADPC's choice of cut-off and of centres as printed (Wang et al., 2019, steps 1 to 8).

Gamma is scaled to sum to 1 before Eq. 10, which is no entropy otherwise. The paper does not say
which cut-offs it tries: here they are the 0.25th to the 5th percentile of all distances.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree, distance
from scipy.stats import entropy

from wherenext.arrays import Floats, Ints
from wherenext.places.peaks import DecisionGraph, decision_graph, gaussian_density

PERCENTS = np.arange(1, 21) / 4
#: How many of the largest gammas the paper's sorting chart shows.
CHARTED = 40
#: Percentiles are taken from the distances among at most about this many points.
_SAMPLE = 4000


class EntropyCurve(NamedTuple):
    """The entropy of gamma at each cut-off, which is given as a percentile and as a distance."""

    percent: Floats
    cutoff: Floats
    entropy: Floats


def cutoffs(points: Floats, percents: Floats) -> Floats:
    """Return percentiles of the distances between points that differ."""
    sample = np.random.default_rng(0).permutation(points)[:_SAMPLE]
    distances = distance.pdist(sample)
    apart = distances[distances > 0] if distances.any() else np.ones(1)
    return np.asarray(np.percentile(apart, percents))


def graph_at(tree: KDTree, cutoff: float) -> DecisionGraph:
    """Return the decision graph for a Gaussian density with this cut-off."""
    return decision_graph(tree, gaussian_density(tree, cutoff, np.ones(tree.n)))


def entropy_curve(points: Floats) -> EntropyCurve:
    """Return Eq. 10 for a range of cut-offs. The time this takes is quadratic."""
    tree, tried = KDTree(points), cutoffs(points, PERCENTS)
    entropies = [entropy(graph_at(tree, cutoff).gamma) for cutoff in tried]
    return EntropyCurve(PERCENTS, tried, np.array(entropies))


def centres_by_trend(points: Floats, gamma: Floats, cutoff: float) -> Ints:
    """Return the points before the sharpest bend in sorted gamma, at least a cut-off apart."""
    charted = np.argsort(-gamma, kind="stable")[:CHARTED]
    heights = gamma[charted]
    drops = -np.diff(heights)
    before = np.arange(1, len(drops))
    trend = before * drops[:-1] / np.maximum(drops[1:], np.finfo(float).eps)  # Eq. 11
    trend = trend[heights[before] > heights.mean()]
    centres: list[int] = []
    for point in charted[: trend.argmax() + 1 if len(trend) else 1]:
        if (np.linalg.norm(points[centres] - points[point], axis=1) >= cutoff).all():
            centres.append(point)
    return np.array(centres)
