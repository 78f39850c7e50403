"""Places a rest whose last fix may have been taken short of it.

Such a rest lies somewhere on the stretch ahead of that fix. The stretches of many arrivals at one
place, from whatever side, all pass through it. So a rest goes to the spot, among those where this
person's recent stays were last heard, that lies on its own stretch and on the most others.
"""

import math

import numpy as np

from wherenext.arrays import Ints
from wherenext.compiled import inner, kernel
from wherenext.geo import METRES_PER_DEGREE, wrap_degrees
from wherenext.places.stays import Stays

#: How many stays are looked back over, and how many of those near by are used.
RECENT_STAYS, MOST_NEIGHBOURS = 500, 40
#: A stretch is about this wide at its start, and widens by this share of the way along it.
WIDTH_M, SPREAD = 40.0, 0.2


def locate(stays: Stays, first: int) -> None:
    """Set the position of each stay from `first` on, from that stay and earlier ones alone."""
    if stays["ahead_north_m"][first:].any() or stays["ahead_east_m"][first:].any():
        _locate(stays, first, np.zeros(MOST_NEIGHBOURS, np.int64))


@kernel
def _locate(stays: Stays, first: int, neighbours: Ints) -> None:
    for row in range(first, len(stays)):
        stay = stays[row]
        reach_m = math.hypot(stay.ahead_north_m, stay.ahead_east_m)
        if reach_m == 0:
            continue
        count, scale = 0, METRES_PER_DEGREE * math.cos(math.radians(stay.heard_lat))
        for other in range(row, max(row - RECENT_STAYS, -1), -1):
            north_m, east_m = _way_m(stay, stays[other], scale)
            if count < len(neighbours) and math.hypot(north_m, east_m) <= 2 * reach_m:
                neighbours[count] = other
                count += 1
        best = 0.0
        for number in range(count):
            spot, support = stays[neighbours[number]], 0.0
            for other in range(count):
                support += _fit(stays[neighbours[other]], spot, scale)
            score = support * _fit(stay, spot, scale)
            if score > best:
                best, stay.lat, stay.lon = score, spot.heard_lat, spot.heard_lon


@inner
def _way_m(stay: np.record, spot: np.record, east_m_per_degree: float) -> tuple[float, float]:
    """Return how far north and east of one stay another was heard."""
    east_m = wrap_degrees(spot.heard_lon - stay.heard_lon) * east_m_per_degree
    return (spot.heard_lat - stay.heard_lat) * METRES_PER_DEGREE, east_m


@inner
def _fit(stay: np.record, spot: np.record, east_m_per_degree: float) -> float:
    """Return, from 0 to 1, how well a spot lies on the stretch ahead of a stay."""
    north_m, east_m = _way_m(stay, spot, east_m_per_degree)
    reach_m = math.hypot(stay.ahead_north_m, stay.ahead_east_m)
    along_m2 = north_m * stay.ahead_north_m + east_m * stay.ahead_east_m
    share = min(max(along_m2 / (reach_m * reach_m), 0.0), 1.0) if reach_m else 0.0
    off_m = math.hypot(north_m - share * stay.ahead_north_m, east_m - share * stay.ahead_east_m)
    return math.exp(-0.5 * (off_m / (WIDTH_M + SPREAD * share * reach_m)) ** 2)
