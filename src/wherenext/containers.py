"""Small fixed-size containers for kernels. Numba's own are slower to compile and to run."""

from typing import Any, NamedTuple

import numpy as np

from wherenext.arrays import NONE, Floats, Ints
from wherenext.compiled import allocating, inner

#: An array of NumPy records, or one of them. Kernels read their fields as attributes.
Records = Any
Record = Any

_GOLDEN = 0x61C8864680B583EB
_CELL = np.dtype([("key", "i8"), ("number", "i8")])
LINK = np.dtype([("newer", "i8"), ("older", "i8")])


class Index(NamedTuple):
    """Gives each non-negative key the next free number, counting from 0."""

    cells: Records
    size: Ints


@allocating
def new_index(capacity: int) -> Index:
    cells = 4
    while cells < 2 * capacity:
        cells *= 2
    return Index(np.zeros(cells, _CELL), np.zeros(1, np.int64))


@inner
def _position(index: Index, key: int) -> int:
    """Find the cell of a key, or the empty one where it belongs. Cells hold key + 1."""
    mask = len(index.cells) - 1
    position = ((key * _GOLDEN) >> 32) & mask
    while index.cells[position].key != 0 and index.cells[position].key != key + 1:
        position = (position + 1) & mask
    return position


@inner
def find(index: Index, key: int) -> int:
    """Return a key's number, or NONE."""
    cell = index.cells[_position(index, key)]
    return int(cell.number) if cell.key else NONE


@inner
def enter(index: Index, key: int) -> int:
    """Return a key's number, giving it one if it is new."""
    cell = index.cells[_position(index, key)]
    if not cell.key:
        cell.key, cell.number = key + 1, index.size[0]
        index.size[0] += 1
    return int(cell.number)


@inner
def clear(index: Index) -> None:
    for position in range(len(index.cells)):
        index.cells[position].key = 0
    index.size[0] = 0


@inner
def pair(left: int, right: int) -> int:
    """Make one key of two numbers below 2**31."""
    return (left << 32) | right


class Counter(NamedTuple):
    """A weight for each key."""

    keys: Index
    weight: Floats


@allocating
def new_counter(capacity: int) -> Counter:
    return Counter(new_index(capacity), np.zeros(capacity, np.float64))


@inner
def count(counter: Counter, key: int) -> None:
    counter.weight[enter(counter.keys, key)] += 1


@inner
def counted(counter: Counter, key: int) -> float:
    number = find(counter.keys, key)
    return 0.0 if number == NONE else float(counter.weight[number])


@allocating
def nones(size: int) -> Ints:
    return np.full(size, NONE, np.int64)


@inner
def move_to_front(links: Records, front: int, item: int, is_new: bool) -> int:
    """Make an item the newest of a linked list, and return the list's new front."""
    if item == front:
        return item
    link = links[item]
    if not is_new:
        links[link.newer].older = link.older
        if link.older != NONE:
            links[link.older].newer = link.newer
    link.newer, link.older = NONE, front
    if front != NONE:
        links[front].newer = item
    return item


@inner
def promote(leaders: Ints, weight: Floats, item: int) -> None:
    """Keep `leaders` the heaviest items, heaviest first, after one item gained weight."""
    place = len(leaders) - 1
    if leaders[place] != NONE and weight[leaders[place]] > weight[item]:
        return
    for rank in range(len(leaders)):
        if leaders[rank] == item or leaders[rank] == NONE:
            place = rank
            break
    while place > 0 and weight[leaders[place - 1]] < weight[item]:
        leaders[place] = leaders[place - 1]
        place -= 1
    leaders[place] = item


@inner
def first_not_below(values: Any, low: int, high: int, value: float) -> int:
    """Bisect the sorted `values[low:high]`."""
    while low < high:
        middle = (low + high) // 2
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
