import numpy as np
import pytest
from places.traces import fit, path

from wherenext.geo import METRES_PER_DEGREE
from wherenext.places import PlaceSettings
from wherenext.places.cleaning import Trace
from wherenext.places.tdado import feature_points


def features(*points_m: complex, time_s=None) -> list[int]:
    degrees = np.array(points_m, complex) / METRES_PER_DEGREE
    time_s = np.arange(len(degrees)) if time_s is None else time_s
    trace = Trace(np.array(time_s, float), degrees.imag.copy(), degrees.real.copy())
    return np.flatnonzero(feature_points(trace)).tolist()


def test_a_straight_line_keeps_its_ends_however_its_points_repeat():
    assert features(0, 0, 10, 10, 20, 30) == [0, 5]


@pytest.mark.parametrize("side", [1j, -1j])
def test_a_turn_either_way_keeps_the_point_after_it(side):
    assert features(0, 2, 4, 6 + side, 8 + 2 * side, 10 + 3 * side) == [0, 3, 5]


def test_a_gentle_curve_is_caught_by_its_distance_from_the_line():
    # Turns of under 6 degrees; the offsets are 1, 2.9 and 5.7 m.
    assert features(0, 10, 20 + 1j, 30 + 2.9j, 40 + 5.7j, 50 + 9j, 60 + 12.3j) == [0, 4, 6]


def test_a_silence_ends_a_trajectory():
    assert features(0, 10, 20, 30, 40, 50, time_s=[0, 1, 2, 900, 901, 902]) == [0, 2, 3, 5]


def test_only_a_long_dwell_is_a_peak_but_a_short_stay_still_gets_a_place():
    fixes = path((0, 0), (60, 0)), path((70, 4000), (80, 4000)), path((90, 9000), (95, 12000))
    anchors = fit(*fixes, settings=PlaceSettings("tdado")).anchors
    assert anchors.select("place", "clustered").rows() == [("a:1", True), ("a:2", False)]
