"""Finds stays in one pass over a person's fixes, from a small state that can be saved.

The detector holds the open stay and, while fixes fall outside it, a candidate for the next one.
A rest counts as one more fix, at the last position and the time of leaving.
It never looks ahead, so a trace gives the same stays whole or in pieces.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wherenext.arrays import Flags, plain
from wherenext.compiled import inner, kernel
from wherenext.places import silence, spots
from wherenext.places.cleaning import Fix, Received, metres_apart, too_fast
from wherenext.places.settings import PlaceSettings
from wherenext.places.silence import Manner
from wherenext.places.spots import NOWHERE, Limits, Spot

#: After a longer silence that was no rest, nobody knows how long the stay lasted.
LONGEST_SILENCE_S = 24 * 3600.0
#: Indoors, fixes drift this many radii without anybody leaving.
DRIFT_RADII = 2.0
#: One distant fix is a spike, unless it is the only news for this long.
LONE_FIX_S = 3 * 3600.0

#: `end_s` is NaN if the duration is unknown. `settled_s` is the time of the fix that closed the
#: stay, and NaN while it is open. A rest may lie anywhere from where it was `heard` to the end of
#: the stretch `ahead` of that. For any other stay, that has no length.
STAY = np.dtype(
    [
        (name, float)
        for name in (
            *("start_s", "end_s", "lat", "lon", "settled_s"),
            *("heard_lat", "heard_lon", "ahead_north_m", "ahead_east_m"),
        )
    ]
)
Stays = np.recarray[tuple[int], np.dtype[np.record]]


class Absence(NamedTuple):
    """The fixes since the last one inside the open stay."""

    start_s: float
    distant_fixes: float


class Detector(NamedTuple):
    """All that is remembered of the fixes so far.

    `kept` is the latest fix that was taken in. A `doubted` one waits for the next to bear it out.
    """

    stay: Spot
    candidate: Spot
    absence: Absence
    kept: Fix
    latest: Fix
    doubted: Fix
    manner: Manner


class _Search(NamedTuple):
    """The part of a detector that a fix changes once it is taken in."""

    stay: Spot
    candidate: Spot
    absence: Absence
    kept: Fix
    manner: Manner


class Detection(NamedTuple):
    """The outcome of a pass: the state after it, the stays it closed, and the fixes it ignored."""

    detector: Detector
    closed: Stays
    unused: Flags


class Present(NamedTuple):
    """What the fixes so far come to, if no more follow.

    Attributes:
        stays: Those that are not closed for good.
        staying: Whether the latest fix belongs to the last of them.
        resting_from_s: When that stay can be relied on, if silence means rest. Otherwise NaN.
    """

    stays: Stays
    staying: bool
    resting_from_s: float


PRESENT = Absence(math.nan, 0.0)
NEVER = Fix(-math.inf, 0.0, 0.0)
NEW_DETECTOR = Detector(NOWHERE, NOWHERE, PRESENT, NEVER, NEVER, NEVER, Manner())


def detect(
    fixes: Received, settings: PlaceSettings, detector: Detector = NEW_DETECTOR
) -> Detection:
    """Pass fixes through a detector. They must be in order, and later than those it has seen."""
    room = as_stays(np.empty(2 * len(fixes.time_s) + 4, STAY))
    unused = np.zeros(len(fixes.time_s), np.bool_)
    detector, count = _walk(detector, fixes, _limits(settings), room, unused)
    return Detection(detector, chained(room[:count]), unused)


def conclude(detector: Detector, settings: PlaceSettings) -> Present:
    """Return the present. The silence after the last fix of a resting device is an open stay."""
    room = as_stays(np.empty(8, STAY))
    count, staying, resting_from_s = _conclude(detector, _limits(settings), room)
    return Present(chained(room[:count]), staying, resting_from_s)


def with_open_stay(closed: Stays, detector: Detector) -> Stays:
    """Return closed stays, followed by the detector's open one if it has one."""
    stay = detector.stay
    if math.isnan(stay.start_s):
        return closed
    centre, ahead = (stay.lat, stay.lon), (stay.ahead_north_m, stay.ahead_east_m)
    return chained(closed, as_stays([stay.start_s, stay.end_s, *centre, math.nan, *centre, *ahead]))


