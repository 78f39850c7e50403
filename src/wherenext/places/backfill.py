"""Works late fixes into the holes of a trace whose other fixes are long gone."""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags, Floats
from wherenext.geo import in_space
from wherenext.places.cleaning import (
    NO_FIXES,
    Dropped,
    Fix,
    Received,
    Trace,
    joined,
    merged,
    too_vague,
)
from wherenext.places.devices import NO_DEVICES, NOT_CARRIED, carried, lay_idle
from wherenext.places.following import Checkpoint
from wherenext.places.listening import Listener
from wherenext.places.locating import locate
from wherenext.places.pages import Page
from wherenext.places.settings import PlaceSettings
from wherenext.places.stays import (
    STAY,
    Detector,
    Search,
    Stays,
    as_stays,
    chained,
    conclude,
    detect,
    with_open_stay,
)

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
        return Seen(joined(self.firsts, firsts), joined(self.lasts, lasts))._bridged()

    def _bridged(self) -> "Seen":
        holes = np.flatnonzero(self.firsts.time_s[1:] - self.lasts.time_s[:-1] >= SHORTEST_HOLE_S)
        return Seen(
            self.firsts.take(np.append(0, holes + 1)), self.lasts.take(np.append(holes, -1))
        )


class Backlog(NamedTuple):
    """Late fixes, with the first checkpoint and the stays it had closed before any of them came.

    They are worked in afresh whenever there are more, so their order does not matter.
    """

    page: Page
    closed: Stays


class _Stay(NamedTuple):
    start_s: float
    end_s: float
    lat: float
    lon: float
    settled_s: float
    heard_lat: float
    heard_lon: float
    ahead_north_m: float
    ahead_east_m: float

    def holds(self, time_s: float) -> bool:
        return self.start_s <= time_s <= (self.settled_s if math.isnan(self.end_s) else self.end_s)


def backlogged(
    backlog: Backlog, late: Received, seen: Seen, radius_m: float, dropped: Dropped
) -> Backlog:
    """Return a backlog with more fixes, unless all of them are from times already covered."""
    start, held = backlog.page
    covered = seen.holds(late.time_s)
    known = covered | np.isin(late.time_s, held.time_s)
    dropped["late fixes from times that are already covered"] += int(known.sum())
    if covered.all():
        return backlog
    page = Page(start, merged([held, late], Dropped()))
    unused_s = page.fixes.time_s[~_carried_rows(page)]
    dropped[NOT_CARRIED] += int(np.isin(late.time_s[~known & ~late.is_vague], unused_s).sum())
    dropped[too_vague(radius_m)] += int((~known & late.is_vague).sum())
    return Backlog(page, backlog.closed)


def worked_in(
    backlog: Backlog, seen: Seen, settings: PlaceSettings
) -> tuple[Checkpoint, Stays, Seen]:
    """Return what a backlog makes of the first checkpoint, its stays and the times seen."""
    (start, fixes), closed = backlog
    in_a_hole = ~seen.holds(fixes.time_s) & (fixes.time_s < start.detector.listener.latest.time_s)
    late = fixes.trace.take(_carried_rows(backlog.page) & in_a_hole & ~fixes.is_vague)
    if not len(late.time_s):
        return start, closed, seen
    listener, search = start.detector
    fresh = Detector(Listener(manner=listener.manner))
    stays = _backfill(with_open_stay(closed, start.detector), seen, late, fresh, settings)
    is_open = (stays.start_s <= search.stay.end_s) & (search.stay.end_s <= stays.end_s)
    if is_open.any():
        start_s = float(stays.start_s[is_open][0])
        search = search._replace(stay=search.stay._replace(start_s=start_s))
    elif not np.isnan(search.stay.start_s):
        # Only the last fix of the open stay is left: it is a candidate again.
        spot = search.stay._replace(start_s=search.stay.end_s)
        search = Search(candidate=spot, time_s=search.time_s)
    closed = as_stays(stays[~is_open])
    start = Checkpoint(Detector(listener, search), start.devices, len(closed))
    return start, closed, seen.including(late)


def _carried_rows(page: Page) -> Flags:
    devices, rows, *_ = carried(page.fixes, NO_DEVICES)
    return rows & (not lay_idle(devices, page.start.devices))


def _backfill(
    known: Stays, seen: Seen, late: Trace, fresh: Detector, settings: PlaceSettings
) -> Stays:
    """Return the known stays and those of late fixes, all of which lie in holes of `seen`."""
    stays = [_Stay(*row) for row in known.tolist()]
    holes, rows = np.unique(np.searchsorted(seen.firsts.time_s, late.time_s), return_index=True)
    for hole, first, last in zip(holes, rows, [*rows[1:], None], strict=True):
        opening = Fix(*(column[hole - 1] for column in seen.lasts)) if hole else None
        closing = Fix(*(column[hole] for column in seen.firsts))
        stays = _fill(stays, opening, late.take(slice(first, last)), closing, fresh, settings)
    filled = as_stays(np.array(stays, STAY))
    locate(filled, 0)
    return filled


def _fill(
    stays: list[_Stay],
    opening: Fix | None,
    late: Trace,
    closing: Fix,
    fresh: Detector,
    settings: PlaceSettings,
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
            late = joined(late, Trace.of(Fix(edge.time_s, where.lat, where.lon)))
    detector, closed, _ = detect(Received.of(late), settings, fresh)
    found = [_Stay(*row) for row in chained(closed, conclude(detector, settings).stays).tolist()]

    if leaving and found and found[0].start_s == from_s:
        found[0] = leaving._replace(end_s=found[0].end_s, settled_s=found[0].settled_s)
    elif leaving:
        found.insert(0, leaving._replace(end_s=from_s) if leaving.end_s > from_s else leaving)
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
