"""Distances on the globe: for kernels, for arrays and for frames."""

import math

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from wherenext.arrays import Floats, plain
from wherenext.compiled import inner, kernel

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


def metres_between(lat: pl.Expr, lon: pl.Expr) -> pl.Expr:
    """Return the distance from each row to another point, which is at most a few km away."""
    east = ((pl.col("lon") - lon + 180) % 360 - 180) * lat.radians().cos()
    return ((pl.col("lat") - lat) ** 2 + east**2).sqrt() * METRES_PER_DEGREE


def in_space(lat: ArrayLike, lon: ArrayLike) -> Floats:
    """Return points as metres from the Earth's centre, where no meridian or pole is special."""
    lat, lon = np.radians(np.asarray(lat)), np.radians(np.asarray(lon))
    across = np.cos(lat)
    on_unit_sphere = np.column_stack([across * np.cos(lon), across * np.sin(lon), np.sin(lat)])
    return plain(EARTH_RADIUS_M * on_unit_sphere, np.float64)


@kernel
def km_between(lat_a: Floats, lon_a: Floats, lat_b: Floats, lon_b: Floats) -> Floats:
    """Return the great-circle distance between the two points of each row."""
    km = np.zeros(len(lat_a), np.float64)
    for row in range(len(km)):
        km[row] = haversine_m(lat_a[row], lon_a[row], lat_b[row], lon_b[row]) / 1000
    return km
