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
from wherenext.places import spots
from wherenext.places.cleaning import (
    NOTHING_RECEIVED,
    Dropped,
    Fix,
    Received,
    Trace,
    fix_at,
    merged,
)
from wherenext.places.listening import Listener, Rests, listen
from wherenext.places.settings import PlaceSettings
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


PRESENT = Absence(math.nan, 0.0)


class Search(NamedTuple):
    """The open stay and the candidate for the next, after the fixes up to `time_s`."""

    stay: Spot = NOWHERE
    candidate: Spot = NOWHERE
    absence: Absence = PRESENT
    time_s: float = -math.inf


class Detector(NamedTuple):
    """All that is remembered of the fixes so far."""

    listener: Listener = Listener()
    search: Search = Search()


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


NEW_DETECTOR = Detector()


def detect(
    fixes: Received, settings: PlaceSettings, detector: Detector = NEW_DETECTOR
) -> Detection:
    """Pass fixes through a detector. They must be in order, and later than those it has seen."""
    return _detect(fixes, settings, detector, is_final=False)


def conclude(detector: Detector, settings: PlaceSettings) -> Present:
    """Return the present. The silence after the last fix of a resting device is an open stay."""
    detector, closed, _ = _detect(NOTHING_RECEIVED, settings, detector, is_final=True)
    stays, last_s = with_open_stay(closed, detector), detector.listener.kept.time_s
    stays["settled_s"], stays["end_s"] = math.nan, np.minimum(stays["end_s"], last_s)
    stay, resting_from_s = detector.search.stay, math.nan
    if stay.end_s > last_s:
        was_heard_there = stay.start_s + settings.min_stay.total_seconds() <= last_s
        resting_from_s = stay.start_s if was_heard_there else stay.end_s
    return Present(stays, stay.end_s >= last_s, resting_from_s)


def with_open_stay(closed: Stays, detector: Detector) -> Stays:
    """Return closed stays, followed by the detector's open one if it has one."""
    stay = detector.search.stay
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


def _detect(
    fixes: Received, settings: PlaceSettings, detector: Detector, is_final: bool
) -> Detection:
    limits = Limits(float(settings.radius_m), settings.min_stay.total_seconds())
    listener, search = detector
    if waited := int(listener.doubted.time_s > -math.inf):
        fixes = merged([Received.of(Trace.of(listener.doubted)), fixes], Dropped())
    listener, unused, rests = listen(fixes, listener, limits, is_final)
    certain = len(unused) - (listener.doubted.time_s > -math.inf)
    room = as_stays(np.empty(2 * (certain + len(rests)), STAY))
    search, count = _walk(search, fixes.trace, unused[:certain], rests, limits, room)
    return Detection(Detector(listener, search), chained(room[:count]), unused[waited:])


@kernel
def _walk(
    search: Search, trace: Trace, unused: Flags, rests: Rests, limits: Limits, closed: Stays
) -> tuple[Search, int]:
    stay, candidate, absence, time_s = search
    row, rested, count, now_s = 0, 0, 0, -math.inf
    while row < len(unused) or rested < len(rests):
        is_rest = rested < len(rests) and rests[rested].row == row
        if is_rest:
            rest = rests[rested]
            rested, now_s = rested + 1, rest.known_s
            if candidate.start_s == time_s:
                candidate = spots.resting(candidate, rest.lat, rest.lon, 0.0, 0.0)
            spot = stay if stay.end_s == time_s else candidate
            if row < len(unused) and _wakes_in_place(spot, rest, fix_at(trace, row), limits):
                continue
            if math.isnan(spot.start_s):
                continue
            if candidate.start_s == time_s:
                ahead_m = rest.ahead_north_m, rest.ahead_east_m
                candidate = spots.resting(candidate, rest.lat, rest.lon, *ahead_m)
            fix = Fix(rest.left_s, spot.lat, spot.lon)
        else:
            fix, row = fix_at(trace, row), row + 1
            if unused[row - 1]:
                continue
            now_s = max(now_s, fix.time_s)
        step_s, time_s = fix.time_s - time_s, fix.time_s

        if _has_left(stay, absence, fix, limits):
            count = _close(closed, count, stay, stay.end_s, now_s)
            stay, absence = NOWHERE, PRESENT
        if spots.belongs(stay, fix, step_s, limits):
            stay, candidate, absence = spots.grown(stay, fix), NOWHERE, PRESENT
        elif spots.belongs(candidate, fix, step_s, limits):
            candidate = spots.grown(candidate, fix)
        else:
            candidate = spots.begun(fix, step_s)
        if spots.is_stay(candidate, limits):
            count = _close(closed, count, stay, stay.end_s, now_s)
            stay, candidate, absence = candidate, NOWHERE, PRESENT

        if step_s > LONGEST_SILENCE_S and not is_rest:
            end_s = math.nan if stay.end_s == fix.time_s else stay.end_s
            count = _close(closed, count, stay, end_s, now_s)
            stay, absence = NOWHERE, PRESENT
        elif stay.end_s < fix.time_s:
            absence = _prolonged(absence, stay, fix, limits)
    return Search(stay, candidate, absence, time_s), count


@inner
def _wakes_in_place(spot: Spot, rest: np.record, fix: Fix, limits: Limits) -> bool:
    """Tell whether a rest ends without a move, so that the next fix itself prolongs the stay."""
    step_s = fix.time_s - spot.end_s
    if step_s > LONGEST_SILENCE_S:
        return False
    if rest.is_usual:
        return spots.within(spot, fix.lat - spot.lat, fix.lon - spot.lon, limits.radius_m)
    return spots.belongs(spot, fix, step_s, limits)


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
