"""Adaptive density-peak clustering of any points, as a scikit-learn estimator."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from wherenext.arrays import Floats, Ints
from wherenext.errors import InputError
from wherenext.places import entropy, saddles
from wherenext.places.entropy import entropy_curve
from wherenext.places.peaks import DecisionGraph, decision_graph, roots

__all__ = ["ADPC", "entropy_curve"]

#: A cut-off that is a percentile of all distances takes quadratic time.
MOST_POINTS_WITH_CUTOFF = 20_000


class ADPC(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Density-peak clustering that finds the number of clusters itself.

    The default departs from Wang et al. (2019), whose entropy has no useful minimum and whose
    chart of 40 peaks yields about ten clusters at most. It takes density from the nearest
    neighbours, and keeps the peaks that a real valley parts. Distances are Euclidean, so scale
    features of different units first.

    Args:
        selection: "saddle", or "paper" for the entropy and slope trend of the paper's steps 1-9.
        n_clusters: Take this many centres, those of largest density times delta, instead.
        cutoff_percent: With "paper", fix the cut-off at this percentile of all distances.
        assignment: Whether a point follows its nearest "denser" point, as in Rodriguez and Laio
            and the paper's figures, or joins the nearest "centre", as in the paper's text.

    Attributes:
        labels_: Each point's cluster, numbered from the densest centre down. None is noise.
        centers_: The row of each cluster's centre.
        density_: Each point's density: one axis of the decision graph.
        delta_: Each point's distance to the nearest denser one: the other axis.
        cutoff_: The cut-off distance, with "paper".
        entropy_curve_: The entropy at each cut-off, if that chose the cut-off. For any points,
            `entropy_curve(points)` gives it.
    """

    def __init__(
        self,
        selection: Literal["saddle", "paper"] = "saddle",
        *,
        n_clusters: int | None = None,
        cutoff_percent: float | None = None,
        assignment: Literal["denser", "centre"] = "denser",
    ) -> None:
        self.selection = selection
        self.n_clusters = n_clusters
        self.cutoff_percent = cutoff_percent
        self.assignment = assignment

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        points = validate_data(self, X, dtype=np.float64)
        self._check_settings(len(points))
        self.cutoff_: float | None = None
        self.entropy_curve_: entropy.EntropyCurve | None = None
        graph, peak = self._by_trend(points) if self.selection == "paper" else _by_saddles(points)
        if self.n_clusters is not None:
            peak = _descend(graph, np.argsort(-graph.gamma, kind="stable")[: self.n_clusters])
        centres = np.unique(peak)
        self.centers_ = centres[np.argsort(-graph.density[centres], kind="stable")]
        if self.assignment == "centre":
            self.labels_ = KDTree(points[self.centers_]).query(points)[1]
        else:
            self.labels_ = np.argsort(self.centers_)[np.searchsorted(centres, peak)]
        self.density_, self.delta_ = graph.density, graph.delta
        return self

    def _by_trend(self, points: Floats) -> tuple[DecisionGraph, Ints]:
        if self.cutoff_percent is None:
            self.entropy_curve_ = curve = entropy_curve(points)
            self.cutoff_ = float(curve.cutoff[curve.entropy.argmin()])
        else:
            self.cutoff_ = float(entropy.cutoffs(points, np.array([self.cutoff_percent]))[0])
        graph = entropy.graph_at(KDTree(points), self.cutoff_)
        return graph, _descend(graph, entropy.centres_by_trend(points, graph.gamma, self.cutoff_))

    def _check_settings(self, points: int) -> None:
        if self.selection not in ("saddle", "paper"):
            raise InputError(f"selection must be 'saddle' or 'paper', not {self.selection!r}.")
        if self.assignment not in ("denser", "centre"):
            raise InputError(f"assignment must be 'denser' or 'centre', not {self.assignment!r}.")
        if self.n_clusters is not None and self.n_clusters not in range(1, points + 1):
            raise InputError(f"n_clusters must be a whole number from 1 to n_samples={points}.")
        if self.cutoff_percent is not None and not (
            self.selection == "paper" and 0 < self.cutoff_percent <= 100
        ):
            raise InputError("cutoff_percent must be in (0, 100], and needs selection='paper'.")
        if self.selection == "paper" and points > MOST_POINTS_WITH_CUTOFF:
            raise InputError(
                f"selection='paper' takes at most {MOST_POINTS_WITH_CUTOFF:,} points, not "
                f"{points:,}. Use the default, or a sample."
            )


def _by_saddles(points: Floats) -> tuple[DecisionGraph, Ints]:
    """Cluster the distinct points, and let each copy follow the first of its kind."""
    distinct, first, kind, copies = np.unique(
        points, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    tree = KDTree(distinct, balanced_tree=False)
    if tree.n == 1:
        density, peak = np.ones(1), np.zeros(1, np.int64)
    else:
        terrain = saddles.survey(tree, copies)
        density, peak = terrain.density, saddles.climb(terrain)
    graph = decision_graph(tree, density)
    parent, delta = first[kind], np.zeros(len(points))
    parent[first], delta[first] = np.where(graph.parent < 0, -1, first[graph.parent]), graph.delta
    return DecisionGraph(density[kind], delta, parent), first[peak[kind]]


def _descend(graph: DecisionGraph, centres: Ints) -> Ints:
    """Return the centre that each point reaches by way of ever denser neighbours."""
    parent = graph.parent.copy()
    parent[centres] = -1
    return roots(parent)
