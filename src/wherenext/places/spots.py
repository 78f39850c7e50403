"""Gathers fixes that lie together, and tells when they have lain together long enough."""

import math
from typing import NamedTuple

from wherenext.compiled import inner
from wherenext.geo import METRES_PER_DEGREE
from wherenext.places.cleaning import Fix, east_m_per_degree, wrapped

#: Somebody who gets further than this, on average, is passing through.
STROLL_M_S = 0.5
#: A receiver that is switched on at the door finds itself within this many radii.
WARM_UP_RADII = 2.5
#: A stop outlasts its fixes by one sampling interval, credited up to this share of `min_stay`.
UNSEEN_SHARE = 0.2


class Spot(NamedTuple):
    """Fixes that lie together. Their centre weighs each by the time until the next.

    A rest may lie anywhere on the stretch `ahead` of it.
    """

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
    ahead_north_m: float = 0.0
    ahead_east_m: float = 0.0


class Limits(NamedTuple):
    """The settings, as kernels take them."""

    radius_m: float
    min_stay_s: float


NOWHERE = Spot(*[math.nan] * len(Spot._fields))


@inner
def within(spot: Spot, north_degrees: float, east_degrees: float, distance_m: float) -> bool:
    """Tell whether a displacement near a spot is no longer than a distance. Never for NOWHERE."""
    north_m = north_degrees * METRES_PER_DEGREE
    east_m = wrapped(east_degrees) * spot.east_m_per_degree
    return north_m * north_m + east_m * east_m <= distance_m * distance_m


@inner
def belongs(spot: Spot, fix: Fix, step_s: float, limits: Limits) -> bool:
    """Tell whether a fix is in a spot, or shows that a logger was switched off there till now."""
    if within(spot, fix.lat - spot.lat, fix.lon - spot.lon, limits.radius_m):
        return True
    was_off = spot.last_step_s < limits.min_stay_s <= step_s == fix.time_s - spot.end_s
    reach_m = min(WARM_UP_RADII * limits.radius_m, STROLL_M_S * (step_s - limits.min_stay_s))
    return was_off and within(spot, fix.lat - spot.last_lat, fix.lon - spot.last_lon, reach_m)


@inner
def begun(fix: Fix, step_s: float) -> Spot:
    """Return a spot of one fix."""
    time_s, lat, lon = fix
    scale = east_m_per_degree(fix)
    return Spot(time_s, time_s, lat, lon, lat, lon, lat, lon, step_s, scale, 0.0, 0.0)


@inner
def resting(spot: Spot, lat: float, lon: float, north_m: float, east_m: float) -> Spot:
    """Return a spot of one fix, moved to where a rest was last heard, with a stretch ahead."""
    time_s, step_s, scale = spot.start_s, spot.last_step_s, spot.east_m_per_degree
    return Spot(time_s, time_s, lat, lon, lat, lon, lat, lon, step_s, scale, north_m, east_m)


@inner
def grown(spot: Spot, fix: Fix) -> Spot:
    """Return a spot with one more fix."""
    step_s = fix.time_s - spot.end_s
    share = step_s / (fix.time_s - spot.start_s)
    lat = spot.lat + share * (spot.last_lat - spot.lat)
    lon = wrapped(spot.lon + share * wrapped(spot.last_lon - spot.lon))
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
        spot.ahead_north_m,
        spot.ahead_east_m,
    )


@inner
def is_stay(spot: Spot, limits: Limits) -> bool:
    """Tell whether a spot has lasted long enough, with little enough progress, to be a stay."""
    span_s = spot.end_s - spot.start_s
    if not span_s + min(spot.last_step_s, UNSEEN_SHARE * limits.min_stay_s) >= limits.min_stay_s:
        return False
    north, east = spot.last_lat - spot.first_lat, spot.last_lon - spot.first_lon
    return within(spot, north, east, STROLL_M_S * span_s)
