"""Learns, from how a device reports, whether its silence means rest or that it was off.

A logger is heard while it lies still, and after a silence it may turn up anywhere. A phone that
reports only on moving is never heard lying still, and turns up close to where it fell silent.
"""

import math
from typing import NamedTuple

from wherenext.compiled import inner
from wherenext.geo import METRES_PER_DEGREE, wrap_degrees
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.places.cleaning import Fix, metres_apart

#: Nobody is taken to rest for longer without a word.
LONGEST_REST_S = 5 * DAY_S
WALK_M_S, DRIVE_M_S, MOTORWAY_M_S = 1.0, 10.0, 35.0
#: A sleeping phone notices within this distance that it is moving.
WAKING_M = 3000.0
#: Fixes this close, and this soon after each other, were taken lying still.
STILL_M, STILL_S = 50.0, 1.25 * HOUR_S
#: A device with a shorter stride and cadence logs all that it can, as those that get switched off
#: do. It must wake sooner, and earn more trust.
DENSE_M, DENSE_S, DENSE_WAKING_M = 30.0, 90.0, 500.0
#: The trust at which a silence that has ended is rest, and one that has not.
TRUSTED, TRUSTED_UNSEEN, TRUSTED_IF_DENSE = 0.5, 0.65, 0.95
#: Each silence moves the trust this share of the way to 1 or to 0.
_PULL = 0.25
#: Lying still wears the trust down over an hour, by at most this much of it for each fix.
_LONGEST_WEAR_S = 600.0
#: The cadence and the stride follow a low quantile, by falling faster than they rise.
_FALL, _RISE = 0.5, 1.05
#: A fix is overdue after this many cadences.
_LATE_CADENCES = 1.5
#: A step that is on time, at under this share of the speed before, has ended in a stop.
_SLOWED_SHARE = 0.85
_SLOWEST_CADENCE_S, _LONGEST_STRIDE_M = 1800.0, 1000.0


class Manner(NamedTuple):
    """How a device has been reporting.

    Attributes:
        trust: From 0 to 1, how far its silence has meant rest.
        cadence_s: The time between its fixes while it has something to report.
        stride_m: How far it moves before it has.
        north_m: Its last step.
        east_m: Likewise.
        speed_m_s: The speed of that step, or NaN if it began with a rest.
        has_slowed: 1 if that was well below the speed of the step before, else 0.
        east_m_per_degree: The scale of the map at a recent fix.
    """

    trust: float = 0.45
    cadence_s: float = _SLOWEST_CADENCE_S
    stride_m: float = math.inf
    north_m: float = 0.0
    east_m: float = 0.0
    speed_m_s: float = 0.0
    has_slowed: float = 0.0
    east_m_per_degree: float = 0.0


@inner
def patience_s(manner: Manner, min_stay_s: float) -> float:
    """Return how long a device may say nothing on the way, or at a stop too short to count."""
    return min_stay_s + max(
        _LATE_CADENCES * manner.cadence_s, min(manner.stride_m, _LONGEST_STRIDE_M) / WALK_M_S
    )


@inner
def is_trusted(manner: Manner, least_trust: float) -> bool:
    """Tell whether a device has earned some trust, or the more that a dense one needs."""
    return manner.trust >= (TRUSTED_IF_DENSE if _is_dense(manner) else least_trust)


@inner
def after(manner: Manner, last: Fix, fix: Fix, min_stay_s: float) -> tuple[Manner, float]:
    """Return the manner after a step, and until when the device rested before it, or NaN."""
    trust, cadence_s, stride_m, _, _, last_speed_m_s, _, scale = manner
    step_s, rested_s = fix.time_s - last.time_s, math.nan
    if step_s > 60 or scale == 0:
        scale = METRES_PER_DEGREE * math.cos(math.radians(fix.lat))
    if step_s == math.inf:
        return Manner(trust, cadence_s, stride_m, 0.0, 0.0, 0.0, 0.0, scale), rested_s
    east = fix.lon - last.lon
    east_m = scale * (wrap_degrees(east) if abs(east) > 180 else east)
    north_m = METRES_PER_DEGREE * (fix.lat - last.lat)
    step_m = math.sqrt(north_m * north_m + east_m * east_m)

    if step_m < STILL_M and step_s < STILL_S and step_m < 0.5 * WALK_M_S * step_s:
        trust *= 1 - min(step_s, _LONGEST_WEAR_S) / HOUR_S
    elif step_s >= min_stay_s and step_s >= patience_s(manner, min_stay_s):
        woke_in_time = step_m <= _waking_m(manner) and step_s <= LONGEST_REST_S
        trust += _PULL * (woke_in_time - trust)
        left_s = fix.time_s - _travel_s(step_m, stride_m)
        if woke_in_time and left_s - last.time_s >= min_stay_s:
            needed = TRUSTED_IF_DENSE if _is_dense(manner) else TRUSTED
            rested_s = left_s if trust >= needed else math.nan
    cadence_s = min(_towards(cadence_s, step_s), _SLOWEST_CADENCE_S)
    stride_m = _towards(stride_m, max(step_m, 1.0))
    speed_m_s = step_m / step_s if math.isnan(rested_s) else math.nan
    is_on_time = step_s <= _LATE_CADENCES * manner.cadence_s
    has_slowed = 1.0 if is_on_time and speed_m_s < _SLOWED_SHARE * last_speed_m_s else 0.0
    return Manner(
        trust, cadence_s, stride_m, north_m, east_m, speed_m_s, has_slowed, scale
    ), rested_s


@inner
def stretch_ahead_m(manner: Manner) -> tuple[float, float]:
    """Return how far north and east a device may have gone on after its last fix, unheard.

    It has arrived already if it had slowed down, or if it looks too seldom to catch a last stride.
    """
    if manner.has_slowed or manner.stride_m < WALK_M_S * manner.cadence_s:
        return 0.0, 0.0
    share = min(manner.stride_m, _LONGEST_STRIDE_M) / max(
        math.hypot(manner.north_m, manner.east_m), 1.0
    )
    return share * manner.north_m, share * manner.east_m


@inner
def may_be_a_glitch(manner: Manner, last: Fix, fix: Fix, min_stay_s: float) -> bool:
    """Tell whether a fix breaks a rest from so far off that the next one should be waited for."""
    return (
        fix.time_s - last.time_s >= min_stay_s
        and is_trusted(manner, TRUSTED)
        and metres_apart(last, fix) > DENSE_WAKING_M
    )


@inner
def was_a_glitch(last: Fix, doubted: Fix, fix: Fix) -> bool:
    """Tell whether a device has jumped straight back from a fix."""
    back_m = metres_apart(doubted, fix)
    return back_m > max(2 * DRIVE_M_S * (fix.time_s - doubted.time_s), metres_apart(last, fix))


@inner
def _is_dense(manner: Manner) -> bool:
    return manner.stride_m < DENSE_M and manner.cadence_s < DENSE_S


@inner
def _waking_m(manner: Manner) -> float:
    """Return how far a device that was not off may get before it reports."""
    if _is_dense(manner):
        return DENSE_WAKING_M
    return WAKING_M + MOTORWAY_M_S * manner.cadence_s


@inner
def _travel_s(step_m: float, stride_m: float) -> float:
    """Return how long a first step took: its first stride at a jog, and the rest by road."""
    return max(1.0, min(step_m, stride_m) / (3 * WALK_M_S) + max(0, step_m - stride_m) / DRIVE_M_S)


@inner
def _towards(estimate: float, value: float) -> float:
    if value < estimate:
        return value if estimate == math.inf else max(value, _FALL * estimate)
    return min(value, _RISE * estimate)
