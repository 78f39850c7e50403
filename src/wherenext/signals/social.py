"""The friend graph with its Jaccard weights, and the communities that people form."""

import numpy as np
import polars as pl

from wherenext.arrays import NONE, Floats, Ints, offsets, plain
from wherenext.compiled import kernel
from wherenext.signals.friends import Graph
from wherenext.vocabulary import Vocabulary


def mutual(friends: pl.DataFrame) -> pl.DataFrame:
    """List every friendship once in each direction, sorted."""
    flipped = friends.select(user="friend", friend="user")
    edges = pl.concat([friends, flipped]).filter(pl.col("user") != pl.col("friend"))
    return edges.unique().sort("user", "friend")


def build_graph(friends: pl.DataFrame, users: Vocabulary) -> Graph:
    """Weigh the `mutual` friendships among known people. Friends without visits count as common."""
    if friends.is_empty():
        return Graph(np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0))
    everyone = Vocabulary()
    left, right = (
        everyone.encode(friends["user"]),
        everyone.encode(friends["friend"]),
    )  # both sorted
    code = np.array([users.codes.get(name or "", NONE) for name in everyone.ids])
    edges = np.flatnonzero((code[left] != NONE) & (code[right] != NONE))
    jaccard = _jaccard(offsets(np.bincount(left)), right, left[edges], right[edges])
    order = np.lexsort((-jaccard, code[left[edges]]))
    starts = offsets(np.bincount(code[left[edges]], minlength=len(users)))
    return Graph(starts, code[right[edges[order]]], jaccard[order])


@kernel
def _jaccard(starts: Ints, neighbours: Ints, left: Ints, right: Ints) -> Floats:
    """Compare the sorted lists of neighbours at the two ends of each edge."""
    jaccard = np.zeros(len(left), np.float64)
    for edge in range(len(left)):
        one, one_stop = starts[left[edge]], starts[left[edge] + 1]
        two, two_stop = starts[right[edge]], starts[right[edge] + 1]
        listed, common = one_stop - one + two_stop - two, 0
        while one < one_stop and two < two_stop:
            difference = neighbours[one] - neighbours[two]
            common += difference == 0
            one, two = one + (difference <= 0), two + (difference >= 0)
        jaccard[edge] = common / (listed - common)
    return jaccard


def find_communities(graph: Graph, user: Ints, place: Ints, people: int) -> Ints:
    """Number each person's community by Louvain's method, or give NONE to those alone.

    The graph is that of friends or, with no friends, that of people and the places they share.
    """
    if len(graph.friend):
        rows = np.repeat(np.arange(len(graph.starts) - 1), np.diff(graph.starts))
        columns, width = graph.friend, people
    else:
        links = pl.DataFrame({"user": user, "place": place}).unique()
        links = links.filter(pl.len().over("place") > 1)
        rows, columns = links["user"].to_numpy(), (links["place"].rank("dense") - 1).to_numpy()
        width = int(columns.max(initial=0)) + 1
    if len(rows) == 0:
        return np.zeros(0, np.int64)

    from scipy import sparse
    from sknetwork.clustering import Louvain

    matrix = sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape=(people, width))
    louvain = Louvain(return_probs=False, return_aggregate=False, random_state=0)
    labels = louvain.fit(matrix, force_bipartite=not len(graph.friend)).labels_
    return plain(np.where(np.bincount(labels)[labels] > 1, labels, NONE), np.int64)
