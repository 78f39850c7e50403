"""Scores forecasts made day by day against what then happened."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from wherenext import execution
from wherenext.arrays import Floats
from wherenext.errors import InputError
from wherenext.flow import baselines, rates
from wherenext.flow.arrivals import Arrivals, FlowSettings
from wherenext.flow.forecasting import in_utc, span, whole_hour
from wherenext.localtime import HOUR_S

#: The weekly baseline needs this much history, and reaches no further ahead.
_WEEK = timedelta(weeks=1)
MAX_DAYS = 366


@dataclass(frozen=True)
class Backtest:
    """The scores of forecasts from `start` to `end`, on the sites that each would have shown.

    Attributes:
        scores: For each method: expected and actual arrivals, their ratio, the mean Poisson
            deviance of a site's bin, and the mean absolute error.
        covered: The share of all arrivals that were at sites shown.
    """

    scores: pl.DataFrame
    start: datetime
    end: datetime
    covered: float


def backtest(
    visits: pl.DataFrame, *, at: datetime | None = None, days: int = 28, **options: Any
) -> Backtest:
    """Forecast each horizon of the `days` before `at` from earlier visits only, and score it.

    `at` is by default the last whole hour of the visits. The first week of the visits is never
    scored. The options are the fields of `FlowSettings`.
    """
    settings = FlowSettings(**options)
    hours, horizon = settings.hours, timedelta(hours=settings.hours)
    if horizon > _WEEK or not hours / 24 <= days <= MAX_DAYS:
        raise InputError(
            f"A backtest looks at most 168 hours ahead, over at most {MAX_DAYS} days that hold at "
            "least one horizon. Change the hours or the days."
        )
    earliest, latest = span(visits, settings)
    end = whole_hour(latest) if at is None else min(in_utc(at), whole_hour(latest))
    count = min(timedelta(days), end - earliest - _WEEK) // horizon
    if count < 1:
        raise InputError(
            f"A backtest needs a week and {hours} hours of visits before {end:%F %R} UTC, and "
            f"these start at {earliest:%F %R}. Add history, or forecast without a backtest."
        )
    start = end - count * horizon
    arrivals = Arrivals(visits, settings, start, end)
    origins = [(start + number * horizon).timestamp() for number in range(count)]
    sums = pl.DataFrame(
        row
        for rows in execution.run(_score, origins, arrivals, label="Backtesting")
        for row in rows
    )
    if sums.is_empty():
        raise InputError(
            f"No site had {settings.min_people} visitors before {end:%F %R} UTC. Lower the "
            "least number of people, or count by larger map cells."
        )
    scores = _summarise(sums)
    everywhere = len(arrivals.events.between(start.timestamp(), end.timestamp()).start)
    return Backtest(scores, start, end, scores["actual"][0] / max(everywhere, 1))


def _score(origin: float, arrivals: Arrivals) -> list[dict[str, str | float]]:
    """Return each method's sums for one horizon."""
    settings, past = arrivals.settings, arrivals.before(origin)
    sites = arrivals.shown(past)
    if not len(sites):
        return []
    came = arrivals.events.between(origin, origin + settings.hours * HOUR_S)
    in_bin = ((came.start - origin) // settings.bin_s).astype(np.int64)
    actual = arrivals.tally(came.site, in_bin, sites, settings.bins)
    forecasts = {
        "wherenext": rates.expected(arrivals, past, sites, origin, origin),
        "same hour, mean of earlier weeks": baselines.same_hour(arrivals, past, sites, origin),
        "recent level x hourly profile": baselines.level_by_profile(arrivals, past, sites, origin),
    }
    return [{"method": name, **_sums(counts, actual)} for name, counts in forecasts.items()]


def _sums(expected: Floats, actual: Floats) -> dict[str, float]:
    """Sum what the scores need. Half the deviance is `surprise` + expected - actual."""
    is_zero, came = expected == 0, actual > 0
    return {
        "bins": actual.size,
        "expected": expected.sum(),
        "actual": actual.sum(),
        "error": np.abs(expected - actual).sum(),
        "surprise": actual[came] @ np.log(actual[came] / np.where(is_zero, 1, expected)[came]),
        "zeros": is_zero.sum(),
        "missed": actual[is_zero].sum(),
    }


def _summarise(sums: pl.DataFrame) -> pl.DataFrame:
    """Turn sums into scores.

    An arrival where zero was forecast has infinite deviance. So a method's zeros are raised to the
    constant that is best for it in hindsight: the mean count of those bins.
    """
    expected, actual, missed, bins = map(pl.col, ("expected", "actual", "missed", "bins"))
    floored = pl.when(missed > 0).then(missed * (1 - (missed / pl.col("zeros")).log())).otherwise(0)
    return (
        sums.group_by("method", maintain_order=True)
        .sum()
        .select(
            "method",
            expected,
            actual.cast(pl.Int64),
            ratio=pl.when(actual > 0).then(expected / actual),
            deviance=2 * (pl.col("surprise") + floored + expected - actual) / bins,
            mean_error=pl.col("error") / bins,
        )
    )
