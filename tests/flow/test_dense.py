"""Forecasts of busy stations, whose counts are drawn from known rates."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from wherenext import flow
from wherenext.flow import intervals
from wherenext.tables import VISITS, conform, instants

#: A Monday. Days 14, 42 and 140 are holidays in the United States.
START = datetime(2014, 1, 6, tzinfo=UTC)
HOUR = np.arange(24)
COMMUTE = 0.2 + 6 * np.exp(-((HOUR - 8) ** 2) / 4) + 5 * np.exp(-((HOUR - 17) ** 2) / 4)


def stations(levels):
    """Draw arrivals at six stations, with so many times the usual on each day."""
    random = np.random.default_rng(0)
    is_weekend = np.arange(len(levels))[:, None] % 7 >= 5
    hourly = (np.where(is_weekend, 0.6, COMMUTE) * np.array(levels)[:, None]).ravel()
    counts = random.poisson(np.outer(np.linspace(0.5, 1.5, 6), hourly))
    place, hour = (
        np.repeat(index, counts.ravel()) for index in np.indices(counts.shape).reshape(2, -1)
    )
    start = instants(START.timestamp() + 3600 * (hour + random.random(len(hour))))
    return conform(
        pl.DataFrame(
            {"user": random.integers(300, size=len(hour)), "place": place, "start": start}
        ),
        VISITS,
    )


def total(visits, day, **options):
    """Return a day's forecast, as a multiple of the usual working day."""
    table = flow.forecast(visits, at=START + timedelta(day), **options).table
    return table["expected"].sum() / (6 * COMMUTE.sum())


def test_steady_crowds_beat_the_weekly_mean_and_fill_their_intervals():
    tested = flow.backtest(stations([1] * 126), days=14)
    ours, weekly, _ = tested.scores["deviance"]
    assert ours < 0.97 * weekly
    assert tested.busy_bins > 200 and 0.75 < tested.in_interval < 0.87


def test_one_odd_day_is_followed_only_where_such_days_have_lasted():
    spells = np.repeat([0.5, 1.5] * 6, 7)[:78]
    assert total(stations([*np.ones(78), 0.5]), 79) > 0.8
    assert total(stations([*spells, 0.5]), 79) < 0.9


@pytest.mark.parametrize(("on_holidays", "low", "high"), [(1, 0.7, 1), (0.25, 0.25, 0.55)])
def test_a_holiday_is_like_those_before(on_holidays, low, high):
    levels = np.ones(142)
    levels[[14, 42, 140]] = on_holidays
    assert low < total(stations(levels), 140, country="US") < high
    assert total(stations(levels), 141, country="US") == pytest.approx(1, abs=0.07)


def test_rain_is_learned_and_expected():
    rain_mm = 10.0 * (np.random.default_rng(1).random(58) < 0.3)
    rain_mm[56:] = 10, 0
    visits = stations(np.where(rain_mm, 0.5, 1))
    weather = pl.DataFrame(
        {"time": [START + timedelta(day) for day in range(58)], "precipitation": rain_mm}
    )
    assert total(visits, 56, weather=weather) == pytest.approx(0.5, abs=0.07)
    assert total(visits, 57, weather=weather) == pytest.approx(1, abs=0.1)
    assert 0.6 < total(visits, 56, weather=weather[:56]) < 1


@pytest.mark.parametrize("dispersion", [2.0**-9, 0.25])
def test_intervals_hold_four_counts_in_five(dispersion):
    random = np.random.default_rng(0)
    mean = np.exp(random.uniform(0.5, 7, 5000))
    came = random.negative_binomial(1 / dispersion, 1 / (1 + dispersion * mean))
    low, high = intervals.bounds(mean, intervals.find_dispersion(mean, came))
    assert np.mean((low <= came) & (came <= high)) == pytest.approx(0.8, abs=0.02)
