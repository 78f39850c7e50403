"""Chooses among density peaks by the valleys between them, with nothing to set.

Density comes from the nearest neighbours, so the cost is n log n. Neighbours are then joined
from the densest down, as when a flood recedes. Where two hills meet, they stay apart only if the
saddle is well below the lower hill and each holds more points above it than chance would give.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from wherenext.arrays import Floats, Ints
from wherenext.compiled import inner, kernel
from wherenext.places.peaks import batches, roots

#: Hills are one if their saddle is above this share of the lower one's mean density.
SHALLOW = 0.7
#: How many neighbours a point is linked to, and the most that its density is taken from.
LINKS, MOST_NEIGHBOURS = 14, 64
#: A link longer than this many times the spacing at either end crosses a void, and sinks.
STRETCH = 1.1
#: The shape of the data is judged from this many neighbourhoods, each of this many points.
_PATCHES, _PATCH_POINTS = 300, 45
_STEEPEST = 8.0


class Terrain(NamedTuple):
    """Each point's density, and its links to its nearest neighbours with their lengths."""

    density: Floats
    neighbour: Ints
    length: Floats


class _Links(NamedTuple):
    one: Ints
    other: Ints
    level: Floats


class _Hills(NamedTuple):
    """A forest whose roots are peaks. A root holds its hill's size, and its sum of 1 / density."""

    parent: Ints
    peak: Floats
    size: Floats
    area: Floats


def survey(tree: KDTree, copies: Ints) -> Terrain:
    """Estimate the density at two or more distinct points, each given `copies` times."""
    wanted = np.clip(round(0.72 * tree.n**0.5), 3, MOST_NEIGHBOURS)
    count = int(min(wanted, tree.n - 1))
    links = min(LINKS, max(tree.n // 4, 2), tree.n - 1)
    spacing, crowding = np.empty((2, tree.n))
    neighbour, length = np.empty((tree.n, links), np.int64), np.empty((tree.n, links))
    for rows in batches(tree.indices, count):
        distance, nearest = tree.query(tree.data[rows], max(count, links) + 1, workers=-1)
        spacing[rows] = distance[:, 1 : count + 1].mean(axis=1)
        crowding[rows] = copies[nearest].mean(axis=1)
        neighbour[rows], length[rows] = nearest[:, 1 : links + 1], distance[:, 1 : links + 1]
    # Chance dips cut a curve more easily than a plane, so few dimensions are flattened further.
    exponent = min(2 * (_dimension(tree) / 2) ** 1.5, _STEEPEST)
    return Terrain(crowding * (np.median(spacing) / spacing) ** exponent, neighbour, length)


def _dimension(tree: KDTree) -> float:
    """Return in how many directions a typical neighbourhood spreads: near 1 along a curve."""
    size = int(np.clip(tree.n // 4, 2, _PATCH_POINTS))
    patches = tree.data[tree.query(tree.data[:: tree.n // _PATCHES + 1], size)[1]]
    spread = np.linalg.svd(patches - patches.mean(axis=1, keepdims=True), compute_uv=False)
    variance = (spread / spread[:, :1]) ** 2
    return float(np.median(variance.sum(axis=1) ** 2 / (variance**2).sum(axis=1)))


def climb(terrain: Terrain) -> Ints:
    """Return the peak of each point's cluster."""
    density, level = terrain.density, _levels(terrain).ravel()
    order = np.lexsort((terrain.length.ravel(), -level))
    links = _Links(order // terrain.length.shape[1], terrain.neighbour.ravel()[order], level[order])
    hills = _Hills(np.arange(len(density)), density, np.ones(len(density)), 1 / density)
    # More points give more chances of a bump, so the bar rises with their number.
    _recede(links, hills, max(1.0, 0.43 * len(density) ** 0.2))
    return roots(hills.parent)


def _levels(terrain: Terrain) -> Floats:
    """Return the density along each link: that of its lower end, and less if it is stretched."""
    density, neighbour, length = terrain
    spacing = length.mean(axis=1)
    slack = np.minimum(STRETCH * np.minimum(spacing[:, None], spacing[neighbour]) / length, 1)
    return np.asarray(np.minimum(density[:, None], density[neighbour]) * slack)


@kernel
def _recede(links: _Links, hills: _Hills, least_excess: float) -> None:
    for link in range(len(links.level)):
        high, low = _top(hills, links.one[link]), _top(hills, links.other[link])
        if high == low:
            continue
        if hills.peak[high] < hills.peak[low]:
            high, low = low, high
        level = links.level[link]
        excess = min(_excess(hills, high, level), _excess(hills, low, level))
        height = min(hills.size[high] / hills.area[high], hills.size[low] / hills.area[low])
        if level > SHALLOW * height or excess <= least_excess:
            hills.parent[low] = high
            hills.size[high] += hills.size[low]
            hills.area[high] += hills.area[low]


@inner
def _top(hills: _Hills, point: int) -> int:
    while hills.parent[point] != point:
        hills.parent[point] = hills.parent[hills.parent[point]]
        point = hills.parent[point]
    return point


@inner
def _excess(hills: _Hills, top: int, level: float) -> float:
    """Return how many more points a hill has than a plain at `level`, in standard deviations."""
    return float((hills.size[top] - level * hills.area[top]) / np.sqrt(hills.size[top]))
