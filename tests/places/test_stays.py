import logging
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from places.traces import DAY, HOUR, LAT, SETTINGS, at, fit, history, path, spans

from wherenext.errors import InputError
from wherenext.places import PlaceSettings, observe, presence, summarise


def test_two_stops_are_two_visits_and_the_last_is_kept_open():
    fixes = path((0, 0), (30, 0), (40, 5000), (60, 5000))
    assert spans(fit(fixes)) == [("a:1", 0, 30), ("a:2", 40, 60)]
    assert presence(fit(fixes)).rows() == [("a", at(60), True, None)]
    assert observe(history(fixes), SETTINGS).visits["settled"].to_list() == [at(36), None]


def test_somebody_on_the_road_is_not_staying():
    assert presence(fit(path((0, 0), (30, 0), (33, 1500)))).rows() == [("a", at(33), False, None)]


@pytest.mark.parametrize("warm_up_m", [0, 200])
def test_a_gap_that_ends_near_where_it_began_is_a_stay(warm_up_m):
    diary = fit(path((0, -5000), (10, 0)), path((10 * HOUR, warm_up_m), (10 * HOUR + 10, 5000)))
    assert spans(diary) == [("a:1", 10, 10 * HOUR)]


def test_a_gap_that_ends_elsewhere_invents_no_dwell():
    diary = fit(path((0, 0), (10, 0)), path((600, 3000), (610, 8000)), path((900, 0), (910, 0)))
    assert spans(diary) == [("a:1", 0, 10), ("a:1", 900, 910)]


@pytest.mark.parametrize("every", [1 / 6, 1, 15, 60])
def test_a_noisy_night_with_a_clock_change_is_one_visit(every):
    fixes = path((8 * HOUR, 0), (20 * HOUR, 0), every=every)
    error_m = np.random.default_rng(0).normal(0, 25, fixes.height)
    error_m[fixes.height // 2] = 1500
    diary = fit(fixes.with_columns(pl.col("lat") + error_m / 111_000))
    assert spans(diary) == [("a:1", 8 * HOUR, 20 * HOUR)]


def test_a_sparse_heartbeat_tells_neighbouring_buildings_apart():
    diary = fit(path((0, 0), (120, 0), (150, 220), (300, 220), every=30))
    assert [span[1:] for span in spans(diary)] == [(0, 120), (150, 300)]


def test_a_walk_and_home_again_is_a_second_visit():
    diary = fit(path((0, 0), (30, 0), (40, 1200), (50, 0), (80, 0)))
    assert spans(diary) == [("a:1", 0, 30), ("a:1", 50, 80)]


def test_two_weeks_of_silence_leave_the_duration_unknown():
    diary = fit(path((0, 0), (10, 0)), path((14 * DAY, 0), (14 * DAY + 10, 0)))
    assert spans(diary) == [("a:1", 0, None), ("a:1", 14 * DAY + 1, 14 * DAY + 10)]


@pytest.mark.parametrize("phase", [0.1, 0.5, 0.9])
@pytest.mark.parametrize(("stop_min", "visits"), [(5, 1), (2.5, 0)])
def test_a_school_run_is_a_visit_and_a_red_light_is_not(phase, stop_min, visits):
    stop = 10 + phase
    fixes = path((0, -9000), (stop, 0), (stop + stop_min, 0), (25, 9000))
    assert fit(fixes).visits.height == visits


def test_a_slow_walker_never_stays():
    assert fit(path((0, 0), (60, 2200), every=1 / 12)).visits.is_empty()


@pytest.mark.parametrize("method", ["stays", "tdado"])
def test_a_place_on_the_antimeridian_is_one_place(method):
    days = [
        path((day, side), (day + 60, -side), (day + 70, 6000), lon=180)
        for day, side in ((0, 20), (200, -30), (400, 10))
    ]
    places = summarise(fit(*days, settings=PlaceSettings(method)))
    assert places["visits"].to_list() == [3]
    assert abs(places["lon"][0]) > 179.999
    assert places["radius_m"][0] < 40


def test_dirty_rows_are_dropped_and_counted(caplog):
    clean = path((0, 0), (30, 0), (40, 5000), (60, 5000)).with_columns(accuracy=10.0)
    faults = [{"lat": 400.0}, {"lat": np.nan}, {"lat": 0.0, "lon": 0.0}, {"accuracy": 900.0}]
    dirt = [
        clean[:1].with_columns(time=at(row + 0.5), **fault)
        for row, fault in enumerate([*faults, {"lat": LAT + 40}])
    ]
    with caplog.at_level(logging.INFO):
        dirty = fit(pl.concat([clean, clean[:3], *dirt]).sample(fraction=1, shuffle=True, seed=0))
    assert dirty.visits.equals(fit(clean).visits)
    assert [note for note in caplog.messages if note.startswith("Dropped")] == [
        "Dropped fixes at 0,0: 1.",
        "Dropped fixes that repeat a timestamp: 3.",
        "Dropped fixes that spike at an impossible speed: 1.",
        "Dropped fixes with a stated accuracy worse than 100 m: 1.",
        "Dropped fixes with missing or impossible coordinates: 2.",
    ]


def test_a_wrong_first_fix_does_not_condemn_the_rest():
    assert spans(fit(path((0, 9e6), (1, 0), (30, 0)))) == [("a:1", 2, 30)]


def test_people_may_be_interleaved_and_categorical():
    one = path((0, 0), (30, 0))
    both = pl.concat([one.with_columns(user=pl.lit("b")), one]).sort("time")
    assert spans(fit(both.cast({"user": pl.Categorical}))) == [("a:1", 0, 30), ("b:1", 0, 30)]


@pytest.mark.parametrize("method", ["stays", "tdado"])
@pytest.mark.parametrize("rows", [0, 1, 2])
def test_too_few_fixes_give_an_empty_diary(method, rows):
    diary = fit(path((0, 0), (5, 0))[:rows], settings=PlaceSettings(method))
    assert summarise(diary).is_empty()


@pytest.mark.parametrize(
    "wrong", [{"method": "x"}, {"radius_m": 0}, {"radius_m": np.nan}, {"min_stay": timedelta(0)}]
)
def test_settings_are_checked(wrong):
    with pytest.raises(InputError):
        PlaceSettings(**wrong)
