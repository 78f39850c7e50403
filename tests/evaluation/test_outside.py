"""Tables for a learner that runs outside, and the lists that it hands back."""

import polars as pl
import pytest
from making import sequence
from polars.testing import assert_frame_equal
from running import run

import wherenext as wn
from wherenext.simulate import simulate_checkins

CHECKINS = simulate_checkins(10, 900, 60, seed=2)
SHORT = sequence("abcab", visit=list("12345"), role=["train"] * 4 + ["test"])


def rescored(**columns):
    lists = pl.DataFrame({"visit": "5", **columns})
    return wn.evaluate(SHORT, score=lists).scores.row(0, named=True)


@pytest.mark.parametrize("options", [{}, {"time_given": True, "window": 10}])
def test_the_table_holds_what_a_model_is_given(options):
    options = options | {"split": "0.6,0.8"}
    table = wn.candidates(CHECKINS, "markov-1", **options)
    assert table.columns[:6] == ["visit", "user", "role", "place", "is_target", "visits"]
    for role in ("valid", "test"):
        evaluation = wn.evaluate(CHECKINS, [], on=role, **options)
        lists = evaluation.predictions.filter(model="most-frequent")
        rows = table.filter(role=role).with_columns(
            share=pl.col("visits") / pl.sum("visits").over("visit")
        )
        both = lists.join(rows, on=["visit", "user", "place"])
        assert both.height == lists.height > 500
        assert (both["is_target"] == (both["place"] == both["actual"])).all()
        if options.get("window"):  # both models then have every place as a candidate
            assert both["share"].to_list() == pytest.approx(both["probability"].to_list())


def test_training_visits_are_sampled_and_held_out_ones_are_not():
    table = wn.candidates(CHECKINS, max_queries=50)
    counts = dict(table.group_by("role").agg(pl.n_unique("visit")).rows())
    assert 45 <= counts["train"] <= 50
    assert counts["test"] == wn.evaluate(CHECKINS, []).data["targets"]
    assert table.columns[5:] == list(wn.Ranker().needs.columns)


def test_a_scored_table_goes_back_in_any_order(tmp_path):
    CHECKINS.write_csv(visits := tmp_path / "visits.csv")
    run("candidates", visits, "-o", tmp_path / "table.parquet")
    held = pl.read_parquet(tmp_path / "table.parquet").filter(role="test")
    oracle = wn.evaluate(visits, score=held.with_columns(score=pl.col("is_target") - 3.0))
    assert oracle.scores["acc1"][0] == held["is_target"].sum() / oracle.data["targets"]
    tied = held.with_columns(score=0).sort("is_target")
    first, last = (wn.evaluate(visits, score=rows).scores for rows in (tied, tied.reverse()))
    assert_frame_equal(first, last)


def test_lists_are_ordered_by_rank_or_score_or_probability():
    assert rescored(place=["a", "b"], rank=[1, 2], score=[0, 1])["mrr"] == 0.5
    assert rescored(place=["a", "b"], score=[0, 1], probability=[0.6, 0.3])["mrr"] == 1
    assert rescored(place=["a", "b"], probability=[0.334, 0.667])["mrr"] == 1
    assert rescored(place=[None, "b"], score=[2, 1])["mrr"] == 0.5


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"place": ["a", "z"], "rank": [1, 99]}, "'z', which no visit has"),
        ({"place": ["b", "b"], "rank": [1, 2]}, "repeat the place 'b'"),
        ({"place": ["a"], "rank": [1], "probability": [70]}, "from 0 to 1"),
        ({"place": ["a"], "rank": [1], "probability": [-0.1]}, "from 0 to 1"),
        ({"place": ["a"], "probability": [float("inf")]}, "probability"),
        ({"place": ["a", "b"], "probability": [0.7, 0.6]}, "add up to over 1"),
        ({"place": ["a", "b"], "score": [1.0, float("nan")]}, "not a number"),
        ({"place": ["a"], "rank": [1e30]}, "not a rank"),
        ({"place": ["a"]}, "no column for rank or score"),
    ],
)
def test_impossible_lists_are_refused(columns, cause):
    with pytest.raises(wn.InputError, match=cause):
        rescored(**columns)
