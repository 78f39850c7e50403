"""Goes through the carried device's fixes: which to ignore, and which silences were rests."""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags
from wherenext.compiled import inner, kernel
from wherenext.places import silence
from wherenext.places.cleaning import (
    Fix,
    Received,
    Trace,
    east_m_per_degree,
    fix_at,
    metres_apart,
    too_fast,
    way_m,
)
from wherenext.places.silence import Approach, Manner
from wherenext.places.spots import Limits

#: A rest lasts from the fix before `row` until `left_s`, as is known at `known_s`. It may lie
#: anywhere on a stretch ahead of `lat`, `lon`.
#: `is_usual` is 0 for a device that is new to resting.
REST = np.dtype(
    [
        (name, float)
        for name in (
            *("row", "left_s", "known_s", "lat", "lon"),
            *("ahead_north_m", "ahead_east_m", "is_usual"),
        )
    ]
)
Rests = np.recarray[tuple[int], np.dtype[np.record]]
NEVER = Fix(-math.inf, 0.0, 0.0)
_ARRIVED = Approach()


class Listener(NamedTuple):
    """All that is remembered of the fixes so far.

    `kept` is the latest fix that was taken in. A `doubted` one waits for the next to bear it out.
    """

    kept: Fix = NEVER
    latest: Fix = NEVER
    doubted: Fix = NEVER
    manner: Manner = Manner()
    approach: Approach = Approach()
    east_m_per_degree: float = 0.0


class Heard(NamedTuple):
    """The state after some fixes, which of them to ignore, and the rests between the others."""

    listener: Listener
    unused: Flags
    rests: Rests


def listen(fixes: Received, listener: Listener, limits: Limits, is_final: bool = False) -> Heard:
    """Go on through later fixes, which must begin with the doubted one if there is one.

    If they are final, none is left in doubt, and a silence that may be rest follows the last.
    """
    unused = np.zeros(len(fixes.time_s), np.bool_)
    rests = np.empty(len(unused) + 1, REST).view(np.recarray)
    listener, count = _listen(fixes, listener, limits, is_final, unused, rests)
    return Heard(listener, unused, rests[:count].view(np.recarray))


@kernel
def _listen(
    fixes: Received, listener: Listener, limits: Limits, is_final: bool, unused: Flags, rests: Rests
) -> tuple[Listener, int]:
    kept, latest, _, manner, approach, scale = listener
    trace = Trace(fixes.time_s, fixes.lat, fixes.lon)
    doubted, count, last_row = NEVER, 0, len(unused) - 1
    for row in range(len(unused)):
        fix, before = fix_at(trace, row), latest
        latest, known_s, step_s = fix, fix.time_s, fix.time_s - kept.time_s
        is_needless = fixes.is_vague[row] and not silence.is_trusted(manner, silence.TRUSTED)
        # Two fixes that agree overrule the one before them, which may itself have been wrong.
        if unused[row] or is_needless or (too_fast(kept, fix) and too_fast(before, fix)):
            unused[row] = True
            continue
        is_long = limits.min_stay_s <= step_s < math.inf
        if is_long and silence.may_be_a_glitch(manner, kept, fix):
            if row < last_row:
                following = fix_at(trace, row + 1)
                known_s = following.time_s
                if silence.was_a_glitch(kept, fix, following):
                    unused[row] = True
                    unused[row + 1] = metres_apart(kept, following) <= manner.stride_m
                    if unused[row + 1] and not fixes.is_vague[row + 1]:
                        # Coming back, the device has told where it really came to rest.
                        kept, approach = Fix(kept.time_s, following.lat, following.lon), _ARRIVED
                    continue
            elif not is_final:
                doubted = fix
                break
        if step_s > 60:
            scale = east_m_per_degree(fix)
        if step_s < math.inf:
            north_m, east_m = way_m(kept, fix, scale)
            step_m, rest_s = math.sqrt(north_m * north_m + east_m * east_m), 0.0
            if is_long:
                was = manner
                manner, rest_s = silence.judged(manner, step_s, step_m, limits.min_stay_s)
                if rest_s:
                    left = Fix(kept.time_s + rest_s, kept.lat, kept.lon)
                    _write(rests[count], row, left, known_s, was, approach, limits)
                    count += 1
            manner = silence.adapted(manner, step_s, step_m)
            timed_s = math.nan if rest_s else step_s
            approach = Approach(north_m, east_m, step_m, timed_s, approach.step_m, approach.step_s)
        kept = fix
    if is_final and silence.is_trusted(manner, silence.TRUSTED_UNSEEN):
        left = Fix(kept.time_s + silence.patience_s(manner, limits.min_stay_s), kept.lat, kept.lon)
        _write(rests[count], len(unused), left, math.nan, manner, approach, limits)
        count += 1
    return Listener(kept, latest, doubted, manner, approach, scale), count


@inner
def _write(
    rest: np.record,
    row: int,
    left: Fix,
    known_s: float,
    manner: Manner,
    approach: Approach,
    limits: Limits,
) -> None:
    rest.row, rest.known_s = row, known_s
    rest.left_s, rest.lat, rest.lon = left
    north_m, east_m = silence.stretch_ahead_m(manner, approach, limits.radius_m)
    rest.ahead_north_m, rest.ahead_east_m = north_m, east_m
    rest.is_usual = silence.is_trusted(manner, silence.TRUSTED)
