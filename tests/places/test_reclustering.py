from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from places.traces import DAY, HOUR, SETTINGS, fit, history, same, visit

from wherenext.places import Diary, extend, observe, recluster, settle, summarise
from wherenext.places.aliases import targets
from wherenext.simulate import simulate

MONDAY = 2 * DAY - 12 * HOUR  # midnight UTC, which is 01:00 at the origin


def day(number, home_m=0, work_m=5000):
    """A working day and the night after it."""
    midnight = MONDAY + number * DAY
    return [
        visit(None, midnight + 8 * HOUR, midnight + 16 * HOUR, work_m),
        visit(None, midnight + 19 * HOUR, midnight + 30 * HOUR, home_m),
    ]


def nights(*homes_m):
    return [stay for number, home_m in enumerate(homes_m) for stay in day(number, home_m)]


def stops(*spots_m, first=0):
    return [
        visit(None, (first + n) * HOUR, (first + n) * HOUR + 10, east_m)
        for n, east_m in enumerate(spots_m)
    ]


def live(*visits):
    return extend(Diary.empty(), history(*visits), SETTINGS)


def ids(diary):
    return diary.visits["place"].to_list()


def test_two_places_become_one_under_the_more_visited_id():
    before = live(*stops(-60, 60, 40, 30, 35))
    assert ids(before) == ["a:1"] + ["a:2"] * 4
    after = recluster(before, SETTINGS)
    assert ids(after) == ["a:2"] * 5
    later = extend(after, history(visit("a:1", DAY), *stops(9000, first=30)), SETTINGS)
    assert ids(later)[5:] == ["a:2", "a:3"]


def test_a_place_that_splits_keeps_its_id_where_most_visits_were():
    before = live(*stops(0, -90, 90, 90, -90, 90, 90))
    assert ids(recluster(before, SETTINGS))[1:] == ["a:2", "a:1", "a:1", "a:2", "a:1", "a:1"]


def test_ready_made_places_and_their_aliases_are_untouched():
    before = extend(
        live(*stops(0, 60, 60)),
        history(visit("cafe", DAY, DAY + 9, 50), visit("gym", DAY + 60, DAY + 90, 900)),
        SETTINGS,
    )
    assert ids(before) == ["a:1"] * 4 + ["gym"]
    assert same(recluster(before, SETTINGS), before)


@pytest.mark.parametrize("seed", range(4))
def test_ids_stay_at_their_spots_through_any_number_of_reclusterings(seed):
    random, diary, spot_of = np.random.default_rng(seed), Diary.empty(), {}
    for week in range(4):
        spots_m = random.choice([0, 170, 600, 2000], (7, 2)) + random.normal(0, 45, (7, 2))
        days = [stay for n, spots in enumerate(spots_m) for stay in day(7 * week + n, *spots)]
        diary = extend(diary, history(*days), SETTINGS)
        spot_of = dict(summarise(diary)["place", "lon"].rows()) | spot_of
        diary = recluster(diary, SETTINGS)
        now, aliases = dict(summarise(diary)["place", "lon"].rows()), targets(diary.anchors)
        for place, lon in spot_of.items():
            assert abs(now[aliases.get(("a", place), place)] - lon) * 111_000 < 350
            assert abs(now.get(place, lon) - lon) * 111_000 < 150
        assert summarise(diary)["radius_m"].max() <= 300
        assert recluster(diary, SETTINGS).visits.equals(diary.visits)


def test_a_town_is_reclustered_as_it_was_fitted_and_a_person_at_a_time():
    town = simulate(people=12, days=21, seed=2)
    diary = fit(town.visits.with_columns(place=pl.lit(None, pl.String)))
    assert diary.visits["place"].n_unique() == town.visits.n_unique(["user", "place"])
    again = recluster(diary, SETTINGS)
    assert again.visits.equals(diary.visits)
    one = replace(
        diary, visits=diary.visits.filter(user="3"), anchors=diary.anchors.filter(user="3")
    )
    assert recluster(one, SETTINGS).anchors.equals(again.anchors.filter(user="3"))


@pytest.mark.parametrize("homes_m", [(0, 164) * 4 + (0,), (0, 244) * 4 + (0, 80, 170, 0)])
def test_the_twins_of_a_home_are_one_place(homes_m):
    for diary in (fit(*nights(*homes_m)), recluster(live(*nights(*homes_m)), SETTINGS)):
        assert len(set(ids(diary))) == 2
        later = extend(diary, history(*day(20, homes_m[1]), *day(21, 330)), SETTINGS)
        assert ids(later)[-3] == ids(diary)[1] != ids(later)[-1]
        assert summarise(later)["radius_m"].max() <= 300


def test_two_homes_with_nothing_between_them_stay_apart():
    assert len(set(ids(fit(*nights(*(0, 240) * 5))))) == 3


@pytest.mark.parametrize("minutes", [10, 4 * HOUR])
def test_a_place_next_door_that_is_visited_straight_from_work_stays_apart(minutes):
    days = []
    for number in range(10):
        noon = MONDAY + number * DAY + 12 * HOUR
        days += [visit(None, noon - 4 * HOUR, noon), visit(None, noon + 3, noon + 3 + minutes, 130)]
    assert len(set(ids(fit(*days)))) == 2


def test_twins_are_learned_from_training_rows_only():
    observed = observe(history(*nights(0, 0, 0, 164, 164, 164)), SETTINGS)
    training = pl.int_range(12, eager=True) < 8
    assert len(set(ids(settle(observed, SETTINGS, training)))) == 3
    assert len(set(ids(recluster(settle(observed, SETTINGS), SETTINGS, training)))) == 3


@pytest.mark.parametrize("apart_m", [250, 1300, 9000])
def test_tables_from_separate_runs_give_each_spot_its_own_place(apart_m):
    first = fit(*stops(0, apart_m, 0)).visits
    second = fit(*stops(apart_m, 0, apart_m, 20_000, first=9)).visits
    assert second["place"][0] == first["place"][0]
    from_fixes = fit(*stops(0, apart_m, 0))
    updated = [extend(start, history(second), SETTINGS) for start in (fit(first), from_fixes)]
    for diary in (fit(first, second), *updated):
        home, work, _, _, _, _, far = ids(diary)
        assert ids(diary) == [home, work, home, work, home, work, far]
        assert len({home, work, far}) == 3
        assert extend(diary, history(second), SETTINGS).visits.equals(diary.visits)
    assert all(ids(diary)[:3] == first["place"].to_list() for diary in updated)


def test_a_table_from_one_run_keeps_its_ids():
    table = fit(*nights(*(0, 244) * 4, 0, 80, 170, 0)).visits
    assert fit(table).visits.equals(table)
    assert extend(fit(table[:5]), history(table[5:]), SETTINGS).visits.equals(table)
