"""People who resemble each other, and friends, for the rivals that filter collaboratively."""

from typing import Any

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.models.base import Training
from wherenext.models.rivals.sparse_rows import Rows, tally

NEIGHBOURS = 50
#: A place links only so many of its visitors, or a railway station would link everybody.
_VISITORS = 200
_PEOPLE_AT_ONCE = 512


def check_ins(training: Training) -> Any:
    """Return a SciPy matrix of each person's training visits to each place."""
    world, rows = training.world, training.rows
    shape = (len(world.first), len(world.context.places))
    return tally(world.user[rows], world.timeline.place[rows], shape)


def scaled_rows(matrix: Any, divisors: Floats) -> Any:
    """Divide each row of a SciPy matrix by a number, which may be zero for an empty row."""
    return matrix.multiply(1 / np.where(divisors > 0, divisors, 1)[:, None]).tocsr()


def most_alike(left: Any, right: Any) -> Rows:
    """Return the other people who are nearest to each by the cosine `left @ right.T`."""
    from scipy import sparse

    people = left.shape[0]
    lengths = np.sqrt(left.multiply(right).sum(axis=1))
    left = scaled_rows(left, lengths)
    visitors = _strongest(scaled_rows(right, lengths).T, _VISITORS)
    blocks = [
        _strongest(left[low : low + _PEOPLE_AT_ONCE] @ visitors, NEIGHBOURS + 1)
        for low in range(0, people or 1, _PEOPLE_AT_ONCE)
    ]
    alike = Rows.of(sparse.vstack(blocks).tocsr().sorted_indices())
    return alike.keep(alike.column != alike.row())


def _strongest(matrix: Any, most: int) -> Any:
    """Rounding keeps ties from turning on the order of a sum, and so on the numbers of places."""
    rows = Rows.of(matrix)
    return rows._replace(value=rows.value.round(9)).strongest(most).matrix(matrix.shape[1])


def friendships(training: Training) -> Rows:
    """Return the Jaccard index of the friends of each two friends who have training visits."""
    graph = training.world.around.graph
    friends = Rows(graph.starts, graph.friend, graph.jaccard)
    people = training.world.user[training.rows]
    return friends.keep(np.isin(friends.row(), people) & np.isin(friends.column, people))


def shared_places(visited: Any, one: Ints, other: Ints) -> Floats:
    """Return the Jaccard index of the places of each pair of people, given a matrix of ones."""
    places, common = visited.sum(axis=1), np.zeros(len(one))
    for low in range(0, len(one), 8 * _PEOPLE_AT_ONCE):
        pairs = slice(low, low + 8 * _PEOPLE_AT_ONCE)
        common[pairs] = visited[one[pairs]].multiply(visited[other[pairs]]).sum(axis=1)
    return np.asarray(common / (places[one] + places[other] - common))