def chained(*stays: NDArray[np.record]) -> Stays:
    """Return several arrays of stays as one."""
    return as_stays(np.frombuffer(b"".join(part.tobytes() for part in stays)))


def as_stays(values: object) -> Stays:
    """Return an array of stays, or of their numbers end to end, with fields as attributes."""
    return plain(np.asarray(values).view(np.float64), np.float64).view(STAY, np.recarray)


def _limits(settings: PlaceSettings) -> Limits:
    return Limits(float(settings.radius_m), settings.min_stay.total_seconds())


@kernel
def _walk(
    detector: Detector, fixes: Received, limits: Limits, closed: Stays, unused: Flags
) -> tuple[Detector, int]:
    stay, candidate, absence, kept, latest, doubted, manner = detector
    search, count = _Search(stay, candidate, absence, kept, manner), 0
    for row in range(len(unused)):
        fix, before = Fix(fixes.time_s[row], fixes.lat[row], fixes.lon[row]), latest
        latest = fix
        if fixes.is_vague[row] and not silence.is_trusted(search.manner, silence.TRUSTED):
            unused[row] = True
            continue
        if doubted.time_s > -math.inf:
            if silence.was_a_glitch(search.kept, doubted, fix):
                doubted = NEVER
                if metres_apart(search.kept, fix) <= search.manner.stride_m:
                    continue  # the rest goes on
            else:
                search, count = _heard(search, doubted, fix.time_s, limits, closed, count)
                doubted = NEVER
        # Two fixes that agree overrule the one before them, which may itself have been wrong.
        if too_fast(search.kept, fix) and too_fast(before, fix):
            unused[row] = True
        elif silence.may_be_a_glitch(search.manner, search.kept, fix, limits.min_stay_s):
            doubted = fix
        else:
            search, count = _heard(search, fix, fix.time_s, limits, closed, count)
    stay, candidate, absence, kept, manner = search
    return Detector(stay, candidate, absence, kept, latest, doubted, manner), count


@kernel
def _conclude(detector: Detector, limits: Limits, stays: Stays) -> tuple[int, bool, float]:
    stay, candidate, absence, kept, _, doubted, manner = detector
    search, count = _Search(stay, candidate, absence, kept, manner), 0
    if doubted.time_s > -math.inf:
        search, count = _heard(search, doubted, math.nan, limits, stays, count)
    last_s, resting_from_s = search.kept.time_s, math.nan
    if silence.is_trusted(search.manner, silence.TRUSTED_UNSEEN):
        resting_from_s = search.stay.start_s
        if search.stay.end_s != last_s:
            resting_from_s = last_s + silence.patience_s(search.manner, limits.min_stay_s)
            search, count = _rested(search, resting_from_s, math.nan, limits, stays, count)
    end_s = min(search.stay.end_s, last_s)
    return (
        _close(stays, count, search.stay, end_s, math.nan),
        search.stay.end_s >= last_s,
        resting_from_s,
    )


@inner
def _heard(
    search: _Search, fix: Fix, now_s: float, limits: Limits, closed: Stays, count: int
) -> tuple[_Search, int]:
    """Take in a fix, and any rest before it. Stays that this closes are settled at `now_s`."""
    manner, left_s = silence.after(search.manner, search.kept, fix, limits.min_stay_s)
    if not math.isnan(left_s) and not _wakes_in_place(search, fix, limits):
        search, count = _rested(search, left_s, now_s, limits, closed, count)
    stay, candidate, absence, kept, _ = search
    return _moved(
        _Search(stay, candidate, absence, kept, manner), fix, False, now_s, limits, closed, count
    )


@inner
def _last_spot(search: _Search) -> Spot:
    return search.stay if search.stay.end_s == search.kept.time_s else search.candidate


