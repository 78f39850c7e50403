"""The friend graph with its Jaccard weights, and the communities that people form."""

import numpy as np
import polars as pl

from wherenext.arrays import NONE, Flags, Floats, Ints, offsets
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


def find_communities(graph: Graph, user: Ints, place: Ints, shared: Flags, people: int) -> Ints:
    """Number each person's community by Louvain's method, or give NONE to those alone.

    The graph is that of friends or, with no friends, that of people and the places they share.
    Louvain's result turns on the numbers of the nodes, so they come from these visits alone.

    Args:
        user, place, shared: The training visits, and which of them are to shared places.
        people: How many codes of people there are.
    """
    members, member = _renumbered(user)
    node = np.full(people, NONE)
    node[members] = np.arange(len(members))
    left, right = (
        np.repeat(node[: len(graph.starts) - 1], np.diff(graph.starts)),
        node[graph.friend],
    )
    are_members = (left != NONE) & (right != NONE)
    by_friends = bool(are_members.any())
    if by_friends:
        rows, columns, width = left[are_members], right[are_members], len(members)
    else:
        links = pl.DataFrame({"member": member, "place": place}).filter(shared)
        links = links.unique(maintain_order=True).filter(pl.len().over("place") > 1)
        places, columns = _renumbered(links["place"].to_numpy())
        rows, width = links["member"].to_numpy(), len(places)
    if len(rows) == 0:
        return np.zeros(0, np.int64)

    from scipy import sparse
    from sknetwork.clustering import Louvain

    matrix = sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape=(len(members), width))
    louvain = Louvain(return_probs=False, return_aggregate=False, random_state=0)
    labels = louvain.fit(matrix, force_bipartite=not by_friends).labels_
    community = np.full(people, NONE)
    community[members] = np.where(np.bincount(labels)[labels] > 1, labels, NONE)
    return community


def _renumbered(codes: Ints) -> tuple[Ints, Ints]:
    """Return the different codes in the order of their first rows, and each row's among them."""
    distinct, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return distinct[order], np.argsort(order)[inverse]
