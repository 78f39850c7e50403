"""How long a distance takes, where nothing else is known."""

import math

import numpy as np

from wherenext.arrays import Floats
from wherenext.compiled import inner, kernel

#: A kilometre takes about 7 minutes from door to door, 10 km half an hour, and 2,000 km 11 hours.
KILOMETRE_S, EXPONENT = 400.0, 0.6
#: Nobody beats a fast car over the first so many kilometres, or an airliner after them.
_BY_ROAD_KM, _ROAD_KM_S, _AIR_KM_S = 200.0, 0.05, 0.28


@inner
def usual_s(km: float) -> float:
    """Return a typical time, or 0 if the distance is unknown."""
    return KILOMETRE_S * math.pow(km, EXPONENT) if km > 0 else 0.0


@inner
def least_s(km: float) -> float:
    """Return the shortest time that is possible, or 0 if the distance is unknown."""
    by_road_km = min(km, _BY_ROAD_KM)
    return by_road_km / _ROAD_KM_S + (km - by_road_km) / _AIR_KM_S if km > 0 else 0.0


@kernel
def least_times_s(km: Floats) -> Floats:
    times_s = np.zeros(len(km))
    for row in range(len(km)):
        times_s[row] = least_s(km[row])
    return times_s
