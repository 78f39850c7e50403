"""Learns, from how a device reports, whether its silence means rest or that it was off.

A logger is heard while it lies still, and after a silence it may turn up anywhere. A phone that
reports only on moving is never heard lying still, and turns up close to where it fell silent.
"""

import math
from typing import NamedTuple

from wherenext.compiled import inner
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.places.cleaning import Fix, metres_apart

#: Nobody is taken to rest for longer without a word.
LONGEST_REST_S = 5 * DAY_S
WALK_M_S, JOG_M_S, DRIVE_M_S, MOTORWAY_M_S = 1.0, 3.0, 10.0, 35.0
#: A sleeping phone notices within this distance that it is moving.
WAKING_M = 3000.0
#: Fixes this close, and this soon after each other, were taken lying still.
STILL_M, STILL_S = 90.0, 1.25 * HOUR_S
#: A device with a shorter stride and cadence logs all that it can, as those that get switched off
#: do. It must wake sooner, and earn more trust.
DENSE_M, DENSE_S, DENSE_WAKING_M = 30.0, 90.0, 500.0
#: The trust at which a silence that has ended is rest, and one that has not.
TRUSTED, TRUSTED_UNSEEN, TRUSTED_IF_DENSE = 0.5, 0.65, 0.95
#: Each silence moves the trust this share of the way to 1 or to 0.
_PULL = 0.25
#: Lying still wears the trust down over an hour, by at most this much of it for each fix.
_LONGEST_WEAR_S = 600.0
#: The cadence and the stride follow a low quantile. They may halve at any fix, but rise by a fifth
#: only over five minutes, so that a fast drive does not make a logger look like a filter.
_FALL, _RISE, _RISE_S = 0.5, 0.2, 300.0
_SLOWEST_CADENCE_S, _LONGEST_STRIDE_M = 1800.0, 1000.0
#: A fix is overdue after this many cadences.
_LATE_CADENCES = 1.5
#: A step that is on time, at under this share of the speed before, has ended in a stop.
_SLOWED_SHARE = 0.85


class Manner(NamedTuple):
    """How a device has been reporting.

    Attributes:
        trust: From 0 to 1, how far its silence has meant rest.
        cadence_s: The time between its fixes while it has something to report.
        stride_m: How far it moves before it has.
    """

    trust: float = 0.45
    cadence_s: float = _SLOWEST_CADENCE_S
    stride_m: float = 400.0


class Approach(NamedTuple):
    """The step to a fix, and the step before that. A step from a rest has no time."""

    north_m: float = 0.0
    east_m: float = 0.0
    step_m: float = 0.0
    step_s: float = math.nan
    earlier_m: float = 0.0
    earlier_s: float = math.nan


@inner
def patience_s(manner: Manner, min_stay_s: float) -> float:
    """Return how long a device may say nothing on the way, or at a stop too short to count."""
    return min_stay_s + max(_LATE_CADENCES * manner.cadence_s, manner.stride_m / WALK_M_S)


@inner
def is_trusted(manner: Manner, least_trust: float) -> bool:
    """Tell whether a device has earned some trust, or the more that a dense one needs."""
    return manner.trust >= (TRUSTED_IF_DENSE if _is_dense(manner) else least_trust)


@inner
def judged(manner: Manner, step_s: float, step_m: float, min_stay_s: float) -> tuple[Manner, float]:
    """Return the manner after a long step, and how much of that step was rest."""
    if step_s < patience_s(manner, min_stay_s) or _lies_still(step_s, step_m):
        return manner, 0.0
    trust, cadence_s, stride_m = manner
    is_dense = _is_dense(manner)
    waking_m = DENSE_WAKING_M if is_dense else WAKING_M + MOTORWAY_M_S * cadence_s
    woke_in_time = step_m <= waking_m and step_s <= LONGEST_REST_S
    trust += _PULL * (woke_in_time - trust)
    travel_s = min(step_m, stride_m) / JOG_M_S + max(0.0, step_m - stride_m) / DRIVE_M_S
    rest_s = step_s - max(1.0, travel_s)
    if not (woke_in_time and is_trusted(Manner(trust, cadence_s, stride_m), TRUSTED)):
        rest_s = 0.0
    if is_dense:  # it may have changed mode; if not, its next fixes undo this
        stride_m /= _FALL
    return Manner(trust, cadence_s, stride_m), rest_s if rest_s >= min_stay_s else 0.0


@inner
def adapted(manner: Manner, step_s: float, step_m: float) -> Manner:
    """Return the manner after any step."""
    trust, cadence_s, stride_m = manner
    slowest_s = max(cadence_s, _SLOWEST_CADENCE_S)
    if _lies_still(step_s, step_m):
        slowest_s = STILL_S  # only a heartbeat shows that a device is slower than that
        # The floor keeps a long run of such steps from slowing the arithmetic with tiny numbers.
        trust = max(trust * (1 - min(step_s, _LONGEST_WEAR_S) * (1 / HOUR_S)), 1e-6)
    rise = 1 + min(step_s, _RISE_S) * (_RISE / _RISE_S)
    cadence_s = min(max(step_s, _FALL * cadence_s), rise * cadence_s, slowest_s)
    stride_m = min(max(step_m, _FALL * stride_m, 1.0), rise * stride_m, _LONGEST_STRIDE_M)
    return Manner(trust, cadence_s, stride_m)


@inner
def stretch_ahead_m(manner: Manner, approach: Approach, radius_m: float) -> tuple[float, float]:
    """Return how far north and east a device may have gone on after its last fix, unheard.

    It has arrived already if it had slowed down, or if it looks too seldom to catch a last stride.
    """
    north_m, east_m, step_m, step_s, earlier_m, earlier_s = approach
    is_on_time = step_s <= _LATE_CADENCES * manner.cadence_s
    has_slowed = is_on_time and step_m / step_s < _SLOWED_SHARE * earlier_m / earlier_s
    if has_slowed or manner.stride_m <= max(radius_m, WALK_M_S * manner.cadence_s):
        return 0.0, 0.0
    share = manner.stride_m / max(step_m, 1.0)
    return share * north_m, share * east_m


@inner
def may_be_a_glitch(manner: Manner, last: Fix, fix: Fix) -> bool:
    """Tell whether a fix breaks a rest from so far off that the next one should be waited for."""
    return is_trusted(manner, TRUSTED) and metres_apart(last, fix) > DENSE_WAKING_M


@inner
def was_a_glitch(last: Fix, doubted: Fix, fix: Fix) -> bool:
    """Tell whether a device has jumped straight back from a fix."""
    back_m = metres_apart(doubted, fix)
    return back_m > max(2 * DRIVE_M_S * (fix.time_s - doubted.time_s), metres_apart(last, fix))


@inner
def _is_dense(manner: Manner) -> bool:
    return manner.stride_m < DENSE_M and manner.cadence_s < DENSE_S


@inner
def _lies_still(step_s: float, step_m: float) -> bool:
    return step_m < min(STILL_M, 0.5 * WALK_M_S * step_s) and step_s < STILL_S
