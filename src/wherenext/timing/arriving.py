"""When a batch's queries end at each of their listed places: from the trip, or from precedents."""

import numpy as np

from wherenext.arrays import NONE, Flags, Floats, Ints, plain
from wherenext.calendars import Calendar
from wherenext.models.ranking import Ranking
from wherenext.signals.needs import Batch
from wherenext.timing.forecasting import GRID, Intervals, Listed, forecast
from wherenext.timing.remaining import remaining
from wherenext.timing.travel import EXPONENT, KILOMETRE_S
from wherenext.timing.weights import Weights

#: On a trip, the start of the next visit is a mixture of the arrivals at so many likeliest places.
MIXED = 5
_LEVELS = np.array([0.1, 0.5, 0.9])
#: At those levels, a trip to nowhere known goes on for at least these multiples of its time so far.
_ONWARD = np.array([0.05, 0.4, 1.5])


def on_a_trip(batch: Batch) -> Flags:
    """Tell which queries have the signals of a trip under way."""
    return batch.is_under_way & ("trip_km_left" in batch.columns)


def km_to(batch: Batch, rows: Ints) -> Floats:
    """Return how far these candidates are from the person. NaN for NONE, or if that is unknown."""
    km = np.full(rows.shape, np.nan)
    if "km" in batch.columns and len(batch.place):
        km = batch.values[rows, batch.columns["km"]].astype(np.float64)
        if (is_under_way := on_a_trip(batch)).any():
            left_km = batch.values[rows, batch.columns["trip_km_left"]]
            km = np.where(is_under_way[batch.query[rows]], left_km, km)
    return np.where(rows == NONE, np.nan, km)


def schedule(weights: Weights, batch: Batch, calendar: Calendar, ranking: Ranking) -> Intervals:
    """Say when each query's next visit starts: at any place, and at each of its ranked ones."""
    queries = batch.queries
    listed = Listed(plain(ranking.place, np.int64), km_to(batch, ranking.candidate))
    when = forecast(weights, batch.timeline, queries, calendar, listed)
    for query in (on_a_trip(batch) & np.isnan(queries.at)).nonzero()[0]:
        rows = ranking.candidate[query][ranking.candidate[query] != NONE]
        if len(rows):
            to_go, now = remaining(weights.trip, batch, rows), queries.now[query]
            when.arrival[query, : len(rows)] = now + to_go.quantiles_s(_LEVELS)
            shares = ranking.probability[query, : min(len(rows), MIXED)]
            at_listed = now + to_go.quantiles_s(GRID)[: len(shares)]
            so_far_km = batch.values[rows[0], batch.columns["trip_km"]]
            onward_s = KILOMETRE_S * so_far_km**EXPONENT * _ONWARD
            when.start[query] = _mixed(
                at_listed, shares, np.fmax(when.start[query], now + onward_s)
            )
    return when


def _mixed(quantiles: Floats, shares: Floats, elsewhere: Floats) -> Floats:
    """Return the interval of a mixture of places, and of anywhere else with the rest."""
    instants = np.append(quantiles, np.interp(GRID, _LEVELS, elsewhere))
    weight = np.append(shares, max(1 - shares.sum(), 0)).repeat(len(GRID))
    return np.asarray(np.quantile(instants, _LEVELS, weights=weight, method="inverted_cdf"))
