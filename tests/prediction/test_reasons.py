"""Each kind of reason equals a recount of the visits. The simulated town keeps UTC."""

import functools
from collections import defaultdict
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from commuting import DAYS, HOME, WORK, at, commuter, from_work

import wherenext as wn
from wherenext.geo import km_between
from wherenext.prediction import explaining
from wherenext.prediction.reasons import Reason
from wherenext.query import NextQuery
from wherenext.simulate import simulate

TOWN = simulate(people=10, days=35, seed=4)
VISITS = TOWN.visits
DATES = VISITS["start"].dt.date().unique().sort()
RAINY = DATES.gather_every(3)
WEATHER = pl.DataFrame({"date": DATES, "tavg": 5.0, "prcp": DATES.is_in(RAINY.implode()) * 12.0})
START, PLACE = pl.col("start"), pl.col("place")


@functools.cache
def given():
    """Return every reason that can be given, by kind, each with what it was said of."""
    predictor = wn.fit(
        VISITS, wn.Ranker(max_trees=3), friends=TOWN.friends, weather=WEATHER, min_people=2
    )
    found = defaultdict(list)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(explaining, "_WORTH_SAYING", -np.inf)
        patch.setattr(explaining, "_MOST_REASONS", 99)
        for user, start in VISITS["user", "start"].gather_every(23).rows():
            now, past = start - timedelta(seconds=1), VISITS.filter(start > START, user=user)
            if past.height:
                query = NextQuery(now=now, at=start, top=12, explain=True)
                for place in predictor.reasoned_answer(user, query)["places"]:
                    for reason in place["reasons"]:
                        found[reason.kind].append((reason.figures, place["place"], past, now))
    return found


def part(among, is_hit):
    return {"count": among.filter(is_hit).height, "total": among.height}


def before_today(now):
    return VISITS.filter(START.dt.date() < now.date())


def frequency(place, past, now):
    return {"count": past.filter(place=place).height}


def current(place, past, now):
    return {} if past["place"][-1] == place else None


def recency(place, past, now):
    return {"seconds": (now - past.filter(place=place)["end"][-1]).total_seconds()}


def sequence(place, past, now):
    return part(past.filter(PLACE.shift() == past["place"][-1]), place == PLACE)


def weekday(place, past, now):
    dates = past.filter(place=place)["start"].dt.date()
    weeks = (now.date() - past["start"][0].date()).days // 7
    count = sum(now.date() - timedelta(weeks=week + 1) in dates for week in range(weeks))
    return {"count": count, "total": weeks, "weekday": now.weekday()}


def hours(place, past, now):
    first, day_off = (now + timedelta(seconds=1)).hour - 1, now.weekday() >= 5
    among = past.filter(
        START.dt.hour().is_between(first, first + 2), (START.dt.weekday() > 5) == day_off
    )
    span = {"first_hour": first, "last_hour": (first + 3) % 24, "day_off": day_off}
    return part(among, place == PLACE) | span


def distance(place, past, now):
    ends = (
        table["lat", "lon"].to_numpy().T.copy()
        for table in (past[-1], TOWN.places.filter(place=place))
    )
    return {"metres": 1000 * km_between(*next(ends), *next(ends))[0]}


def category(place, past, now):
    return part(past, pl.col("category") == TOWN.places.filter(place=place)["category"].item())


def weather(place, past, now):
    is_wet = now.date() in RAINY
    among = past.filter(START.dt.date().is_in(RAINY.implode()) == is_wet)
    return part(among, place == PLACE) | {"is_wet": is_wet}


def crowd(place, past, now):
    there = before_today(now).filter(place=place)
    return {"count": there.height, "people": there["user"].n_unique()}


def friends(place, past, now):
    theirs = TOWN.friends.filter(user=past["user"][0])["friend"].implode()
    return {"count": before_today(now).filter(pl.col("user").is_in(theirs), place=place).height}


@pytest.mark.parametrize(
    "recount",
    [
        frequency,
        current,
        recency,
        sequence,
        weekday,
        hours,
        distance,
        category,
        weather,
        crowd,
        friends,
    ],
)
def test_a_reason_equals_a_recount(recount):
    cases = given()[recount.__name__]
    assert len(cases) >= 5
    for said, *about in cases[:40]:
        assert said == pytest.approx(recount(*about), rel=1e-5)


def test_a_trip_counts_the_earlier_ones_that_came_this_way():
    nearly = tuple(0.8 * there + 0.2 * here for there, here in zip(HOME, WORK, strict=True))
    predictor = commuter(
        from_work((1, WORK), (1.3, tuple(np.mean([HOME, WORK], axis=0))), (1.45, nearly))
    )
    first = predictor.reasoned_answer("me", NextQuery(explain=True))["places"][0]
    work = predictor.own_place("me", "work")
    straight_home = predictor.visits.filter(PLACE.shift() == work, place=first["place"]).height
    assert Reason("route", {"count": straight_home, "total": straight_home}) in first["reasons"]


def test_the_gym_is_for_tuesdays_and_a_lone_person_has_no_crowd():
    answer = commuter().answer("me", now=at(DAYS - 6, 16), explain=True)
    gym = next(place for place in answer["places"] if "Tuesdays" in place["description"])
    assert "visited on each of the last 8 Tuesdays" in gym["reasons"]
    assert not any("people" in str(place["reasons"]) for place in answer["places"])


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        (Reason("recency", {"seconds": 27 * 60}), "last there 27 minutes ago"),
        (
            Reason("sequence", {"count": 1, "total": 1}),
            "came next after the one earlier visit here",
        ),
        (Reason("sequence", {"count": 2, "total": 2}), "came next after both earlier visits here"),
        (Reason("ahead", {"metres": 1240}), "1.2 km ahead"),
    ],
)
def test_wording(reason, words):
    assert str(reason) == words
