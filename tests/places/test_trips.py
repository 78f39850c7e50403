import numpy as np
import pytest
from places.traces import HOUR, SETTINGS, fit, history, path

from wherenext.places import Diary, extend
from wherenext.places.cleaning import Received, Trace
from wherenext.places.following import Checkpoint, Passage
from wherenext.places.stays import chained
from wherenext.places.trips import NO_TRIPS, thinned
from wherenext.simulate import simulate


def kept(time_s, north_m, east_m):
    trace = Trace(time_s * 1.0, np.asarray(north_m) / 111_195, np.asarray(east_m) / 111_195)
    every = np.ones(len(time_s), bool)
    passage = Passage(Checkpoint(), chained(), Received.of(trace), every, ~every)
    return thinned(NO_TRIPS, [passage], chained()).time_s.tolist()


def test_a_turn_is_kept_sooner_than_a_straight():
    time_s = np.arange(0, 130, 10)
    assert kept(time_s, 0 * time_s, 10 * time_s) == [0, 70]
    assert kept(time_s, 10 * (time_s - 80).clip(0), 10 * time_s.clip(0, 80)) == [0, 70, 110]


@pytest.mark.parametrize(("hours", "most"), [(1, 50), (24, 125), (240, 175)])
def test_a_trip_is_bounded_however_long_it_winds(hours, most):
    time_s = np.arange(0, hours * 3600, 5)
    wandering = np.random.default_rng(0).normal(0, 50, (2, len(time_s))).cumsum(axis=1)
    assert len(kept(time_s, *wandering)) <= most


def test_points_lie_between_the_stays():
    diary = fit(path((0, 0), (HOUR, 0), (70, 5000), (2 * HOUR, 5000)))
    end, start = diary.visits["end"][0].timestamp(), diary.visits["start"][1].timestamp()
    time_s = diary.trips["a"].time_s
    assert len(time_s) >= 4 and end < time_s.min() and time_s.max() < start


@pytest.mark.parametrize("seed", range(2))
def test_any_order_and_batching_gives_the_same_trips(seed):
    fixes = simulate(1, 3, seed=seed, interval_s=20).fixes
    pieces, diary = list(fixes.iter_slices(701)), Diary.empty()
    for number in np.random.default_rng(seed).permutation(len(pieces)):
        diary = extend(diary, history(pieces[number]), SETTINGS)
    np.testing.assert_array_equal(diary.trips["0"], fit(fixes).trips["0"])
