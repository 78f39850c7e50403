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
from wherenext.flow.arrivals import MEMORY, Arrivals
from wherenext.flow.traffic import gather, in_utc, whole_hour
from wherenext.localtime import HOUR_S

#: The weekly baseline needs this much history, and reaches no further ahead.
_WEEK = timedelta(weeks=1)
MAX_DAYS = 366
#: A bin is busy if it expects so many arrivals.
BUSY = 3


@dataclass(frozen=True)
class Backtest:
    """The scores of forecasts from `start` to `end`, on the sites that each would have shown.

    Attributes:
        scores: For each method: expected and actual arrivals, their ratio, the mean Poisson
            deviance of a site's bin, and the mean absolute error.
        covered: The share of all arrivals that were at sites shown.
        busy_bins: How many bins expected 3 arrivals or more.
        in_interval: The share of those whose count lay in its 80% interval, if there were any.
    """

    scores: pl.DataFrame
    start: datetime
    end: datetime
    covered: float
    busy_bins: int
    in_interval: float | None


def backtest(
    source: Any, *, at: datetime | None = None, days: int = 28, **options: Any
) -> Backtest:
    """Forecast each horizon of the `days` before `at` from earlier visits only, and score it.

    `at` is by default the last whole hour of the visits. The first week of the visits is never
    scored. The source and the options are those of `forecast`.
    """
    at, traffic = in_utc(at), gather(source, options)
    settings = traffic.settings
    hours, horizon = settings.hours, timedelta(hours=settings.hours)
    if horizon > _WEEK or not hours / 24 <= days <= MAX_DAYS:
        raise InputError(
            f"A backtest looks at most 168 hours ahead, over at most {MAX_DAYS} days that hold at "
            "least one horizon. Change the hours or the days."
        )
    earliest, latest = traffic.span(at)
    end = min(at or latest, whole_hour(latest))
    count = min(timedelta(days), end - earliest - _WEEK) // horizon
    if count < 1:
        raise InputError(
            f"A backtest needs a week and {hours} hours of visits before {end:%F %R} UTC, and "
            f"these start at {earliest:%F %R}. Add history, or forecast without a backtest."
        )
    start = end - count * horizon
    arrivals = Arrivals(traffic, start - MEMORY, end)
    origins = [(start + number * horizon).timestamp() for number in range(count)]
    sums = pl.DataFrame(
        row
        for rows in execution.run(_score, origins, arrivals, label="Backtesting")
        for row in rows
    )
    if sums.is_empty():
        raise InputError(
            f"No {'move' if settings.moves else 'site'} had {settings.min_people} people before "
            f"{end:%F %R} UTC. Lower `min_people=`, or count by larger sites."
        )
    scores = _summarise(sums)
    everywhere = len(arrivals.events.between(start.timestamp(), end.timestamp()).start)
    busy, inside = sums.select("busy", "inside").sum().row(0)
    covered = scores["actual"][0] / max(everywhere, 1)
    return Backtest(scores, start, end, covered, busy, inside / busy if busy else None)


def _score(origin: float, arrivals: Arrivals) -> list[dict[str, Any]]:
    """Return each method's sums for one horizon."""
    settings, past = arrivals.settings, arrivals.before(origin)
    streams = arrivals.shown(past)
    if not len(streams):
        return []
    came = arrivals.events.between(origin, origin + settings.hours * HOUR_S)
    in_bin = ((came.start - origin) // settings.bin_s).astype(np.int64)
    actual = arrivals.tally(came.stream, in_bin, streams, settings.bins)
    expected, low, high = rates.expect(arrivals, past, streams, origin, origin)
    is_inside = ((low <= actual) & (actual <= high))[expected >= BUSY]
    ours = {"method": "wherenext", "busy": len(is_inside), "inside": int(is_inside.sum())}
    others = {
        "same hour, mean of earlier weeks": baselines.same_hour(arrivals, past, streams, origin),
        "recent level x hourly profile": baselines.level_by_profile(
            arrivals, past, streams, origin
        ),
    }
    theirs = ({"method": name, **_sums(counts, actual)} for name, counts in others.items())
    return [ours | _sums(expected, actual), *theirs]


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