@inner
def _wakes_in_place(search: _Search, fix: Fix, limits: Limits) -> bool:
    """Tell whether a silence ends without a move, so that the fix itself prolongs the stay."""
    step_s, spot = fix.time_s - search.kept.time_s, _last_spot(search)
    if step_s > LONGEST_SILENCE_S:
        return False
    if silence.is_trusted(search.manner, silence.TRUSTED):
        return spots.within(spot, fix.lat - spot.lat, fix.lon - spot.lon, limits.radius_m)
    return spots.belongs(spot, fix, step_s, limits)


@inner
def _rested(
    search: _Search, until_s: float, now_s: float, limits: Limits, closed: Stays, count: int
) -> tuple[_Search, int]:
    """Take in a rest at the last fix. If that fix stands alone, the rest may lie ahead of it."""
    stay, candidate, absence, kept, manner = search
    spot = _last_spot(search)
    if not math.isnan(spot.start_s):
        kept = Fix(kept.time_s, spot.lat, spot.lon)  # the fix itself may have strayed
    if candidate.start_s == kept.time_s and manner.stride_m > limits.radius_m:
        north_m, east_m = silence.stretch_ahead_m(manner)
        candidate = spots.begun(kept, candidate.last_step_s, north_m, east_m)
    search = _Search(stay, candidate, absence, kept, manner)
    return _moved(search, Fix(until_s, kept.lat, kept.lon), True, now_s, limits, closed, count)


@inner
def _moved(
    search: _Search,
    fix: Fix,
    is_rest: bool,
    now_s: float,
    limits: Limits,
    closed: Stays,
    count: int,
) -> tuple[_Search, int]:
    stay, candidate, absence, kept, manner = search
    step_s = fix.time_s - kept.time_s
    if _has_left(stay, absence, fix, limits):
        count = _close(closed, count, stay, stay.end_s, now_s)
        stay, absence = NOWHERE, PRESENT
    if spots.belongs(stay, fix, step_s, limits):
        stay, candidate, absence = spots.grown(stay, fix), NOWHERE, PRESENT
    elif spots.belongs(candidate, fix, step_s, limits):
        candidate = spots.grown(candidate, fix)
    else:
        candidate = spots.begun(fix, step_s, 0.0, 0.0)
    if spots.is_stay(candidate, limits):
        count = _close(closed, count, stay, stay.end_s, now_s)
        stay, candidate, absence = candidate, NOWHERE, PRESENT

    if step_s > LONGEST_SILENCE_S and not is_rest:
        end_s = math.nan if stay.end_s == fix.time_s else stay.end_s
        count = _close(closed, count, stay, end_s, now_s)
        stay, absence = NOWHERE, PRESENT
    elif stay.end_s < fix.time_s:
        absence = _prolonged(absence, stay, fix, limits)
    return _Search(stay, candidate, absence, fix, manner), count


@inner
def _close(closed: Stays, count: int, stay: Spot, end_s: float, now_s: float) -> int:
    """Write down a stay, if there is one, and return the new count."""
    if math.isnan(stay.start_s):
        return count
    row = closed[count]
    row.start_s, row.end_s, row.settled_s = stay.start_s, end_s, now_s
    row.lat, row.lon = row.heard_lat, row.heard_lon = stay.lat, stay.lon
    row.ahead_north_m, row.ahead_east_m = stay.ahead_north_m, stay.ahead_east_m
    return count + 1


@inner
def _prolonged(absence: Absence, stay: Spot, fix: Fix, limits: Limits) -> Absence:
    start_s = fix.time_s if math.isnan(absence.start_s) else absence.start_s
    drift = spots.within(
        stay, fix.lat - stay.lat, fix.lon - stay.lon, DRIFT_RADII * limits.radius_m
    )
    return Absence(start_s, absence.distant_fixes + (0.0 if drift else 1.0))


@inner
def _has_left(stay: Spot, absence: Absence, fix: Fix, limits: Limits) -> bool:
    """Tell whether an absence is too long and too well attested to be noise."""
    if absence.distant_fixes == 1:
        return fix.time_s - stay.end_s > LONE_FIX_S
    return absence.distant_fixes > 1 and fix.time_s - absence.start_s >= limits.min_stay_s
