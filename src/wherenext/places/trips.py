"""Thins the fixes between stays to the few points that keep a trip's shape.

A fix is kept if TD-ADO's test finds that it leaves the course of the last two kept points. So that
a trip has few points and its latest is never far behind, points are at least a spacing apart and at
most two, and the spacing grows as the trip goes on. Nothing depends on later fixes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags, Floats
from wherenext.compiled import inner, kernel
from wherenext.places.cleaning import Fix, Trace, fix_at
from wherenext.places.following import Passage
from wherenext.places.stays import Stays
from wherenext.places.tdado import displacement_m, veers

#: The spacing starts at so many seconds, and doubles with every so many points.
SPACING_S, DOUBLING = 30.0, 16

NO_TRIPS = Trace(*np.zeros((len(Trace._fields), 0)))


class _Progress(NamedTuple):
    """How many points there are in all and on this trip, and which stay comes next."""

    total: int = 0
    on_trip: int = 0
    stay: int = 0


def thinned(kept: Trace, passages: Sequence[Passage], stays: Stays) -> Trace:
    """Return a person's trip points: those `kept` so far, and some fixes of later passages.

    Whatever lies in one of their stays is left out, also if it had been kept.
    """
    spans = stays.start_s.copy(), np.fmax(stays.end_s, stays.start_s)
    room = len(kept.time_s) + sum(len(passage.unused) for passage in passages)
    points = Trace(*np.empty((len(Trace._fields), room)))
    done = _thin(kept, np.ones(len(kept.time_s), np.bool_), True, *spans, points, _Progress())
    for passage in passages:
        done = _thin(passage.fixes.trace, passage.used, False, *spans, points, done)
    return points.take(np.arange(done.total))


@kernel
def _thin(
    trace: Trace,
    used: Flags,
    is_thin: bool,
    start_s: Floats,
    end_s: Floats,
    points: Trace,
    done: _Progress,
) -> _Progress:
    total, on_trip, stay = done
    spacing_s = SPACING_S * 2.0 ** (on_trip / DOUBLING)
    for row, time_s in enumerate(trace.time_s):
        while stay < len(end_s) and end_s[stay] < time_s:
            stay, on_trip = stay + 1, 0
        if not used[row] or (stay < len(start_s) and start_s[stay] <= time_s):
            continue
        if on_trip and not is_thin:
            since_s = time_s - points.time_s[total - 1]
            if since_s < spacing_s:
                continue
            before, last = fix_at(points, total - min(on_trip, 2)), fix_at(points, total - 1)
            if since_s < 2 * spacing_s and not _turns(before, last, fix_at(trace, row)):
                continue
        points.time_s[total], points.lat[total], points.lon[total] = fix_at(trace, row)
        total, on_trip = total + 1, on_trip + 1
        spacing_s = SPACING_S * 2.0 ** (on_trip / DOUBLING)
    return _Progress(total, on_trip, stay)


@inner
def _turns(before: Fix, last: Fix, fix: Fix) -> bool:
    heading, step = displacement_m(before, last, last), displacement_m(last, fix, last)
    return veers(heading, step, heading, step)
