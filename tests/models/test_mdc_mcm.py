"""Each term of MDC-MCM against a case worked by hand, and the tuning of its coefficients."""

import math
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from models.check_ins import Case, check_ins
from pytest import approx

import wherenext as wn
from wherenext.models.mdc_mcm import CHAIN, CORRECTIONS
from wherenext.models.tuning import Contests, search


def test_each_walk_starts_one_visit_further_back():
    # P: a -> b 2/3, c 1/3; b -> a 1/2, c 1/2; c -> a. The latest places are c, b and a.
    case = Case(wn.MdcMcm(), check_ins("u", "abacabc" + "a"))
    assert case.term("walk_1") == approx({"a": 1, "b": 0, "c": 0})
    assert case.term("walk_2") == approx({"a": 1 / 2, "b": 1 / 3, "c": 1 / 6})
    assert case.term("walk_3") == approx({"a": 1 / 3, "b": 4 / 9, "c": 2 / 9})


def test_a_place_never_left_returns_to_itself():
    assert Case(wn.MdcMcm(), check_ins("u", "ab" + "a")).term("walk_1") == {"a": 0, "b": 1}


def test_time_weighs_the_intervals_by_the_weekday():
    # Mornings: a a b. Daytime: b. Evenings: c. Tuesday has two mornings and one evening.
    case = Case(wn.MdcMcm(), check_ins("u", "ababc" + "a", [8, 12, 31, 33, 44, 60]))
    # a 4/9, b 2/9, c 3/9, before scaling.
    assert case.term("time") == approx({"a": 1, "b": 0, "c": 1 / 2})
    assert case.term("time", "given") == approx({"a": 0, "b": 1, "c": 0})


def test_distance_follows_the_law_of_the_training_steps():
    # Steps of 1, 1 and 3 km: the logarithms sum to ln 16. The step to e is not for training.
    case = Case(wn.MdcMcm(), check_ins("u", "abac" + "e"))
    exponent = 1 + 3 / math.log(16)
    assert case.model.describe()["distance exponent"] == approx(exponent, abs=1e-3)
    between = (3**-exponent - 4**-exponent) / (1 - 4**-exponent)
    assert case.term("distance") == approx({"a": 0, "b": between, "c": 1}, rel=1e-5)


def test_friends_count_by_the_friends_they_share():
    # Jaccard: z with u 1/4 (v, of u v w z), and with v 2/4 (u and w).
    people = check_ins("u", "aab"), check_ins("v", "b"), check_ins("z", "abca", [30, 31, 32, 33])
    case = Case(wn.MdcMcm(), *people, friends="zu zv zw uv vw")
    assert case.term("friends") == approx({"a": (2 / 4) / (3 / 4), "b": 1, "c": 0})


def test_popularity_is_the_persons_own():
    case = Case(wn.MdcMcm(), check_ins("u", "cccc"), check_ins("v", "aaabbc" + "a"))
    assert case.term("popularity") == approx({"a": 1, "b": 1 / 2, "c": 0})


def test_equal_values_correct_nothing():
    assert Case(wn.MdcMcm(), check_ins("u", "ab" + "a")).term("popularity") == {"a": 0, "b": 0}


def test_coefficients_set_by_hand_weigh_the_terms():
    coefficients = CHAIN | dict.fromkeys(CORRECTIONS, 0) | {"popularity": 0.3}
    case = Case(wn.MdcMcm(coefficients), check_ins("u", "abacabc" + "a"))
    expected = {"a": 1 + 1 / 4 + 1 / 12 + 0.3, "b": 1 / 6 + 1 / 9, "c": 1 / 12 + 1 / 18}
    assert case.term("score") == approx(expected)
    assert case.model.describe()["popularity"] == 0.3


def test_a_community_offers_and_lifts_its_places():
    people = check_ins("u", "dcd"), check_ins("v", "bbb"), check_ins("z", "aba", [30, 31, 32])
    case = Case(wn.MdcMcm(communities=True), *people, friends="zu")
    assert case.term("community") == approx({"a": 0, "b": 0, "c": 1 / 2, "d": 1})


def test_terms_without_data_are_absent():
    nowhere = check_ins("u", "abacabca").with_columns(pl.col("lat", "lon") + None)
    case = Case(wn.MdcMcm({"distance": 1}), nowhere)
    assert list(case.model.describe()) == [*CHAIN, "time", "popularity"]
    assert case.term("distance") == {"a": 0, "b": 0, "c": 0}


@pytest.mark.parametrize("wrong", [{"weather": 1}, {"time": -1}, {"time": math.nan}, {"time": "1"}])
def test_bad_coefficients_are_refused(wrong):
    with pytest.raises(wn.InputError, match="coefficient"):
        wn.MdcMcm(wrong)


def test_tuning_finds_a_correction_that_the_chain_lacks():
    # Each visit is an independent draw, so a short history's transitions are mostly noise.
    random = np.random.default_rng(0)
    draws = random.choice(list("aaabcde"), (300, 15))
    visits = pl.concat(check_ins(str(user), "".join(places)) for user, places in enumerate(draws))
    result = wn.evaluate(visits, [wn.MdcMcm(), wn.MdcMcm(dict.fromkeys(CORRECTIONS, 0))])
    tuned, chain = result.scores.filter(targets="all")["acc1"][:2]
    assert tuned > chain + 0.02


def test_each_way_of_asking_keeps_its_own_coefficients():
    # Each third of the day has its place, and the next visit is at any hour of the next day.
    random, people = np.random.default_rng(0), []
    for user in range(40):
        hours = random.choice([8, 14, 21], 30)
        places = "".join({8: "a", 14: "b", 21: "c"}[hour] for hour in hours)
        people.append(check_ins(str(user), places, (hours + 24 * np.arange(30)).tolist()))
    visits = pl.concat(people)
    both = wn.fit(visits, "mdc-mcm")
    assert both.model.describe()["time (given)"] > both.model.describe()["time"]
    evening = visits["start"].max().replace(hour=21) + timedelta(days=1)
    assert set(both.predict(top=1, at=evening)["place"]) == {"c"}
    for mode, at in {"hidden": None, "given": evening}.items():
        assert wn.fit(visits, "mdc-mcm", modes=mode).predict(at=at).equals(both.predict(at=at))


def duels(*groups: tuple[int, float, float, bool], people: int = 1000) -> Contests:
    """Make so many targets with one challenger each: its lead in two terms, and if it is a move."""
    rows = np.repeat(np.array(groups)[:, 1:], [group[0] for group in groups], axis=0)
    never = np.zeros(len(rows), np.bool_)
    lead = rows[:, :2].T.astype(np.float32)
    ones, user = np.ones(len(rows), np.int64), np.arange(len(rows)) * people // len(rows)
    return Contests(ones, rows[:, 2] > 0, user, ones, lead, never, never)


@pytest.mark.parametrize(
    ("contests", "expected"),
    [
        (duels((50, 0.4, -1, True), (50, -1, 0.8, True)), 0.5),
        (duels((3, 0.4, -1, True), (50, -1, 0, True)), 0),
        (duels((50, 0.4, -1, True), people=2), 0),
        (duels((500, 0.4, -1, False), (1, -0.1, 1, True)), 0),
    ],
    ids=[
        "a clear gain",
        "a gain that may be chance",
        "a gain for two people",
        "a gain that costs a move",
    ],
)
def test_the_search_takes_only_sure_gains(contests, expected):
    assert search(contests, np.array([1.0, 0.0]), [1]).tolist() == [1, expected]
