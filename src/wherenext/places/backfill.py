"""Works late fixes into the holes of a trace whose other fixes are long gone."""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags, Floats
from wherenext.geo import in_space
from wherenext.places.cleaning import NO_FIXES, Dropped, Fix, Trace, joined
from wherenext.places.settings import PlaceSettings
from wherenext.places.stays import STAY, Stays, as_stays, detect, with_open_stay

#: A shorter silence is no hole: late fixes within it are taken as known already.
SHORTEST_HOLE_S = 20 * 60.0


class Seen(NamedTuple):
    """The first and the last fix of each span of time that fixes have covered, in order."""

    firsts: Trace = NO_FIXES
    lasts: Trace = NO_FIXES

    def holds(self, time_s: Floats) -> Flags:
        """Tell which instants are in a span."""
        begun = np.searchsorted(self.firsts.time_s, time_s, side="right")
        return np.asarray(begun > np.searchsorted(self.lasts.time_s, time_s))

    def including(self, trace: Trace) -> "Seen":
        """Return these spans and those of a trace that lies outside them."""
        if not len(trace.time_s):
            return self
        firsts, lasts = Seen(trace, trace)._bridged()
        both = Seen(joined(self.firsts, firsts, Dropped()), joined(self.lasts, lasts, Dropped()))
        return both._bridged()

    def _bridged(self) -> "Seen":
        holes = np.flatnonzero(self.firsts.time_s[1:] - self.lasts.time_s[:-1] >= SHORTEST_HOLE_S)
        return Seen(
            self.firsts.take(np.append(0, holes + 1)), self.lasts.take(np.append(holes, -1))
        )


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
    holes, rows = np.unique(np.searchsorted(seen.firsts.time_s, late.time_s), return_index=True)
    for hole, first, last in zip(holes, rows, [*rows[1:], None], strict=True):
        opening = Fix(*(column[hole - 1] for column in seen.lasts)) if hole else None
        closing = Fix(*(column[hole] for column in seen.firsts))
        stays = _fill(stays, opening, late.take(slice(first, last)), closing, settings)
    return as_stays(np.array(stays, STAY))


def _fill(
    stays: list[_Stay], opening: Fix | None, late: Trace, closing: Fix, settings: PlaceSettings
) -> list[_Stay]:
    """Find the stays in one hole, and join them to those that touch its edges."""
    from_s, until_s = opening.time_s if opening else -math.inf, closing.time_s
    before, after = _cut(stays, from_s, until_s, settings)
    leaving = before.pop() if before and before[-1].holds(from_s) else None
    arriving = after.pop(0) if after and after[0].holds(until_s) else None
    for edge, stay in ((opening, leaving), (closing, arriving)):
        if edge:
            # A stay's centre is better evidence than its last fix, which may have strayed.
            where = stay or edge
            late = joined(late, Trace.of(Fix(edge.time_s, where.lat, where.lon)), Dropped())
    detector, closed, _ = detect(late, settings)
    found = [_Stay(*row) for row in with_open_stay(closed, detector).tolist()]

    if leaving and found and found[0].start_s == from_s:
        found[0] = leaving._replace(end_s=found[0].end_s, settled_s=found[0].settled_s)
    elif leaving:
        found.insert(0, leaving)
    if arriving and found and found[-1].end_s == until_s:
        found[-1] = arriving._replace(start_s=found[-1].start_s)
    elif arriving:
        found.append(arriving)
    return [stay for stay in (*before, *found, *after) if stay.start_s != stay.end_s]


def _cut(
    stays: list[_Stay], from_s: float, until_s: float, settings: PlaceSettings
) -> tuple[list[_Stay], list[_Stay]]:
    """Return the stays before and after a hole. One presumed to last through it is cut in two."""
    before = [stay for stay in stays if stay.start_s <= from_s]
    after = stays[len(before) :]
    if before and before[-1].holds(until_s):
        presumed, before[-1] = before[-1], before[-1]._replace(end_s=from_s)
        if not math.isnan(presumed.end_s):
            after.insert(0, presumed._replace(start_s=until_s))
        elif after and _resumes(presumed, after[0], settings):
            after[0] = after[0]._replace(start_s=until_s)
    return before, after


def _resumes(silent: _Stay, following: _Stay, settings: PlaceSettings) -> bool:
    """Tell whether a stay is the rest of one that a long silence ended."""
    apart_m = math.dist(*in_space([silent.lat, following.lat], [silent.lon, following.lon]))
    return following.start_s - silent.settled_s < SHORTEST_HOLE_S and apart_m <= settings.radius_m
