"""TD-ADO (Wang et al., 2019, section 2.1): the points at which a trajectory changes course.

Departures from the printed text:
- Offsets come from cross and dot products on the local plane, since Eq. 1 takes cosines of
  longitudes and Eq. 2 squares the lengths in its denominator.
- The test is on the absolute angle, since the two cases of Eq. 3 overlap.
- The scan goes on from each new feature point. The pseudo-code starts again, which is not O(n).
- A repeated position has no direction, and is passed over.
- A trajectory ends at a silence, since most inputs are not cut into tracks.
"""

import math

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Floats
from wherenext.compiled import inner, kernel
from wherenext.geo import METRES_PER_DEGREE, haversine_m, wrap_degrees
from wherenext.places.cleaning import Fix, Trace, fix_at
from wherenext.places.discovery import on_grid
from wherenext.places.spots import STROLL_M_S, WARM_UP_RADII
from wherenext.places.stays import Stays
from wherenext.tables import instants

ANGLE_DEGREES = 15.0
OFFSET_M = 3.0
SILENCE_S = 5 * 60.0
#: A peak is a place if this much time was spent around it. No one pause counts for more.
PLACE_DWELL_S = 20 * 60.0


def feature_points(trace: Trace) -> Flags:
    """Tell which fixes of a clean trace are feature points."""
    is_feature = np.zeros(len(trace.time_s), np.bool_)
    _mark_features(trace, is_feature)
    return is_feature


def pauses(user: str, trace: Trace, stays: Stays, radius_m: float) -> pl.DataFrame:
    """Return the feature points that a person was slow to leave, weighted by the seconds spent.

    They are summed on a grid between one stay's settling and the next, and `known` is the
    latter (null after the last), so that a fit can leave out those after its training period.
    """
    features = trace.take(feature_points(trace))
    dwell_s = np.zeros(len(features.time_s))
    _measure_dwell(features, WARM_UP_RADII * radius_m, dwell_s)
    slow = np.flatnonzero(dwell_s)
    settled_s = np.append(stays.settled_s, math.nan)
    points = pl.DataFrame(
        {
            "lat": features.lat[slow],
            "lon": features.lon[slow],
            "weight": np.ceil(dwell_s[slow]),
            "known": instants(settled_s[np.searchsorted(settled_s, features.time_s[slow + 1])]),
        }
    )
    return on_grid(points.with_columns(user=pl.lit(user)), radius_m, "known")


@kernel
def _mark_features(trace: Trace, is_feature: Flags) -> None:
    if len(is_feature) == 0:
        return
    is_feature[0] = is_feature[-1] = True
    origin = previous = fix_at(trace, 0)
    heading = last_step = 0j
    for row in range(1, len(is_feature)):
        fix = fix_at(trace, row)
        step = displacement_m(previous, fix, origin)
        if fix.time_s - previous.time_s >= SILENCE_S:
            is_feature[row - 1] = is_feature[row] = True
            origin, heading = fix, 0j
        elif heading == 0:
            heading = last_step = step
        elif step != 0:
            if veers(last_step, step, heading, displacement_m(origin, fix, origin)):
                is_feature[row] = True
                origin, heading = fix, 0j
            last_step = step
        previous = fix


@inner
def displacement_m(start: Fix, end: Fix, near: Fix) -> complex:
    """Return the way from one fix to another as east + north * 1j."""
    east = wrap_degrees(end.lon - start.lon) * math.cos(math.radians(near.lat))
    return complex(east, end.lat - start.lat) * METRES_PER_DEGREE


@inner
def veers(last_step: complex, step: complex, heading: complex, progress: complex) -> bool:
    """Tell whether a step turns from the last, or ends off the line of its segment's first."""
    turn = step * last_step.conjugate()
    if abs(turn.imag) > turn.real * math.tan(math.radians(ANGLE_DEGREES)):
        return True
    return abs((progress * heading.conjugate()).imag) > OFFSET_M * abs(heading)


@kernel
def _measure_dwell(features: Trace, reach_m: float, dwell_s: Floats) -> None:
    for row in range(len(dwell_s) - 1):
        here, then = fix_at(features, row), fix_at(features, row + 1)
        took_s = then.time_s - here.time_s
        if haversine_m(here.lat, here.lon, then.lat, then.lon) <= min(reach_m, STROLL_M_S * took_s):
            dwell_s[row] = min(took_s, PLACE_DWELL_S)
