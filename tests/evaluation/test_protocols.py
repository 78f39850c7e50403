"""Splits, windows and scores as published protocols have them."""

import json
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from making import MONDAY, sequence
from polars.testing import assert_frame_equal
from running import run

import wherenext as wn
from wherenext.models.creating import create, labels
from wherenext.signals.world import Context, World
from wherenext.simulate import simulate, simulate_checkins

TWO = pl.concat([sequence("ababa", "u"), sequence("cdcdc", "v", MONDAY + timedelta(days=9))])
CHECKINS = simulate_checkins(10, 900, 60, seed=2)
# Frequency lists a, b, c throughout. The targets are b, c, the new d, and a.
RANKED = sequence("aaaaabbbcbcda", role=["train"] * 9 + ["test"] * 4)


def roles(visits, split):
    """Spell each person's roles: a dot for training, and otherwise an initial."""
    table = wn.find_visits(visits, split=split)[0]
    letter = pl.col("role").cast(pl.String).replace("train", ".").str.head(1)
    return " ".join(table.group_by("user", maintain_order=True).agg(letter.str.join())["role"])


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("0.6,0.8", "..... .vvtt"),
        ((0.6, 0.8), "..... .vvtt"),
        ("per-user:0.6,0.8", "...vt ...vt"),
        ("2024-03-04T03:00Z,2024-03-13T01:00Z", "...vv vtttt"),
        ("last:1", "....t ....t"),
        ("last:3,1", "..vvt ..vvt"),
        ("last:9,2", ".vvtt .vvtt"),
    ],
)
def test_cuts(split, expected):
    assert roles(TWO, split) == expected


def test_leaving_the_last_out_takes_one_visit_and_never_the_first():
    tied = sequence("ab", "v", MONDAY + timedelta(days=1), timedelta(0))
    visits = pl.concat([sequence("a", "u"), sequence("c", "v"), tied])
    assert roles(visits, "last:1") == ". .ht"


@pytest.mark.parametrize(
    "split", ["0.8,0.1", "0.5,0.6,0.7", "last:0", "last:1,2", "last:0.5", "0.5,2024-01-01", "", ()]
)
def test_a_bad_split_is_refused_with_examples(split):
    with pytest.raises(wn.InputError, match="two cuts: "):
        wn.Split(split)


def test_rare_places_go_first_and_then_rare_people():
    visits = pl.concat([sequence("abxab", "u"), sequence("ayzb", "v")])
    split = wn.Split("last:1", min_place_visits=2, min_user_visits=3)
    assert "".join(wn.find_visits(visits, split=split)[0]["place"]) == "abab"
    assert "people with 3 visits" in wn.evaluate(visits, [], split=split).settings["split"]
    with pytest.raises(wn.InputError, match="No visit is left"):
        wn.find_visits(visits, split=wn.Split(min_user_visits=9))
    with pytest.raises(wn.InputError, match="min_user_visits"):
        wn.Split(min_user_visits=0.5)


def test_minimum_counts_apply_to_places_that_are_found():
    history = simulate(2, 14, seed=1, interval_s=300).history
    counts = wn.find_visits(history)[1]["visits"]
    kept = wn.find_visits(history, split=wn.Split(min_place_visits=4))[0]
    assert kept.height == counts.filter(counts >= 4).sum() < counts.sum()


def test_validation_rows_are_not_learned_from_and_see_no_test_row():
    table = wn.find_visits(CHECKINS, split="per-user:0.6,0.8")[0]
    counts = dict(table["role"].value_counts().rows())
    tested, validated = (wn.evaluate(table, "amc", on=on) for on in ("test", "valid"))
    assert (tested.data["targets"], validated.data["targets"]) == (counts["test"], counts["valid"])
    assert tested.data["training_visits"] == validated.data["training_visits"] == counts["train"]
    blind = wn.evaluate(table.filter(pl.col("role") != "test"), "amc", on="valid")
    assert_frame_equal(blind.predictions, validated.predictions)


@pytest.mark.parametrize("window", [3, "3", "150m", timedelta(hours=2)])
def test_a_window_hides_older_visits(window):
    lists = wn.evaluate(sequence("aaaabcbd"), [], split="last:1", window=window).predictions
    assert lists.filter(model="most-frequent")["place"].to_list() == ["b", "c"]


