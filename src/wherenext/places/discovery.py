"""Finds each person's places as density peaks at the scale of buildings.

The paper lets ADPC choose one cut-off and a handful of centres for a whole trace, which gives
places the size of cities. Here the cut-off is fixed in metres, and every peak is a place.
"""

import numpy as np
import polars as pl

from wherenext.arrays import Floats
from wherenext.geo import EARTH_RADIUS_M, METRES_PER_DEGREE, in_space

#: Points are summed on a grid of this many radii, so that a home is not a million pairs.
CELL_RADII = 0.2
CUTOFF_RADII = 0.5


def on_grid(points: pl.DataFrame, radius_m: float, *also_by: str) -> pl.DataFrame:
    """Sum weighted points by person and grid cell, each cell at its heaviest point."""
    cell_degrees = CELL_RADII * radius_m / METRES_PER_DEGREE
    north = (pl.col("lat") / cell_degrees).round()
    east = (pl.col("lon") * (north * cell_degrees).radians().cos() / cell_degrees).round()
    cells = points.group_by("user", *also_by, north=north, east=east, maintain_order=True)
    heaviest = pl.col("lat", "lon").get(pl.col("weight").arg_max())
    return cells.agg(heaviest, pl.col("weight").sum()).drop("north", "east")


def find_peaks(points: pl.DataFrame, radius_m: float, least_density: float = 0) -> pl.DataFrame:
    """Return user, lat and lon of each point with no denser one of that person within the radius.

    Points have whole-number weights. Each person's peaks come densest first.
    """
    if points.is_empty():
        return points.select("user", "lat", "lon")
    from scipy.spatial import KDTree

    from wherenext.places import peaks

    cells = on_grid(points, radius_m)
    tree = KDTree(_people_apart(cells), balanced_tree=False)
    weights = cells["weight"].cast(pl.Float64).to_numpy()
    # Rounding keeps ties from turning on the order of a sum, and so on other people's points.
    density = peaks.gaussian_density(tree, CUTOFF_RADII * radius_m, weights, reach=3).round(6)
    is_peak = peaks.nearest_denser(tree, density, within=radius_m).parent < 0
    found = cells.with_columns(density=density).filter(is_peak & (density >= least_density))
    return found.sort("user", -pl.col("density"), maintain_order=True).select("user", "lat", "lon")


def _people_apart(cells: pl.DataFrame) -> Floats:
    """Return points in space, with a fourth axis on which no two people are near each other."""
    person = cells["user"].rank("dense").to_numpy()
    return np.column_stack([in_space(cells["lat"], cells["lon"]), person * 10 * EARTH_RADIUS_M])
