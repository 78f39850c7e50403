"""The person's Markov chains: what followed the last one, two, ... places before.

Contexts form a tree in which a child is its parent with one older place in front.
"""

from typing import NamedTuple

import numpy as np

from wherenext.arrays import NONE, Ints, Singles
from wherenext.compiled import allocating, inner
from wherenext.containers import (
    LINK,
    Index,
    Records,
    enter,
    find,
    move_to_front,
    new_index,
    nones,
    pair,
)
from wherenext.signals.memory import Memory, offer_own, offered, slot_before
from wherenext.signals.signal import Signal

MAX_ORDER = 10
SUCCESSORS = 24

_CONTEXT = np.dtype([("total", "f8"), ("latest", "i8")])
_EDGE = np.dtype([("count", "f8"), ("slot", "i8")])


class Column(Signal):
    """The person's Markov chains. Each signal comes once for every order k, as `share_k`."""

    share = "The place's share of the visits that followed the last k places before."
    support = "How many such visits there were."


_COLUMNS = len(Column)


def columns(order: int) -> list[str]:
    """Name the signals of the chains up to this order."""
    return [f"{signal.name}_{number + 1}" for number in range(order) for signal in Column]


class Chain(NamedTuple):
    context_index: Index
    contexts: Records
    edge_index: Index
    edges: Records
    recency: Records
    current: Ints  # the context of each order that ends at the current place, or NONE


@allocating
def start(steps: int, order: int) -> Chain:
    size = steps * order
    return Chain(
        new_index(size),
        np.zeros(size, _CONTEXT),
        new_index(size),
        np.zeros(size, _EDGE),
        np.zeros(size, LINK),
        nones(order),
    )


@inner
def absorb(chain: Chain, memory: Memory) -> None:
    slot = slot_before(memory, 0)
    for number in chain.current:
        if number != NONE:
            context = chain.contexts[number]
            edge = enter(chain.edge_index, pair(number, slot))
            latest = context.latest if context.total else NONE
            context.latest = move_to_front(
                chain.recency, latest, edge, chain.edges[edge].count == 0
            )
            context.total += 1
            chain.edges[edge].count += 1
            chain.edges[edge].slot = slot
    parent = NONE
    for order in range(min(len(chain.current), memory.totals[0].steps)):
        parent = enter(chain.context_index, pair(parent + 1, slot_before(memory, order)))
        chain.current[order] = parent


@inner
def context_of(chain: Chain, slot: int) -> int:
    """Return the first-order context of a visited place."""
    return find(chain.context_index, slot)


@inner
def latest_edge(chain: Chain, context: int) -> int:
    """Return the edge last taken from a context, or NONE. `recency` leads to the older ones."""
    if context == NONE or chain.contexts[context].total == 0:
        return NONE
    return int(chain.contexts[context].latest)


@inner
def times_followed(chain: Chain, context: int, slot: int) -> float:
    edge = find(chain.edge_index, pair(context, slot))
    return 0.0 if edge == NONE else float(chain.edges[edge].count)


@inner
def propose(chain: Chain, memory: Memory) -> None:
    for context in chain.current:
        edge = latest_edge(chain, context)
        for _ in range(SUCCESSORS):
            if edge == NONE:
                break
            offer_own(memory, chain.edges[edge].slot)
            edge = chain.recency[edge].older


@inner
def emit(chain: Chain, memory: Memory, out: Singles) -> None:
    for order, context in enumerate(chain.current):
        if latest_edge(chain, context) == NONE:
            break
        total, first = chain.contexts[context].total, order * _COLUMNS
        for number in range(offered(memory)):
            slot = memory.candidates[number].slot
            if slot != NONE:
                out[number, first + Column.share] = times_followed(chain, context, slot) / total
            out[number, first + Column.support] = total
