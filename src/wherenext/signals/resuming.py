"""Keeps what the replay has absorbed of long histories, so that no answer walks them again."""

import threading
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np

from wherenext.signals.needs import Batch
from wherenext.signals.replay import Absorbed, Plan, make_room
from wherenext.signals.timeline import Queries, Timeline
from wherenext.signals.world import World

#: A shorter history is walked about as fast as it is looked up.
LEAST_VISITS = 100
#: Past this much memory, the people who were asked about longest ago are dropped.
MOST_BYTES = 256 * 2**20
_SPARE_SHARE, _LEAST_SPARE = 0.25, 64

_SHELVING = threading.Lock()


class _Kept(NamedTuple):
    absorbed: Absorbed
    timeline: Timeline  # its first rows are what was absorbed
    size_bytes: int

    @property
    def steps(self) -> int:
        return int(self.absorbed.known.totals["steps"][0])

    def has_room_for(self, steps: int) -> bool:
        known = self.absorbed.known
        places = known.slots.size[0] + steps - self.steps
        return steps <= len(known.steps) and bool(places <= len(known.own))


class Replays:
    """The kept replays of one world. Any thread may use them."""

    def __init__(self) -> None:
        self._kept: OrderedDict[int, _Kept] = OrderedDict()
        self.size_bytes = 0

    def replay(self, world: World, queries: Queries) -> Batch:
        """Return what `world.replay` does. A lone query on its person's own timeline goes on."""
        timeline = world.timeline
        if queries.size != 1 or queries.first[0] or (steps := int(queries.row[0])) < LEAST_VISITS:
            return world.replay(queries)
        user = int(queries.user[0])
        with _SHELVING:
            if kept := self._kept.pop(user, None):
                self.size_bytes -= kept.size_bytes
        if kept and not _begin_alike(kept.timeline, timeline, kept.steps):
            kept = None
        if kept and kept.steps > steps:  # a question about the past leaves the present alone
            self._keep(user, kept)
            return world.replay(queries)
        if not (kept and kept.has_room_for(steps)):
            kept = _room(world.needs.plan, timeline, steps)
        batch = world.replay(queries, kept=kept.absorbed)
        self._keep(user, _Kept(kept.absorbed, timeline, kept.size_bytes))
        return batch

    def _keep(self, user: int, kept: _Kept) -> None:
        with _SHELVING:
            if self._kept.setdefault(user, kept) is kept:
                self.size_bytes += kept.size_bytes
            while self.size_bytes > MOST_BYTES and len(self._kept) > 1:
                self.size_bytes -= self._kept.popitem(last=False)[1].size_bytes


def _room(plan: Plan, timeline: Timeline, steps: int) -> _Kept:
    sizes = steps, len(np.unique(timeline.place[:steps]))
    absorbed = make_room(plan, *(size + _LEAST_SPARE + int(size * _SPARE_SHARE) for size in sizes))
    return _Kept(absorbed, timeline, _size_bytes(absorbed))


def _size_bytes(part: Any) -> int:
    return sum(map(_size_bytes, part)) if isinstance(part, tuple) else int(part.nbytes)


def _begin_alike(one: Timeline, other: Timeline, steps: int) -> bool:
    """Tell whether absorbing so many visits of either comes to the same.

    The last may still be going on: its end is not read yet, and its centre is read again.
    """
    if one is other or one.place.base is other.place.base is not None:  # both cut from the index
        return True
    if len(other.place) < steps or np.isnan(one.lat[steps - 1]) != np.isnan(other.lat[steps - 1]):
        return False
    read = dict.fromkeys(("place", "start", "zone", "category"), steps)
    read |= dict.fromkeys(("end", "lat", "lon"), steps - 1)
    return all(
        np.array_equal(*(getattr(each, name)[:rows].view(np.int64) for each in (one, other)))
        for name, rows in read.items()
    )
