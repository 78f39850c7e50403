from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from making import MONDAY, sequence
from polars.testing import assert_frame_equal

import wherenext as wn
from wherenext.evaluation.metrics import paired_interval
from wherenext.simulate import simulate, simulate_checkins

# The targets are a, a, b and the new place c; then a newcomer's first visit.
BY_HAND = pl.concat(
    [
        sequence("aaabaabc", role=["train"] * 4 + ["test"] * 4),
        sequence("a", "newcomer", MONDAY + timedelta(days=2), role=["test"]),
    ]
)


def score(evaluation, model, targets="all"):
    return evaluation.scores.filter(model=model, targets=targets).row(0, named=True)


def test_scores_by_hand():
    evaluation = wn.evaluate(BY_HAND, "most-frequent")
    every, moves = score(evaluation, "most-frequent"), score(evaluation, "most-frequent", "moves")
    assert (every["count"], every["people"], every["acc1"], every["acc5"]) == (5, 2, 0.4, 0.6)
    assert (every["mrr"], every["person_acc1"]) == (0.5, 0.25)
    assert (moves["count"], moves["acc1"]) == (4, 0.5)
    assert evaluation.data["new_place_share"] == 0.4
    assert evaluation.data["untrained_share"] == pytest.approx(0.2)


def test_a_target_without_candidates_has_one_empty_row():
    rows = wn.evaluate(BY_HAND, "markov-2").predictions.filter(model="markov-2", user="newcomer")
    assert " ".join(rows.columns) == "model visit user start actual rank place probability"
    assert rows["place"].to_list() == [None]


def test_the_baselines_are_always_shown():
    models = set(wn.evaluate(BY_HAND, "markov-2").scores["model"])
    assert models == {
        "markov-2",
        "repeat-last",
        "most-frequent",
        "markov-1",
        "recent-markov",
        "usual-at-hour",
    }


def test_splits():
    visits = pl.concat([sequence("ababa"), sequence("cdcdc", "later", MONDAY + timedelta(days=9))])

    def tested(split):
        return wn.find_visits(visits, split=split)[0].filter(role="test")["user"].to_list()

    assert tested(0.8) == ["later"] * 2
    assert tested("per-user:0.8") == ["later", "u"]
    assert tested("2024-03-13T04:00Z") == ["later"]
    assert "overlap" in wn.evaluate(visits, [], split="per-user:0.8").settings["split"]


@pytest.mark.parametrize("split", [0, 1.5, "per-user:x", "soon", "2030-01-01"])
def test_a_useless_split_is_refused(split):
    with pytest.raises(wn.InputError):
        wn.evaluate(sequence("ababa"), [], split=split)


def test_the_split_table_and_the_predictions_can_be_rescored(tmp_path):
    fixes = simulate(3, 14, seed=1).history
    evaluation = wn.evaluate(fixes)
    wn.write(wn.find_visits(fixes, split=0.8)[0], tmp_path / "visits.csv")
    wn.write(evaluation.predictions.filter(model="ranker"), tmp_path / "lists.csv")
    assert_frame_equal(wn.evaluate(tmp_path / "visits.csv").scores, evaluation.scores)
    rescored = wn.evaluate(tmp_path / "visits.csv", score=tmp_path / "lists.csv")
    assert_frame_equal(rescored.scores, evaluation.scores)


def test_outside_predictions_cannot_skip_targets_or_tie():
    one = wn.evaluate(BY_HAND, []).predictions.filter(model="most-frequent", rank=1)[1]
    assert score(wn.evaluate(BY_HAND, score=one.drop("model")), "outside")["acc1"] == 0.2
    with pytest.raises(wn.InputError, match="repeat"):
        wn.evaluate(BY_HAND, score=pl.concat([one, one.with_columns(place=pl.lit("b"))]))
    with pytest.raises(wn.InputError, match="not a target"):
        wn.evaluate(BY_HAND, score=one.with_columns(visit=pl.lit("other")))


def test_row_order_and_other_models_change_nothing():
    visits = simulate_checkins(10, 1500, 80, seed=2)
    ranker = wn.Ranker(max_trees=5, without=("communities",))
    alone = wn.evaluate(visits, ranker).predictions.filter(model="ranker").drop("model")
    shuffled = visits.sample(fraction=1, shuffle=True, seed=0)
    beside = wn.evaluate(shuffled, [ranker, wn.Ranker(max_trees=1)]).predictions
    assert_frame_equal(alone, beside.head(alone.height).drop("model"), check_exact=True)


def test_intervals_cover_the_truth_when_people_differ():
    random, user = np.random.default_rng(3), np.repeat(np.arange(60), 20)
    gains = (random.normal(size=60)[user] + random.normal(size=1200) for _ in range(400))
    intervals = [paired_interval(gain, user, user) for gain in gains]
    assert 0.91 < np.mean([one["low"] < 0 < one["high"] for one in intervals]) < 0.98
