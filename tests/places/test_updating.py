import itertools

import numpy as np
import polars as pl
import pytest
from places.traces import DAY, HOUR, SETTINGS, fit, history, path, same, spans

from wherenext.places import Diary, PlaceSettings, extend, observe, people_in, settle
from wherenext.simulate import simulate

TOWN = simulate(people=3, days=10, seed=3, interval_s=90)
FIXES = TOWN.fixes.sort("time", "user")
HALF = FIXES.height // 2


def fed(diary: Diary, pieces) -> Diary:
    for piece in pieces:
        diary = extend(diary, history(piece), SETTINGS)
    return diary


@pytest.mark.parametrize("seed", range(3))
def test_updating_in_overlapping_pieces_equals_one_update(seed):
    random, start = np.random.default_rng(seed), fit(FIXES[:HALF])
    cuts = [HALF, *np.sort(random.integers(HALF, FIXES.height, 25)), FIXES.height]
    pieces = (FIXES[a - random.integers(900) : b] for a, b in itertools.pairwise(cuts))
    assert same(fed(start, pieces), fed(start, [FIXES[HALF:]]))


def test_one_fix_at_a_time_in_any_order_within_the_horizon_equals_one_update():
    fixes = path((0, 0), (40, 0), (50, 900), (70, 960), (80, 0), (130, 0), (140, 5000), (160, 5000))
    arrival = np.argsort(np.arange(fixes.height) + np.random.default_rng(0).uniform(0, 59, 161))
    whole = fed(Diary.empty(), [fixes])
    assert len(spans(whole)) == 4
    assert same(fed(Diary.empty(), fixes.iter_slices(1)), whole)
    assert same(fed(Diary.empty(), fixes[arrival].iter_slices(1)), whole)


@pytest.mark.parametrize("method", ["stays", "tdado"])
def test_sending_what_was_fitted_changes_nothing(method):
    diary = fit(FIXES, settings=PlaceSettings(method))
    assert same(fed(diary, [FIXES, FIXES[HALF:], FIXES[100:HALF]]), diary)


@pytest.mark.parametrize("method", ["stays", "tdado"])
def test_an_update_assigns_places_as_a_fit_does_outside_training(method):
    settings, cut = PlaceSettings(method), FIXES["time"][HALF // 2]

    def trained_until_cut(fixes):
        observed = observe(history(fixes), settings)
        return settle(observed, settings, (observed.visits["settled"] <= cut).fill_null(False))

    updated = extend(trained_until_cut(FIXES[:HALF]), history(FIXES[HALF:]), settings)
    assert same(updated, trained_until_cut(FIXES))


@pytest.mark.parametrize("method", ["stays", "tdado"])
@pytest.mark.parametrize("target", range(12, 30, 3))
def test_fixes_from_a_visits_start_on_do_not_change_earlier_visits(method, target):
    settings, fixes = PlaceSettings(method), FIXES.filter(user="0")

    def visits_of(fixes):
        observed = observe(history(fixes), settings)
        training = pl.int_range(observed.visits.height, eager=True) < 10
        return settle(observed, settings, training).visits

    visits = visits_of(fixes)
    is_later = pl.col("time") >= visits["start"][target]
    for changed in (fixes.filter(~is_later), fixes.with_columns(pl.col("lat") + is_later * 0.3)):
        assert visits_of(changed)[:target].equals(visits[:target])


@pytest.mark.parametrize("seed", range(6))
def test_a_backfill_is_neither_lost_nor_doubled(seed):
    first, last = np.sort(np.random.default_rng(seed).integers(FIXES.height - 500, size=2))
    first = 0 if seed == 0 else first
    before = fit(FIXES[:first], FIXES[last:])
    middle = (first + last) // 2
    after = fed(before, [FIXES[middle : last + 300], FIXES[first:middle]])
    assert after.visits["user"].equals(fit(FIXES).visits["user"])
    assert min(TOWN.score(after.visits)) > 0.97
    assert before.anchors.join(after.anchors, on=["place", "lat"], how="anti").is_empty()
    assert same(fed(after, [FIXES]), after)


def test_a_backfill_splits_the_open_stay_that_was_presumed_to_last_through_it():
    diary = fit(path((0, 0), (HOUR, 0)), path((10 * HOUR, 0), (13 * HOUR, 0)))
    day_out = path((61, 0), (120, 0), (130, 5000), (400, 5000), (410, 0), (599, 0))
    diary = fed(diary, [day_out, path((13 * HOUR, 0), (DAY, 0))])
    assert spans(diary) == [("a:1", 0, 120), ("a:2", 130, 400), ("a:1", 410, DAY)]


def test_a_clock_that_jumps_ahead_does_not_block_later_updates():
    diary, glitch = fit(path((0, 0), (30, 0))), path((100 * 365 * DAY, 0), (100 * 365 * DAY, 0))
    assert spans(fed(diary, [glitch, path((31, 0), (32, 0))])) == [("a:1", 0, 32)]


def test_people_are_independent():
    everybody, one = fit(FIXES), fit(FIXES.filter(user="1"))
    assert same(Diary(*(frame.filter(user="1") for frame in vars(everybody).values())), one)


def test_a_diary_survives_parquet(tmp_path):
    diary = fit(FIXES[:HALF])
    for name, frame in vars(diary).items():
        assert frame.schema == vars(Diary.empty())[name].schema
        frame.write_parquet(tmp_path / name)
    loaded = Diary(*(pl.read_parquet(tmp_path / name) for name in vars(diary)))
    assert same(fed(loaded, [FIXES[HALF:]]), fed(diary, [FIXES[HALF:]]))


def test_people_in_names_those_with_fixes_or_visits():
    assert people_in(history(FIXES.filter(user="2"), TOWN.visits.filter(user="0"))) == ["0", "2"]
