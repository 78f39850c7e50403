"""Works late fixes into the holes of a trace whose other fixes are long gone."""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags, Floats
from wherenext.places.cleaning import Dropped, Trace, joined
from wherenext.places.settings import PlaceSettings
from wherenext.places.stays import STAY, Stays, as_stays, detect, with_open_stay

#: A shorter silence is no hole: late fixes within it are taken as known already.
SHORTEST_HOLE_S = 20 * 60.0


class Seen(NamedTuple):
    """The spans of time that fixes have covered, in order."""

    from_s: Floats
    until_s: Floats

    def holds(self, time_s: Floats) -> Flags:
        """Tell which instants are in a span."""
        begun = np.searchsorted(self.from_s, time_s, side="right")
        return np.asarray(begun > np.searchsorted(self.until_s, time_s))

    def including(self, time_s: Floats) -> "Seen":
        """Return these spans and those that some more instants, in order, cover."""
        if not len(time_s):
            return self
        added = Seen(time_s, time_s)._bridged()
        return Seen(*(np.sort(np.concatenate(p)) for p in zip(self, added, strict=True)))._bridged()

    def _bridged(self) -> "Seen":
        holes = np.flatnonzero(self.from_s[1:] - self.until_s[:-1] >= SHORTEST_HOLE_S)
        return Seen(self.from_s[np.append(0, holes + 1)], self.until_s[np.append(holes, -1)])


class _Stay(NamedTuple):
    start_s: float
    end_s: float
    lat: float
    lon: float
    settled_s: float

    def holds(self, time_s: float) -> bool:
        return self.start_s <= time_s <= (self.settled_s if math.isnan(self.end_s) else self.end_s)


def backfill(known: Stays, seen: Seen, late: Trace, settings: PlaceSettings) -> Stays:
    """Return the known stays and those of late fixes, all of which lie in holes of `seen`."""
    stays = [_Stay(*row) for row in known.tolist()]
    holes, firsts = np.unique(np.searchsorted(seen.from_s, late.time_s), return_index=True)
    for hole, first, last in zip(holes, firsts, [*firsts[1:], None], strict=True):
        from_s = seen.until_s[hole - 1] if hole else -math.inf
        stays = _fill(stays, from_s, seen.from_s[hole], late.take(slice(first, last)), settings)
    return as_stays(np.array(stays, STAY))


def _fill(
    stays: list[_Stay], from_s: float, until_s: float, late: Trace, settings: PlaceSettings
) -> list[_Stay]:
    """Fill one hole, first cutting in two the stay that was presumed to last through it."""
    before = [stay for stay in stays if stay.start_s <= from_s]
    after = [stay for stay in stays if stay.start_s > from_s]
    if before and before[-1].holds(until_s):
        presumed = before[-1]
        after.insert(0, presumed._replace(start_s=until_s, end_s=_or(presumed.end_s, until_s)))
        before[-1] = presumed._replace(end_s=from_s)

    # A stay at the edge of the hole stands in for its lost fix there, so that it can carry on.
    for edge_s, neighbours in ((from_s, before[-1:]), (until_s, after[:1])):
        for stay in neighbours:
            if stay.holds(edge_s):
                edge = Trace(np.array([edge_s]), np.array([stay.lat]), np.array([stay.lon]))
                late = joined(late, edge, Dropped())
    detector, closed, _ = detect(late, settings)
    found = [_Stay(*row) for row in with_open_stay(closed, detector).tolist()]

    if before and found and found[0].start_s == from_s:
        found[0] = before.pop()._replace(end_s=found[0].end_s, settled_s=found[0].settled_s)
    if after and found and found[-1].end_s == until_s:
        after[0] = after[0]._replace(start_s=found.pop().start_s)
    return [stay for stay in (*before, *found, *after) if stay.start_s != stay.end_s]


def _or(value: float, otherwise: float) -> float:
    return otherwise if math.isnan(value) else value