def test_a_window_holds_for_training_too_and_keeps_the_last_visit():
    @dataclass
    class Watcher(wn.MostFrequent):
        def fit(self, training):
            queries = training.world.ask(training.rows)
            known.append(int((queries.row - queries.first).max()))

    known = []
    for window in (5, "1s", None):
        wn.evaluate(sequence("ab" * 10), Watcher(), window=window)
    assert known == [5, 1, 15]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"on": "valid"}, "two cuts"),
        ({"on": "train"}, "test or valid"),
        ({"window": 0}, "window="),
        ({"window": 2.5}, "window="),
        ({"window": "soon"}, "window="),
        ({"window": "0d"}, "window="),
        ({"window": 5, "ahead": "1h"}, "whole history"),
        ({"metrics": "ndcg"}, "such as ndcg10"),
        ({"metrics": ["acc0"]}, "from 1"),
        ({"metrics": 5}, "Unknown metric"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(wn.InputError, match=cause):
        wn.evaluate(TWO, [], **options)


def test_metrics_by_hand():
    scores = wn.evaluate(RANKED, [], metrics="acc2,NDCG@2,ndcg3,mrr2,P@2,recall3").scores
    every, moves, returns, new = scores.filter(model="most-frequent").to_dicts()
    second = 1 / np.log2(3)
    assert (every["acc2"], every["mrr2"]) == (2 / 4, 1.5 / 4)
    assert (every["ndcg2"], every["ndcg3"]) == pytest.approx(((1 + second) / 4, (1.5 + second) / 4))
    assert (every["precision2"], every["recall3"]) == (1, 3 / 4)
    assert (moves["acc2"], moves["recall3"]) == (3 / 4, 2 / 4)  # the first list loses c
    assert (returns["count"], returns["acc2"], new["count"], new["acc10"]) == (3, 2 / 3, 1, 0)


def test_a_long_list_reaches_deeper_and_leaves_mrr_alone():
    visits = sequence([*map(str, range(30)), "0"])
    usual, deep = (wn.evaluate(visits, [], split="last:1", metrics=m) for m in ((), "acc30"))
    assert deep.scores.filter(model="most-frequent")["acc30"][0] == 1
    assert_frame_equal(deep.scores.select(usual.scores.columns), usual.scores)
    with pytest.raises(wn.InputError, match="too short"):
        usual.compare("markov-1", "most-frequent", "acc30")


@pytest.mark.parametrize("metric", ["acc1", "ndcg10", "recall5"])
def test_any_two_models_are_compared(metric):
    evaluation = wn.evaluate(CHECKINS, ["markov-2", "amc"], metrics=metric)
    gain = evaluation.compare("amc", "markov-2", metric).row(0, named=True)
    other, one = evaluation.scores[metric][:2]
    assert gain["low"] < gain["difference"] == pytest.approx(one - other)
    assert evaluation.compare("markov-2", "amc", metric)["low"][0] == pytest.approx(-gain["high"])
    with pytest.raises(wn.InputError, match="Choose from"):
        evaluation.compare("amc", "lore")


def test_a_sweep_is_labelled_by_the_settings_that_vary():
    sweep = [wn.Ranker(5, shortlist=8), wn.Ranker(np.int64(9), shortlist=8, without="crowd")]
    named = labels([*sweep, wn.EqualMarkov(2), wn.Amc(), wn.Amc()])
    assert named == [
        "ranker:max_trees=5:without=[]",
        'ranker:max_trees=9:without=["crowd"]',
        "equal-markov",
        "amc",
        "amc #2",
    ]
    assert create(named[1]) == wn.Ranker(9, without="crowd")


def test_the_command_takes_it_all(tmp_path):
    CHECKINS.write_csv(path := tmp_path / "visits.csv")
    words = "--split last:20,10 --min-place-visits 3 --on valid --window 7d --metrics ndcg3,R@5"
    words = ["evaluate", path, *words.split(), "--model", "amc,markov-2", "--against"]
    shown, stored = run(*words, "amc"), json.loads(run(*words, "amc", "--json"))
    assert "NDCG@3 gain" in shown and "New places: " in shown and "last 7 days" in shown
    gain = stored["against"][0]
    assert (gain["model"], gain["baseline"], stored["data"]["targets"]) == ("markov-2", "amc", 60)
    assert f"{100 * gain['difference']:+.1f} [" in shown
    assert "one of amc, markov-2" in run(*words, "lore", status=2)


def test_a_window_of_time_ends_at_the_query():
    world = World(wn.find_visits(sequence("abcd"))[0], Context(), wn.Needs())
    world.window, rows = timedelta(minutes=150), np.array([3, 3])
    assert world.ask_at(rows, world.timeline.start[2] + np.array([0, 3000])).first.tolist() == [
        0,
        1,
    ]
