"""The usual learned rival of a flow forecast: Poisson boosting on lagged hourly counts."""

import itertools
from datetime import datetime

import holidays
import lightgbm
import numpy as np
import polars as pl
from sklearn.metrics import mean_poisson_deviance

from wherenext.arrays import Floats

SETTINGS = {"objective": "poisson", "learning_rate": 0.1, "min_data_in_leaf": 100, "verbose": -1}
TREES = 200


def mean_before(counts: Floats, days: range) -> Floats:
    """Average the counts of so many days earlier, as far as there are any."""
    total, known = np.zeros(counts.shape), np.zeros((len(counts), 1, 1))
    for lag in days:
        total[lag:] += counts[:-lag]
        known[lag:] += 1
    return total / np.where(known > 0, known, np.nan)


def features(counts: Floats, dates: pl.Series) -> Floats:
    """Describe each day, site and hour by what is known at the midnight before."""
    daily, crowd = counts.sum(axis=2, keepdims=True), counts.sum(axis=(1, 2), keepdims=True)
    days_off = holidays.US(years=set(dates.dt.year()))
    columns = [
        np.arange(counts.shape[1])[:, None],
        np.arange(24),
        dates.dt.weekday().to_numpy()[:, None, None],
        np.array([date in days_off or date.weekday() > 4 for date in dates])[:, None, None],
        *(mean_before(counts, range(lag, lag + 1)) for lag in (1, 2, 7, 14)),
        *(mean_before(counts, range(7, 7 * weeks + 1, 7)) for weeks in (4, 12, 26)),
        *(mean_before(counts, range(1, days + 1)) for days in (7, 28)),
        *(mean_before(series, range(1, days + 1)) for series in (daily, crowd) for days in (1, 7)),
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


def lightgbm_deviance(visits: pl.DataFrame, months: list[datetime]) -> pl.DataFrame:
    """Train before each month on all the earlier days, and forecast each of its days."""
    local = pl.col("start").dt.convert_time_zone(str(months[0].tzinfo))
    arrivals = visits.filter(local < months[-1]).select(
        date=local.dt.date(), site=pl.col("place").rank("dense") - 1, hour=local.dt.hour()
    )
    dates = pl.date_range(arrivals["date"].min(), arrivals["date"].max(), eager=True)
    counts = np.zeros((len(dates), arrivals["site"].max() + 1, 24))
    np.add.at(
        counts, (dates.search_sorted(arrivals["date"]), arrivals["site"], arrivals["hour"]), 1
    )
    table, rows = features(counts, dates), []
    for month in itertools.pairwise(months):
        start, end = (dates.search_sorted(instant.date()) for instant in month)
        earlier, during = (
            part.reshape(-1, table.shape[-1]) for part in (table[7:start], table[start:end])
        )
        training = lightgbm.Dataset(earlier, counts[7:start].ravel(), categorical_feature=[0])
        expected = lightgbm.train(SETTINGS, training, TREES).predict(during)
        deviance = mean_poisson_deviance(counts[start:end].ravel(), expected)
        rows.append({"month": f"{month[0]:%b}", "deviance x 1000": 1000 * deviance})
    return pl.DataFrame(rows)
