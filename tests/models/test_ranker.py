from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from making import MONDAY, chances, sequence

import wherenext as wn
from wherenext.arrays import offsets
from wherenext.models.ranker import trees
from wherenext.models.ranker.softmax import Choices, fit_linear, softmax
from wherenext.simulate import simulate, simulate_checkins


def choices(groups, seed, missing=0.0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(groups * 4, 3)).astype(np.float32)
    utility = features @ [0, 2, -1] + random.gumbel(size=groups * 4)
    chosen = utility == np.repeat(utility.reshape(-1, 4).max(axis=1), 4)
    features[:, 1:][random.random((groups * 4, 2)) < missing] = trees.MISSING
    return Choices(np.full(groups, 4), features, chosen)


def test_the_tree_walker_equals_lightgbm():
    held_out = choices(300, 1, missing=0.2)
    booster = trees.grow(choices(2000, 0, missing=0.2), held_out, 30, 1)
    walked = trees.walk(trees.flatten(booster), held_out.features)
    assert np.ptp(walked) > 1
    assert walked == pytest.approx(booster.predict(held_out.features, raw_score=True), abs=1e-12)


def test_the_linear_fit_finds_the_true_weights():
    assert fit_linear(choices(4000, 2), np.zeros(3), 1) == pytest.approx([0, 2, -1], abs=0.12)


def test_softmax_is_within_groups():
    assert softmax(np.log([1.0, 3.0, 5.0]), offsets([2, 1])) == pytest.approx([0.25, 0.75, 1])


def test_it_beats_the_other_models_and_is_calibrated():
    evaluation = wn.evaluate(simulate(16, 70, seed=5).visits, ["ranker", "adaboost-markov"])
    accuracy = dict(evaluation.scores.filter(targets="all").select("model", "acc1").rows())
    assert accuracy.pop("ranker") > max(accuracy.values()) + 0.02
    assert evaluation.details["ranker"]["calibration_error"] < 0.05


def test_a_week_of_one_person_is_no_worse_than_the_simple_models():
    people = simulate(12, 10, seed=6).visits.partition_by("user")
    scores = pl.concat(wn.evaluate(one, split=0.7).scores.filter(targets="all") for one in people)
    accuracy = dict(scores.group_by("model").agg(pl.mean("acc1")).rows())
    assert accuracy.pop("ranker") >= max(accuracy.values())


def test_one_visit_is_enough():
    assert list(chances(wn.fit(sequence("a")))) == ["a"]


def test_a_stranger_gets_the_crowds_answer():
    visits = simulate_checkins(20, 1500, 60, seed=7)
    table = wn.fit(visits, wn.Ranker(max_trees=5)).predict("nobody")
    assert table.select("basis", "status").unique().rows() == [("crowd", "unknown")]
    assert table["place"][0] in visits["place"].value_counts(sort=True)["place"][:15]


def test_places_found_from_fixes_are_never_offered_to_others():
    predictor = wn.fit(simulate(3, 7, seed=8).history)
    table = predictor.predict(top=200)
    assert table.select(pl.col("place").str.starts_with(pl.col("user") + ":").all()).item()
    with pytest.raises(wn.UnknownUserError):
        predictor.predict("nobody")


def test_it_learns_what_rain_does():
    wet = np.random.default_rng(9).random(400) < 0.4
    places = [place for is_wet in wet for place in ("home", "cinema" if is_wet else "park")]
    visits = sequence(places, start=MONDAY + timedelta(hours=8), every=timedelta(hours=12))
    days = [(MONDAY + timedelta(days=day)).date() for day in range(len(wet))]
    weather = pl.DataFrame({"date": days, "tavg": 15.0, "prcp": wet * 12.0})
    scores = wn.evaluate(visits, weather=weather).scores
    assert scores.filter(model="ranker", targets="all")["acc1"].item() > 0.97


def test_a_town_that_never_travels_does_not_teach_that_nobody_does():
    fixes = simulate(6, 45, seed=2, interval_s=240).fixes
    predictor = wn.fit(fixes, wn.Ranker(max_trees=5), modes=["hidden", "en-route"])
    assert predictor.model.describe()["networks"] == 2
    minute = pl.int_range(2, 50, 2)
    predictor.update(
        fixes.tail(1).select(
            user=pl.first("user"),
            time=pl.first("time") + pl.duration(minutes=minute),
            lat=pl.first("lat") - 0.012 * minute,
            lon=pl.first("lon"),
        )
    )
    assert predictor.answer(fixes["user"][-1])["somewhere_new"] > 0.8
