"""Thins the fixes between stays to the few points that keep a trip's shape.

A fix is kept if TD-ADO's test finds that it leaves the course of the last two kept points. So that
a trip has few points and its latest is never far behind, points are at least a spacing apart and at
most two, and the spacing grows as the trip goes on. Nothing depends on later fixes.
"""

from collections.abc import Sequence

import numpy as np

from wherenext.arrays import Flags, Floats
from wherenext.compiled import inner, kernel
from wherenext.places.cleaning import Trace, fix_at
from wherenext.places.stays import Stays
from wherenext.places.tdado import displacement_m, veers

#: The spacing starts at so many seconds, and doubles with every so many points.
SPACING_S, DOUBLING = 30.0, 16

NO_TRIPS = Trace(*np.zeros((len(Trace._fields), 0)))


def thinned(kept: Trace, fixes: Sequence[Trace], stays: Stays) -> Trace:
    """Return a person's trip points: those `kept` so far, and some of these later fixes.

    Whatever lies in one of their stays is left out, also if it had been kept.
    """
    trace = Trace(*map(np.concatenate, zip(kept, *fixes, strict=True)))
    is_kept = np.arange(len(trace.time_s)) < len(kept.time_s)
    _thin(trace, stays.start_s.copy(), np.fmax(stays.end_s, stays.start_s), is_kept)
    return trace.take(is_kept)


@kernel
def _thin(trace: Trace, start_s: Floats, end_s: Floats, is_kept: Flags) -> None:
    stay = points = last = before_last = 0
    spacing_s = SPACING_S
    for row, time_s in enumerate(trace.time_s):
        while stay < len(end_s) and end_s[stay] < time_s:
            stay, points = stay + 1, 0
        if stay < len(start_s) and start_s[stay] <= time_s:
            is_kept[row] = False
        elif is_kept[row] or points == 0 or _is_due(trace, before_last, last, row, spacing_s):
            is_kept[row] = True
            before_last, last, points = last if points else row, row, points + 1
            spacing_s = SPACING_S * 2.0 ** (points / DOUBLING)


@inner
def _is_due(trace: Trace, before_last: int, last: int, row: int, spacing_s: float) -> bool:
    origin, fix = fix_at(trace, last), fix_at(trace, row)
    spacings = (fix.time_s - origin.time_s) / spacing_s
    if not 1 <= spacings < 2:
        return bool(spacings >= 2)
    heading = displacement_m(fix_at(trace, before_last), origin, origin)
    step = displacement_m(origin, fix, origin)
    return veers(heading, step, heading, step)
