"""The two weighted baselines, against cases worked by hand."""

import math
from datetime import timedelta

import polars as pl
from models.check_ins import MONDAY, check_ins
from pytest import approx

import wherenext as wn


def chances(model, visits, **options):
    return dict(wn.fit(visits, model).predict(top=9, **options)["place", "probability"].rows())


def shares(votes):
    return approx({place: vote / sum(votes.values()) for place, vote in votes.items()}, rel=1e-4)


def test_the_recent_chain_favours_the_latest_way_from_here():
    fade = [0.5 ** (age / 50) for age in range(5)]
    votes = {"a": 0.05 * (fade[0] + fade[2] + fade[4]), "c": fade[1], "b": fade[3]}
    assert chances("recent-markov", check_ins("u", "abaca")) == shares(votes)


def test_the_usual_place_is_near_a_given_hour_and_ahead_of_a_hidden_one():
    visits, fade = check_ins("u", "abc", [7, 23, 30]), [0.5 ** (age / 50) for age in range(3)]
    votes = {"a": fade[2] * math.exp(-6), "b": fade[1] * math.exp(-2), "c": math.exp(-5)}
    assert chances("usual-at-hour", visits, at=MONDAY + timedelta(hours=49)) == shares(votes)
    votes = {"a": fade[2] * math.exp(-1 / 4), "b": fade[1] * math.exp(-17 / 4), "c": 1}
    assert chances("usual-at-hour", visits) == shares(votes)


def test_people_asked_together_do_not_share_votes():
    alone, other = check_ins("v", "abaca"), check_ins("u", "cbcbcb")
    for model in ("recent-markov", "usual-at-hour"):
        together = wn.fit(pl.concat([other, alone]), model).predict(top=9).filter(user="v")
        assert dict(together["place", "probability"].rows()) == chances(model, alone)
