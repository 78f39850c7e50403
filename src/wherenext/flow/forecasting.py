"""One forecast, as a table."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, cast

import numpy as np
import polars as pl

from wherenext.errors import InputError
from wherenext.flow import rates
from wherenext.flow.arrivals import MEMORY, Arrivals, FlowSettings

_HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class Flow:
    """A forecast.

    Attributes:
        table: A row for each site and bin: place, name, lat and lon, or else cell, lat, lon, south,
            west, north and east; then start, end and expected.
        withheld: How many sites are left out by the privacy rule.
    """

    table: pl.DataFrame
    withheld: int


def forecast(visits: pl.DataFrame, *, at: datetime | None = None, **options: Any) -> Flow:
    """Forecast the arrivals at each place or map cell, from the year of visits before `at`.

    Args:
        visits: Visits that all have a place, such as a predictor's `visits`.
        at: When the first bin starts. By default, the whole hour after the last visit starts.
        **options: The fields of `FlowSettings`, such as `hours`, `cell_m` and `min_people`.
    """
    settings = FlowSettings(**options)
    earliest, latest = span(visits, settings)
    at = whole_hour(latest) + _HOUR if at is None else in_utc(at)
    if at <= earliest:
        raise InputError(
            f"No visit starts before {at:%F %R} UTC. Choose a time after {earliest:%F %R}."
        )
    if at - latest > MEMORY:
        raise InputError(
            f"The last visit was on {latest:%F}, over a year before {at:%F}. "
            "Choose an earlier time, or update the model."
        )
    # Silence after the last visit is the end of the data, and not an empty town.
    known = min(at, latest + timedelta(seconds=1))
    arrivals = Arrivals(visits, settings, known, at)
    past = arrivals.before(known.timestamp())
    sites = arrivals.shown(past)
    counts = rates.expected(arrivals, past, sites, at.timestamp(), known.timestamp())

    length = settings.bin_hours * _HOUR
    bins = pl.DataFrame({"start": [at + number * length for number in range(settings.bins)]})
    table = arrivals.sites[sites].join(
        bins.with_columns(end=pl.col("start") + length), how="cross", maintain_order="left_right"
    )
    withheld = np.count_nonzero(np.bincount(past.site)) - len(sites) + arrivals.closed_places
    return Flow(table.with_columns(expected=counts.ravel()), int(withheld))


def span(visits: pl.DataFrame, settings: FlowSettings) -> tuple[datetime, datetime]:
    """Return the first and the last start, or refuse visits that do not suit the settings."""
    if visits.is_empty():
        raise InputError("There are no visits to forecast from. Fit a model on some history first.")
    if settings.cell_m is not None and visits["lat"].null_count() == visits.height:
        raise InputError(
            "These visits have no coordinates. Leave out the cell size to count by place."
        )
    return cast(datetime, visits["start"].min()), cast(datetime, visits["start"].max())


def whole_hour(instant: datetime) -> datetime:
    return instant.replace(minute=0, second=0, microsecond=0)


def in_utc(instant: datetime) -> datetime:
    if instant.tzinfo is None:
        raise InputError(f"{instant} has no time zone. Give it one, as in tzinfo=datetime.UTC.")
    return instant.astimezone(UTC)
