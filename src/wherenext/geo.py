"""Distances on the globe, for kernels."""

import math

from wherenext.compiled import inner

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = EARTH_RADIUS_M * math.pi / 180


@inner
def haversine_m(lat_a: float, lon_a: float, lat_b: float, lon_b: float) -> float:
    """Return the great-circle distance between two points."""
    north = math.sin(math.radians(lat_b - lat_a) / 2)
    east = math.sin(math.radians(lon_b - lon_a) / 2)
    across = math.cos(math.radians(lat_a)) * math.cos(math.radians(lat_b))
    chord = math.sqrt(north * north + across * east * east)
    return 2 * EARTH_RADIUS_M * math.asin(1.0 if chord > 1 else chord)


@inner
def wrap_degrees(lon: float) -> float:
    """Bring a longitude, or the difference of two, into [-180, 180)."""
    return lon - 360 * math.floor((lon + 180) / 360)
