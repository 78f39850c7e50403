import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import polars as pl
from places.traces import SETTINGS, fit, history, path, same, spans, visit

from wherenext.places import extend, observe, settle, summarise
from wherenext.simulate import simulate_checkins
from wherenext.tables import VISITS


def test_repeats_go_but_ties_at_different_places_stay_in_a_stable_order():
    rows = [visit("y", 0), visit("x", 0), visit("y", 0), visit("w", 5)]
    assert spans(fit(*rows)) == [("x", 0, None), ("y", 0, None), ("w", 5, None)]
    assert same(fit(*rows), fit(*reversed(rows)))


def test_of_repeats_the_test_row_is_kept():
    diary = fit(visit("x", 0, role="train"), visit("x", 0, role="test"))
    assert diary.visits["role"].to_list() == ["test"]


def test_bad_coordinates_and_ends_are_cleared_and_snaps_no_place_is_dropped():
    diary = fit(
        visit("x", 0, lat=0.0, lon=0.0),
        visit("0" * 32, 1, lat=0.0, lon=0.0),
        visit(None, 2, lat=95.0),
        visit("y", 3, 1, lat=95.0),
        visit("0", 4, lat=None, lon=None),
    )
    assert spans(diary) == [("x", 0, None), ("y", 3, None), ("0", 4, None)]
    assert diary.visits["lat"].is_null().all()


def test_a_large_table_is_sorted_as_a_small_one_is():
    checkins = simulate_checkins(30, 25_000, 500).with_columns(pl.col("start").dt.truncate("1d"))
    expected = checkins.unique().sort("user", "start", "place")
    assert fit(checkins.sample(fraction=1, shuffle=True, seed=0)).visits.equals(expected)


def test_pieces_of_a_stay_are_joined_unless_they_have_roles_or_ids():
    pieces = [visit("x", 0, 60), visit("x", 60, 90), visit("x", 120, 130)]
    assert spans(fit(*pieces)) == [("x", 0, 90), ("x", 120, 130)]
    assert spans(fit(visit(None, 0, 60), visit(None, 60, 90, east_m=20))) == [("a:1", 0, 90)]
    assert fit(visit("x", 0, 60, role="train"), visit("x", 60, 90, role="test")).visits.height == 2
    assert fit(visit("x", 0, 60, visit="1"), visit("x", 60, 90, visit="2")).visits.height == 2


def test_a_table_with_roles_is_updated_once_however_often_it_is_sent():
    rows = [visit("x", 0, 60, role="train"), visit("x", 60, 90, role="test")]
    assert same(extend(fit(*rows), history(*rows), SETTINGS), fit(*rows))


def test_placeless_visits_are_clustered_and_count_once():
    rows = [visit(None, 0), visit(None, 10, east_m=900), visit(None, 20, east_m=40)]
    assert [place for place, *_ in spans(fit(*rows))] == ["a:1", "a:2", "a:1"]
    assert same(extend(fit(*rows), history(*rows), SETTINGS), fit(*rows))


def test_a_later_end_replaces_the_row_and_an_earlier_one_does_not():
    diary = fit(visit("x", 0))
    for end, expected in [(30, 30), (50, 50), (40, 50), (None, 50)]:
        diary = extend(diary, history(visit("x", 0, end)), SETTINGS)
        assert spans(diary) == [("x", 0, expected)]


def test_fixes_within_a_named_visit_count_once_and_later_stays_take_its_place():
    fixes = path((0, 0), (30, 0), (40, 5000), (50, 30), (80, 30))
    named = visit("cafe", 2, 31)
    expected = [("cafe", 2, 31), ("cafe", 50, 80)]
    assert spans(fit(fixes, named)) == expected
    assert spans(extend(fit(named), history(fixes), SETTINGS)) == expected


def test_a_place_that_the_input_names_later_keeps_its_id():
    diary = fit(path((0, 0), (30, 0), (40, 5000)))
    later = history(visit("cafe", 2, 31, east_m=20), visit("cafe", 100, 130, name="Cafe"))
    diary = extend(diary, later, SETTINGS)
    assert spans(diary) == [("a:1", 2, 31), ("a:1", 100, 130)]
    assert same(extend(diary, later, SETTINGS), diary)
    assert summarise(diary)["name"].to_list() == ["Cafe"]


def test_new_places_avoid_ids_that_the_input_uses():
    assert [s[0] for s in spans(fit(visit("a:1", 0), visit(None, 9, east_m=900)))] == ["a:1", "a:2"]


def test_roles_given_after_observing_are_kept_and_sorted():
    observed = observe(history(visit("x", 0), visit("y", 0)), SETTINGS)
    roles = pl.Series("role", ["test", "train"], VISITS["role"])
    diary = settle(replace(observed, visits=observed.visits.with_columns(roles)), SETTINGS)
    assert diary.visits.select("place", "role").rows() == [("y", "train"), ("x", "test")]


def test_a_summary_has_the_radius_and_known_dwell():
    unlocated = visit("x", 0, lat=None, lon=None)
    (place,) = summarise(fit(unlocated, visit("x", 10, 20), visit("x", 30, 45, 50))).to_dicts()
    assert (place["visits"], place["dwell"]) == (3, timedelta(minutes=25))
    assert round(place["radius_m"]) == 50


def test_a_place_without_coordinates_is_summarised_without_them():
    places = summarise(fit(visit("x", 0, lat=None, lon=None)))
    assert places.select("lat", "radius_m", "visits", "dwell").rows() == [(None, None, 1, None)]


def test_check_ins_need_no_compiling_and_no_heavy_imports():
    program = """
import sys
from wherenext import places, simulate, tables
settings = places.PlaceSettings()
history = tables.History(simulate.simulate_checkins(5, 100, 20))
places.extend(places.settle(places.observe(history, settings), settings), history, settings)
assert not {"scipy.spatial", "sklearn"} & set(sys.modules)
assert not places.assignment._match.signatures and not places.stays._walk.signatures
"""
    subprocess.run([sys.executable, "-c", program], check=True)
