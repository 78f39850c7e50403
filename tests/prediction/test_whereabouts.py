import functools
from datetime import timedelta

import polars as pl
import pytest
from commuting import DAYS, at, commute, commuter, fixes_along
from making import sequence

import wherenext as wn
from wherenext.simulate import simulate

HOUR = timedelta(hours=1)


@functools.cache
def household():
    return wn.fit(pl.concat([commute("a"), commute("b", seed=1, leaves_h=10)]))


def test_a_week_of_a_commuter():
    plan = commuter().whereabouts("me", hours=168, every=HOUR, top=1)
    assert plan["time"].to_list() == [plan["time"][0] + step * HOUR for step in range(168)]
    assert abs(plan["time"][0] - at(DAYS, 17)) < HOUR / 10
    likeliest = {round((row["time"] - at(DAYS)) / HOUR): row for row in plan.to_dicts()}
    assert [likeliest[hour]["label"] for hour in (22, 36, 48 + 18, 6 * 24 + 11)] == [
        *("home", "work", "home", "home")
    ]
    assert "Tuesdays" in likeliest[24 + 18]["description"]
    assert "Saturdays" in likeliest[5 * 24 + 11]["description"]
    assert likeliest[24 + 8]["place"] is None  # on the way to work


def test_a_traveller_stays_the_night_in_a_hotel():
    lisbon = (38.714, -9.139)
    predictor = commuter(fixes_along([(24 * DAYS + 39, lisbon), (24 * DAYS + 46, lisbon)]))
    hotel = predictor.answer("me")["here"]
    night = predictor.whereabouts("me", hours=6, every=HOUR, place=hotel)
    assert night.height == 6
    assert night["probability"].min() > 0.65


def test_the_probabilities_of_each_time_are_ranked_and_sum_to_one():
    for _, rows in commuter().whereabouts(top=99).group_by("time"):
        assert rows["rank"].to_list() == list(range(1, rows.height + 1))
        assert rows["probability"].is_sorted(descending=True)
        assert rows["probability"].sum() == pytest.approx(1)


def test_the_chance_that_anybody_is_at_home():
    plan = household().whereabouts(place="home", now=at(DAYS - 1, 21), hours=18, every=6 * HOUR)
    chances = plan.pivot("user", index="time", values="probability")
    assert chances["null"].to_list() == pytest.approx(1 - (1 - chances["a"]) * (1 - chances["b"]))
    night, nine, afternoon = chances.to_dicts()
    assert nine["a"] < 0.2 < 0.8 < min(nine["null"], night["null"])
    assert afternoon["null"] < 0.2


def test_one_persons_id_for_a_home_finds_the_others_own():
    homes = household().chance("home", HOUR)["place"]
    assert [place[:2] for place in homes] == ["a:", "b:"]
    assert household().chance(homes[0], HOUR)["place"].equals(homes)
    with pytest.raises(wn.InputError, match="0 places"):
        household().whereabouts("b", place=homes[0])


def test_a_hidden_place_is_elsewhere():
    predictor = commuter()
    predictor.hide_place("me", "work")
    plan = predictor.whereabouts(now=at(DAYS, 10), hours=2, top=9)
    assert "work" not in plan["label"]
    assert plan.filter(rank=1)["place"].is_null().all()
    assert predictor.answer("me")["here"] is None


def test_it_beats_the_simple_guesses_and_is_calibrated():
    table = wn.evaluate(simulate(6, 42, seed=2).visits, ahead="1h,6h").whereabouts
    for _, rows in table.group_by("ahead"):
        ours, others = rows.filter(method="ranker"), rows.filter(pl.col("method") != "ranker")
        assert ours["accuracy"].item() > others["accuracy"].max()
        assert ours["home_brier"].item() < others["home_brier"].min()
        assert ours["calibration_error"].item() < 0.05


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"hours": 169}, "hours"), ({"every": "1m"}, "every"), ({"user": "nobody"}, "no visit")],
)
def test_bad_queries_are_refused(options, cause):
    with pytest.raises(wn.InputError, match=cause):
        commuter().whereabouts(**options)


def test_check_ins_have_no_whereabouts():
    with pytest.raises(wn.InputError, match="need stays"):
        wn.fit(sequence("abab")).whereabouts()
    with pytest.raises(wn.InputError, match="needs stays"):
        wn.evaluate(sequence("ab" * 20), ahead="1h")
