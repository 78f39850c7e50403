"""The trip under way decides the answer, and each place has a time of its own."""

from datetime import timedelta

import polars as pl
import pytest
from commuting import DAYS, GYM, HOME, WORK, at, commute, commuter, fixes_along, from_work
from polars.testing import assert_frame_equal

import wherenext as wn
from wherenext.simulate import simulate

MINUTE = timedelta(minutes=1)
AWAY, LISBON = (52.92, 13.81), (38.714, -9.139)


def halfway(spot):
    return tuple((there + here) / 2 for there, here in zip(spot, WORK, strict=True))


def chance(predictor, place, minutes, **options):
    return predictor.chance(place, minutes * MINUTE, "me", **options).row(0, named=True)


@pytest.mark.parametrize("spot", [HOME, GYM])
def test_the_way_taken_outweighs_the_weekday(spot):
    answer = commuter(from_work((1, WORK), (1.28, halfway(spot)))).answer("me", explain=True)
    first = answer["places"][0]
    assert (answer["status"], answer["here"]) == ("travelling", None)
    assert (first["lat"], first["lon"]) == pytest.approx(spot, abs=1e-3)
    assert first["probability"] > 0.8
    assert abs(first["arrival"] - at(DAYS, 17.56)) < 3 * MINUTE
    assert first["arrival_high"] - first["arrival_low"] < 15 * MINUTE
    assert abs(answer["start"] - first["arrival"]) < 2 * MINUTE
    assert any("earlier trips this way" in reason for reason in first["reasons"])


def test_the_chance_of_home_follows_the_trip():
    homeward = commuter(from_work((1, WORK), (1.28, halfway(HOME))))
    assert chance(homeward, "home", 5)["probability"] < 0.05
    assert chance(homeward, "home", 30)["probability"] > 0.9
    away = commuter(from_work((1, WORK), (1.6, AWAY)))
    assert chance(away, "home", 15)["probability"] == 0
    assert chance(away, "home", 45)["probability"] < 0.05


def test_far_from_every_known_place_the_answer_is_somewhere_new():
    away = commuter(from_work((1, WORK), (1.6, AWAY)))
    answer = away.answer("me")
    assert answer["somewhere_new"] > 0.8
    assert all(place["arrival_low"] > answer["as_of"] + 15 * MINUTE for place in answer["places"])
    assert away.whereabouts("me", hours=1, place="home")["probability"].max() < 0.3


def test_a_stay_in_another_city_predicts_nothing_at_home():
    hotel = fixes_along([(24 * DAYS + 39, LISBON), (24 * DAYS + 41, LISBON)])
    answer = commuter(hotel).answer("me")
    at_home = [place for place in answer["places"] if place["lat"] > 50]
    assert answer["somewhere_new"] > 0.7
    assert sum(place["probability"] for place in at_home) < 0.1
    assert all(place["arrival_low"] > answer["as_of"] + 180 * MINUTE for place in at_home)


def test_on_saturday_night_the_next_place_is_work_on_monday():
    answer = commuter().answer("me", now=at(DAYS - 2, 21))
    first = answer["places"][0]
    assert (answer["here_name"], first["label"]) == ("home", "work")
    assert at(DAYS - 2, 11) < answer["here_since"] < at(DAYS - 2, 12.5)
    assert first["probability"] > 0.8
    assert abs(first["arrival"] - at(DAYS, 8.3)) < 45 * MINUTE


def test_somebody_who_is_there_already_is_said_to_be():
    there = chance(commuter(), "home", 30, now=at(DAYS - 2, 21))
    assert (there["probability"], there["already_there"]) == (1, True)
    assert not chance(commuter(), "work", 30, now=at(DAYS - 2, 21))["already_there"]


@pytest.mark.parametrize("hour", [16.5, 17.01, 17.1, 17.3])
def test_fixes_after_the_query_change_no_answer(hour):
    now, homeward = at(DAYS, hour), from_work((1, WORK), (1.55, HOME), (3, HOME))
    known = homeward.filter(pl.col("time") <= now)
    moved = homeward.filter(pl.col("time") > now).with_columns(pl.col("lat") + 0.01)
    live, *others = commuter(known), commuter(homeward), commuter(known, moved)
    for other in others:  # the centre of an open stay moves by a few metres as it goes on
        for ask in (wn.Predictor.predict, wn.Predictor.whereabouts):
            assert_frame_equal(
                *(ask(one, now=now).drop("description") for one in (live, other)), abs_tol=2e-3
            )


def test_fixes_fed_live_give_the_answers_that_evaluation_scored():
    fixes, fed = commute(), at(DAYS - 7, 3)
    scored = wn.evaluate(fixes, split=fed, en_route=0.5).predictions.filter(model="ranker")
    # The fit learns from the stays that were over, as evaluation does.
    diary = wn.find_visits(fixes, split=fed)[0]
    early = fixes.filter(pl.col("time") < diary.filter(role="history")["start"][0])
    predictor, fed = wn.fit(early), early["time"].max()
    left = dict(zip(diary["visit"][1:], diary["end"], strict=False))
    assert scored["visit"].n_unique() > 10
    for (visit,), listed in scored.group_by("visit", maintain_order=True):
        now = left[visit] + (listed["start"][0] - left[visit]) / 2
        for some in fixes.filter(pl.col("time").is_between(fed, now, "right")).iter_slices(400):
            predictor.update(some)
        served, fed = predictor.predict(now=now, top=20), now
        assert_frame_equal(served["place", "probability"], listed["place", "probability"])


def test_evaluation_gains_on_the_way_and_times_the_arrival():
    fixes = simulate(4, 28, seed=3).fixes
    on_leaving, on_the_way = (wn.evaluate(fixes, en_route=share) for share in (0, 0.6))
    before, after = (one.scores.row(0, named=True) for one in (on_leaving, on_the_way))
    assert before["count"] == after["count"] > 40
    assert after["acc1"] > before["acc1"] + 0.08
    assert on_the_way.details["ranker"]["arrival_median_error_min"] < 1.5


def test_trips_are_stored_and_forgotten(tmp_path):
    predictor = commuter(from_work((1, WORK), (1.28, halfway(GYM))))
    predictor.save(path := tmp_path / "model")
    assert_frame_equal(wn.load(path).predict(), predictor.predict())
    predictor.forget("me")
    assert not predictor._ledger.diary.trips


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"en_route": 1}, "share"), ({"en_route": 0.5, "live": True}, "only one")],
)
def test_bad_ways_of_evaluating_are_refused(options, cause):
    with pytest.raises(wn.InputError, match=cause):
        wn.evaluate(commute(), **options)
