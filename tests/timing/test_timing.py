from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from making import MONDAY, sequence

import wherenext as wn
from wherenext import timing
from wherenext.arrays import NONE
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.signals.timeline import Queries
from wherenext.signals.world import Context, World
from wherenext.simulate import simulate


class Fitted:
    """Timing fitted on the visits that start in the first 75% of the period."""

    def __init__(self, visits):
        self.world = world = World(wn.find_visits(visits)[0], Context(), wn.Needs(("moment",)))
        self.timeline, self.calendar = world.timeline, world.around.calendar
        is_early = self.timeline.start <= np.quantile(self.timeline.start, 0.75)
        self.training, self.test = np.flatnonzero(is_early), np.flatnonzero(~is_early)
        self.weights = timing.fit(world, self.training)

    def forecast(self, queries, timeline=None):
        return timing.forecast(self.weights, timeline or self.timeline, queries, self.calendar)

    def chance(self, queries, next_places, place, horizon_s):
        batch, wanted = self.world.replay(queries), np.full(queries.size, place)
        is_next = 1.0 * (next_places == place)
        return timing.chance_within(self.weights, batch, self.calendar, is_next, wanted, horizon_s)


@pytest.fixture(scope="module")
def town():
    return Fitted(simulate(12, 42, seed=3).visits)


@pytest.fixture(scope="module")
def rounds():
    """Somebody who checks in at a, b, c and d in turn, one an hour."""
    return Fitted(sequence("abcd" * 60))


@pytest.mark.parametrize("mode", ["hidden", "live"])
def test_the_interval_holds_about_four_in_five(town, mode):
    queries = town.world.ask(town.test, mode)
    low, guess, high = town.forecast(queries).start.T
    real = town.timeline.start[town.test]
    assert 0.72 < np.mean((low <= real) & (real <= high)) < 0.88
    assert (queries.now <= low).all() and (low <= guess).all() and (guess <= high).all()


def test_a_departure_only_while_staying(town):
    assert np.isnan(town.forecast(town.world.ask(town.test)).departure).all()
    when = town.forecast(town.world.ask(town.test, "live"))
    assert (when.departure <= when.start).all()
    assert np.median(np.abs(when.departure[:, 1] - town.timeline.end[town.test - 1])) < HOUR_S / 2


def test_reads_neither_the_future_nor_other_people(town):
    query = town.world.ask(town.test[40:41], "live")
    first, row = query.first[0], query.row[0]
    spoilt = town.timeline.take(np.arange(len(town.timeline.place)))
    for column in spoilt[:-1]:
        column[:first] = column[row:] = 0
    spoilt.end[row - 1] = np.nan
    np.testing.assert_equal(town.forecast(query, spoilt), town.forecast(query))


def test_fit_reads_only_its_rows(town):
    world = World(simulate(12, 42, seed=3).visits, Context(), wn.Needs(("moment",)))
    before = timing.fit(world, town.training)
    world.timeline.start[town.test] += 9 * HOUR_S
    world.timeline.end[town.test] += 17 * HOUR_S
    np.testing.assert_equal(timing.fit(world, town.training), before)


def test_one_query_gets_the_answer_of_a_batch(town):
    queries = town.world.ask(town.test, "live")
    alone = town.forecast(queries.take([100]))
    np.testing.assert_array_equal(alone.start[0], town.forecast(queries).start[100])


def test_a_given_start_is_kept(town):
    queries = town.world.ask(town.test, "live")._replace(at=town.timeline.start[town.test])
    when = town.forecast(queries)
    assert (when.start == queries.at[:, None]).all()
    assert (when.departure <= when.start).all()


def test_time_already_spent_counts(rounds):
    query = rounds.world.ask(rounds.test[:1])
    for spent_s in (0, 1200, 3000):
        guess = rounds.forecast(query._replace(now=query.now + spent_s)).start[0, 1]
        assert guess - query.now[0] == pytest.approx(HOUR_S, abs=120)
    overdue = query._replace(now=query.now + 400 * DAY_S)
    assert (rounds.forecast(overdue).start > overdue.now + DAY_S).all()


def test_no_past_no_answer(rounds):
    query = rounds.world.ask(np.array([0]))
    assert all(np.isnan(times).all() for times in rounds.forecast(query))
    assert np.isnan(rounds.forecast(query, rounds.timeline.take(slice(0))).start).all()
    assert np.isnan(rounds.chance(query, np.array([NONE]), 0, HOUR_S)).all()
    assert rounds.forecast(query.take(slice(0))).start.shape == (0, 3)


@pytest.mark.parametrize("visits", [1, 2, 20])
def test_little_data_gives_a_usable_interval(visits):
    few = Fitted(sequence(("ab" * 10)[:visits], every=timedelta(hours=2)))
    now = MONDAY.timestamp() + (visits - 1) * 2 * HOUR_S
    for ongoing in (False, True):
        query = Queries(*(np.array([one]) for one in (0, 0, visits, now, np.nan, ongoing, 0)))
        low, guess, high = few.forecast(query).start[0] - now
        assert 0 < low < guess < high < 2 * DAY_S


def test_visits_that_touch_or_overlap():
    visits = sequence("abc" * 20).with_columns(end=pl.col("start") + timedelta(minutes=70))
    fitted = Fitted(visits)
    queries = fitted.world.ask(fitted.test)
    np.testing.assert_allclose(fitted.forecast(queries).start[:, 1], queries.now, rtol=0, atol=60)


def test_a_place_is_reached_by_way_of_others(rounds):
    query = rounds.world.ask(np.array([200]))  # after d, so that a is next and c is third
    a, c = (rounds.world.context.places.codes[name] for name in "ac")
    direct = [rounds.chance(query, np.array([a]), a, hours * HOUR_S)[0] for hours in (0.5, 1.5)]
    third = [rounds.chance(query, np.array([a]), c, hours * HOUR_S)[0] for hours in (1.5, 3.5)]
    assert direct[0] < 0.1 and direct[1] > 0.9
    assert third[0] < 0.1 and third[1] > 0.75


def test_the_chance_grows_with_the_horizon(town):
    queries = town.world.ask(town.test, "live")
    home, following = town.timeline.place[0], town.timeline.place[town.test]
    horizons_s = [0, 600, HOUR_S, 6 * HOUR_S, DAY_S, 90 * DAY_S]
    chances = np.array([town.chance(queries, following, home, one) for one in horizons_s])
    assert (np.diff(chances, axis=0) >= -1e-6).all()
    is_theirs = queries.first == 0
    assert (chances[-1, is_theirs] > 0.99).all() and (chances[-1, ~is_theirs] == 0).all()
    with pytest.raises(wn.InputError, match="negative"):
        town.chance(queries, following, home, -1)
