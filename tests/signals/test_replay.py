from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from making import MONDAY, next_signals, sequence

import wherenext as wn
from wherenext.prediction.informing import informed
from wherenext.signals.memory import MAX_CANDIDATES
from wherenext.signals.needs import FAMILIES
from wherenext.signals.world import Context, World
from wherenext.simulate import simulate

DAY = timedelta(days=1)
EVERYTHING = wn.Needs(tuple(FAMILIES), order=3, new_places=True, communities=True)


@pytest.mark.parametrize("mode", ["hidden", "live", "given"])
def test_one_walk_equals_a_fresh_walk_for_each_query(mode):
    town = simulate(6, 20, seed=1)
    visits = wn.find_visits(town.visits)[0]
    context = informed(Context(), town.friends, None, None)
    world = World(visits, context, EVERYTHING, np.ones(visits.height, bool))
    queries = world.ask(np.arange(visits.height), mode)
    alone = [world.replay(queries.take([number])).values for number in range(queries.size)]
    np.testing.assert_allclose(world.replay(queries).values, np.concatenate(alone), rtol=1e-6)


def test_habit_by_hand():
    signals = next_signals(sequence("abac?"), wn.Needs(("habit",)))["a"]
    weights = 2.0 ** (-np.arange(4) / 3)  # of c, a, b, a
    assert signals["share_3_visits"] == pytest.approx(weights[[1, 3]].sum() / weights.sum())
    assert (signals["share"], signals["visits_since"], signals["times_today"]) == (0.5, 1, 2)


def test_other_people_count_only_until_the_last_utc_midnight():
    others = [sequence("ab", "yesterday", MONDAY - DAY), sequence("ac", "today", MONDAY)]
    visits = pl.concat([*others, sequence("a?", start=MONDAY + DAY / 2)])
    signals = next_signals(visits, wn.Needs(("crowd",), new_places=True))
    assert set(signals) == {"a", "b"}
    assert (signals["a"]["crowd_people"], signals["b"]["crowd_moves"]) == (1, 1)


def test_candidates_are_bounded_and_keep_the_old_favourite():
    places = ["favourite"] * 5 + [f"once-{number}" for number in range(2000)]
    signals = next_signals(sequence(places), EVERYTHING)
    assert len(signals) <= MAX_CANDIDATES
    assert signals["favourite"]["visits"] == 5


@pytest.mark.parametrize(
    ("instant", "hour", "day_off"),
    [
        (datetime(2024, 3, 27, 12, tzinfo=UTC), 13, False),
        (datetime(2024, 4, 3, 12, tzinfo=UTC), 14, False),  # summer time
        (datetime(2024, 10, 2, 22, 30, tzinfo=UTC), 0.5, True),  # Unity Day has begun
    ],
)
def test_the_clock_is_local_to_the_last_visit(instant, hour, day_off):
    visits = sequence("a?", start=instant, lat=[52.5, 35.7], lon=[13.4, 139.7])
    signals = next_signals(visits, wn.Needs(("moment",)))["a"]
    assert (signals["hour"], signals["day_off"]) == (hour, day_off)


def test_a_live_query_expects_the_usual_departure_and_not_the_real_one():
    hours = pl.Series([8, 8, 8, 5, 8])
    visits = sequence("aaaa?", every=DAY).with_columns(
        end=pl.col("start") + pl.duration(hours=hours)
    )
    signals = next_signals(visits, wn.Needs(("moment",)), mode="live")["a"]
    assert signals["hour"] == pytest.approx(8, abs=0.25)
    assert 2.75 < signals["hours_to_go"] < 8.25


def test_a_given_time_picks_out_the_place_of_that_hour():
    visits = sequence("abc" * 6 + "a?", every=timedelta(hours=8))
    signals = next_signals(visits, wn.Needs(("rhythm",)), mode="given")
    assert signals["b"]["hour_share"] > 0.9 > 0.01 > signals["c"]["hour_share"]


def test_categories_carry_over_between_places():
    visits = sequence("abcbd?", category=["cafe", "work", "cafe", "work", "cafe", None])
    signals = next_signals(visits, wn.Needs(("category",)))
    assert signals["b"]["kind_after_this_kind"] == pytest.approx(2 / 3)
    assert signals["a"]["kind_share"] == signals["d"]["kind_share"] == pytest.approx(2 / 5)
