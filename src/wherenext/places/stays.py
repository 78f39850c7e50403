"""Finds stays in one pass over a person's fixes, from a small state that can be saved.

The detector holds the open stay and, while fixes fall outside it, a candidate for the next one.
It never looks ahead, so a trace gives the same stays whole or in pieces.
"""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags, plain
from wherenext.compiled import inner, kernel
from wherenext.geo import METRES_PER_DEGREE, wrap_degrees
from wherenext.places.cleaning import Fix, Trace, fix_at, too_fast
from wherenext.places.settings import PlaceSettings

#: After a longer silence, nobody knows how long the stay lasted.
LONGEST_SILENCE_S = 24 * 3600.0
#: Somebody who gets further than this, on average, is passing through.
STROLL_M_S = 0.5
#: A receiver that is switched on at the door finds itself within this many radii.
WARM_UP_RADII = 2.5
#: Indoors, fixes drift this many radii without anybody leaving.
DRIFT_RADII = 2.0
#: One distant fix is a spike, unless it is the only news for this long.
LONE_FIX_S = 3 * 3600.0
#: A stop outlasts its fixes by one sampling interval, credited up to this share of `min_stay`.
UNSEEN_SHARE = 0.2

#: `end_s` is NaN if the duration is unknown. `settled_s` is the time of the fix that closed the
#: stay, and NaN while it is open.
STAY = np.dtype([(name, float) for name in ("start_s", "end_s", "lat", "lon", "settled_s")])
Stays = np.recarray[tuple[int], np.dtype[np.record]]


class Spot(NamedTuple):
    """Fixes that lie together. Their centre weighs each by the time until the next."""

    start_s: float
    end_s: float
    lat: float
    lon: float
    first_lat: float
    first_lon: float
    last_lat: float
    last_lon: float
    last_step_s: float
    east_m_per_degree: float


class Absence(NamedTuple):
    """The fixes since the last one inside the open stay."""

    start_s: float
    distant_fixes: float


class Detector(NamedTuple):
    """All that is remembered of the fixes so far. `kept` is the latest that was no spike."""

    stay: Spot
    candidate: Spot
    absence: Absence
    kept: Fix
    latest: Fix


class Limits(NamedTuple):
    """The settings, as kernels take them."""

    radius_m: float
    min_stay_s: float


class Detection(NamedTuple):
    """The outcome of a pass: the state after it, the stays it closed, and which fixes spiked."""

    detector: Detector
    closed: Stays
    spikes: Flags


NOWHERE = Spot(*[math.nan] * len(Spot._fields))
PRESENT = Absence(math.nan, 0.0)
_NEVER = Fix(-math.inf, 0.0, 0.0)
NEW_DETECTOR = Detector(NOWHERE, NOWHERE, PRESENT, _NEVER, _NEVER)


def detect(trace: Trace, settings: PlaceSettings, detector: Detector = NEW_DETECTOR) -> Detection:
    """Pass fixes through a detector. They must be in order, and later than those it has seen."""
    limits = Limits(float(settings.radius_m), settings.min_stay.total_seconds())
    room = np.recarray(len(trace.time_s) + 2, STAY)
    spikes = np.zeros(len(trace.time_s), np.bool_)
    detector, count = _walk(detector, trace, limits, room, spikes)
    return Detection(detector, as_stays(room[:count].copy()), spikes)


def with_open_stay(closed: Stays, detector: Detector) -> Stays:
    """Return closed stays, followed by the detector's open one if it has one."""
    stay = detector.stay
    if math.isnan(stay.start_s):
        return closed
    last = np.array([(stay.start_s, stay.end_s, stay.lat, stay.lon, math.nan)], STAY)
    return as_stays(np.concatenate([closed, last], dtype=STAY))


def as_stays(values: object) -> Stays:
    """Return an array of stays, or of their numbers end to end, with fields as attributes."""
    return plain(np.asarray(values).view(np.float64), np.float64).view(STAY, np.recarray)


