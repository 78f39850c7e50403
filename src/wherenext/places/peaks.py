"""The two quantities of density-peak clustering (Rodriguez and Laio, 2014), from a KD-tree."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from wherenext.arrays import Floats, Ints

#: At this many cut-offs the Gaussian is down to 1e-7, and further points are left out.
KERNEL_REACH = 4.0
#: How many neighbours are held in memory at once.
_BATCH = 2_000_000


class Denser(NamedTuple):
    """Each point's nearest denser point and the distance to it; -1 and infinity if none."""

    parent: Ints
    delta: Floats


class DecisionGraph(NamedTuple):
    """Each point's density, the distance to its nearest denser point, and that point."""

    density: Floats
    delta: Floats
    parent: Ints

    @property
    def gamma(self) -> Floats:
        """Eq. 7: density times delta, each scaled to [0, 1]. Centres have the largest."""
        return _scaled(self.density) * _scaled(self.delta)


def gaussian_density(
    tree: KDTree, cutoff: float, weights: Floats, reach: float = KERNEL_REACH
) -> Floats:
    """Return Eq. 5 for each point: the weights around it, its own included, by exp(-(d/dc)^2)."""
    density = np.empty(tree.n)
    crowd = tree.query_ball_point(
        tree.data[:: tree.n // 200 + 1], reach * cutoff, return_length=True
    )
    for rows in batches(tree.indices, int(crowd.mean())):
        pairs = KDTree(tree.data[rows]).sparse_distance_matrix(
            tree, reach * cutoff, output_type="ndarray"
        )
        pull = weights[pairs["j"]] * np.exp(-((pairs["v"] / cutoff) ** 2))
        density[rows] = np.bincount(pairs["i"], pull, len(rows))
    return density


def ranks(density: Floats) -> Ints:
    """Return each point's position from the densest down. Of equals, the earlier is denser."""
    rank = np.empty(len(density), np.int64)
    rank[np.argsort(-density, kind="stable")] = np.arange(len(density))
    return rank


def nearest_denser(tree: KDTree, density: Floats, within: float = np.inf) -> Denser:
    """Return Eq. 6 for each point, looking no further than `within`.

    Most points have a denser one among their first few neighbours. The rest ask for four times
    as many each round, and few are left by the time that is expensive.
    """
    rank = np.append(ranks(density), tree.n)  # The tree answers n for "no more neighbours".
    found = Denser(np.full(tree.n, -1), np.full(tree.n, np.inf))
    seeking, count = tree.indices[rank[tree.indices] > 0], 4
    while len(seeking):
        unanswered = []
        for rows in batches(seeking, count):
            distance, neighbour = tree.query(tree.data[rows], count, distance_upper_bound=within)
            denser = rank[neighbour] < rank[rows, None]
            answered, column = denser.any(axis=1), denser.argmax(axis=1)
            found.parent[rows[answered]] = neighbour[answered, column[answered]]
            found.delta[rows[answered]] = distance[answered, column[answered]]
            unanswered.append(rows[~answered & np.isfinite(distance[:, -1])])
        seeking, count = np.concatenate(unanswered), min(4 * count, tree.n)
    return found


def decision_graph(tree: KDTree, density: Floats) -> DecisionGraph:
    """Return the decision graph. The densest point's delta is its distance to the furthest."""
    parent, delta = nearest_denser(tree, density)
    delta[parent < 0] = np.linalg.norm(tree.data - tree.data[parent < 0], axis=1).max()
    return DecisionGraph(density, delta, parent)


def roots(parent: Ints) -> Ints:
    """Follow each point's parents to the one that has none, or is its own."""
    root = np.where(parent < 0, np.arange(len(parent)), parent)
    while not np.array_equal(further := root[root], root):
        root = further
    return root


def batches(rows: Ints, neighbours_each: int) -> list[Ints]:
    """Split rows so that the neighbours of each part fit in memory."""
    return np.array_split(rows, min(len(rows), len(rows) * neighbours_each // _BATCH + 1))


def _scaled(values: Floats) -> Floats:
    spread = float(np.ptp(values))
    return (values - values.min()) / spread if spread else np.ones(len(values))