@kernel
def _walk(
    detector: Detector, trace: Trace, limits: Limits, closed: Stays, spikes: Flags
) -> tuple[Detector, int]:
    stay, candidate, absence, kept, latest = detector
    count = 0
    for row in range(len(trace.time_s)):
        fix, before = fix_at(trace, row), latest
        latest = fix
        # Two fixes that agree overrule the one before them, which may itself have been wrong.
        if too_fast(kept, fix) and too_fast(before, fix):
            spikes[row] = True
            continue
        step_s, kept = fix.time_s - kept.time_s, fix

        if _has_left(stay, absence, fix, limits):
            count = _close(closed, count, stay, stay.end_s, fix)
            stay, absence = NOWHERE, PRESENT
        if _belongs(stay, fix, step_s, limits):
            stay, candidate, absence = _grown(stay, fix), NOWHERE, PRESENT
        elif _belongs(candidate, fix, step_s, limits):
            candidate = _grown(candidate, fix)
        else:
            candidate = _begun(fix, step_s)
        if _is_stay(candidate, limits):
            count = _close(closed, count, stay, stay.end_s, fix)
            stay, candidate, absence = candidate, NOWHERE, PRESENT

        if step_s > LONGEST_SILENCE_S:
            end_s = math.nan if stay.end_s == fix.time_s else stay.end_s
            count = _close(closed, count, stay, end_s, fix)
            stay, absence = NOWHERE, PRESENT
        elif stay.end_s < fix.time_s:
            absence = _prolonged(absence, stay, fix, limits)
    return Detector(stay, candidate, absence, kept, latest), count


@inner
def _close(closed: Stays, count: int, stay: Spot, end_s: float, fix: Fix) -> int:
    """Write down a stay, if there is one, and return the new count."""
    if math.isnan(stay.start_s):
        return count
    row = closed[count]
    row.start_s, row.end_s, row.settled_s = stay.start_s, end_s, fix.time_s
    row.lat, row.lon = stay.lat, stay.lon
    return count + 1


@inner
def _within(spot: Spot, north_degrees: float, east_degrees: float, distance_m: float) -> bool:
    """Tell whether a displacement near a spot is no longer than a distance. Never for NOWHERE."""
    north_m = north_degrees * METRES_PER_DEGREE
    east_m = wrap_degrees(east_degrees) if abs(east_degrees) > 180 else east_degrees
    east_m *= spot.east_m_per_degree
    return north_m * north_m + east_m * east_m <= distance_m * distance_m


@inner
def _belongs(spot: Spot, fix: Fix, step_s: float, limits: Limits) -> bool:
    """Tell whether a fix is in a spot, or shows that a logger was switched off there till now."""
    if _within(spot, fix.lat - spot.lat, fix.lon - spot.lon, limits.radius_m):
        return True
    was_off = spot.last_step_s < limits.min_stay_s <= step_s == fix.time_s - spot.end_s
    reach_m = min(WARM_UP_RADII * limits.radius_m, STROLL_M_S * (step_s - limits.min_stay_s))
    return was_off and _within(spot, fix.lat - spot.last_lat, fix.lon - spot.last_lon, reach_m)


@inner
def _begun(fix: Fix, step_s: float) -> Spot:
    time_s, lat, lon = fix
    east_m_per_degree = METRES_PER_DEGREE * math.cos(math.radians(lat))
    return Spot(time_s, time_s, lat, lon, lat, lon, lat, lon, step_s, east_m_per_degree)


@inner
def _grown(spot: Spot, fix: Fix) -> Spot:
    step_s = fix.time_s - spot.end_s
    share = step_s / (fix.time_s - spot.start_s)
    lat = spot.lat + share * (spot.last_lat - spot.lat)
    lon = spot.lon + share * wrap_degrees(spot.last_lon - spot.lon)
    if abs(lon) > 180:
        lon = wrap_degrees(lon)
    return Spot(
        spot.start_s,
        fix.time_s,
        lat,
        lon,
        spot.first_lat,
        spot.first_lon,
        fix.lat,
        fix.lon,
        step_s,
        spot.east_m_per_degree,
    )


@inner
def _is_stay(spot: Spot, limits: Limits) -> bool:
    """Tell whether a spot has lasted long enough, with little enough progress, to be a stay."""
    span_s = spot.end_s - spot.start_s
    if not span_s + min(spot.last_step_s, UNSEEN_SHARE * limits.min_stay_s) >= limits.min_stay_s:
        return False
    north, east = spot.last_lat - spot.first_lat, spot.last_lon - spot.first_lon
    return _within(spot, north, east, STROLL_M_S * span_s)


@inner
def _prolonged(absence: Absence, stay: Spot, fix: Fix, limits: Limits) -> Absence:
    start_s = fix.time_s if math.isnan(absence.start_s) else absence.start_s
    drift = _within(stay, fix.lat - stay.lat, fix.lon - stay.lon, DRIFT_RADII * limits.radius_m)
    return Absence(start_s, absence.distant_fixes + (0.0 if drift else 1.0))


@inner
def _has_left(stay: Spot, absence: Absence, fix: Fix, limits: Limits) -> bool:
    """Tell whether an absence is too long and too well attested to be noise."""
    if absence.distant_fixes == 1:
        return fix.time_s - stay.end_s > LONE_FIX_S
    return absence.distant_fixes > 1 and fix.time_s - absence.start_s >= limits.min_stay_s
