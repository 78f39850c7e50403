"""One forecast, as a table."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from wherenext.errors import InputError
from wherenext.flow import rates
from wherenext.flow.arrivals import MEMORY, Arrivals
from wherenext.flow.listing import describe, touches
from wherenext.flow.traffic import gather, in_utc, whole_hour

_HOUR = timedelta(hours=1)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Flow:
    """A table of arrivals or moves, forecast or observed.

    Attributes:
        table: A row for each site, or pair of sites, and each bin.
        withheld: How many sites or pairs, or rows of an observed table, the privacy rule left out.
        min_people: The number of people that it asked for.
    """

    table: pl.DataFrame
    withheld: int
    min_people: int


def forecast(
    source: Any, *, at: datetime | None = None, site: str | None = None, **options: Any
) -> Flow:
    """Forecast the arrivals at each site, or the moves between sites, from the year before `at`.

    Args:
        source: Anything that `fit` takes. A predictor or a model file also brings its homes,
            hidden places, names and weather, and its `min_people` and `country` as the defaults.
        at: When the first bin starts. By default, the whole hour after the last visit starts.
        site: Keep only the rows of the site with this id or name.
        **options: The fields of `FlowSettings`, such as `hours`, `cell_m` and `moves`.
    """
    at, traffic = in_utc(at), gather(source, options)
    settings, (earliest, latest) = traffic.settings, traffic.span(at)
    at = at or whole_hour(latest) + _HOUR
    check_reach(at, earliest, latest)
    if traffic.weather.height and traffic.weather["end"][-1] < at + settings.hours * _HOUR:
        _log.info("The weather table ends before the forecast does. Recent weather stands in.")
    # Silence after the last visit is the end of the data, and not an empty town.
    known = min(at, latest + timedelta(seconds=1))
    arrivals = Arrivals(traffic, known - MEMORY, at)
    past = arrivals.before(known.timestamp())
    streams = arrivals.shown(past)
    found = rates.expect(arrivals, past, streams, at.timestamp(), known.timestamp())._asdict()

    described = describe(traffic, arrivals, streams)
    if site is not None:
        is_kept = touches(described, str(site)).to_numpy()
        described = described.filter(is_kept)
        found = {name: part[is_kept] for name, part in found.items()}
    length = settings.bin_hours * _HOUR
    bins = pl.DataFrame({"start": [at + number * length for number in range(settings.bins)]})
    table = described.join(
        bins.with_columns(end=pl.col("start") + length), how="cross", maintain_order="left_right"
    ).with_columns(**{name: part.ravel() for name, part in found.items()})
    withheld = np.count_nonzero(np.bincount(past.stream)) - len(streams) + arrivals.closed_places
    return Flow(table, int(withheld), settings.min_people)


def check_reach(at: datetime, earliest: datetime, latest: datetime) -> None:
    """Refuse a time that has no visit in the year before it."""
    if at <= earliest:
        raise InputError(
            f"No visit starts before {at:%F %R} UTC. Choose a time after {earliest:%F %R}."
        )
    if at - latest > MEMORY:
        raise InputError(
            f"The last visit was on {latest:%F}, over a year before {at:%F}. "
            "Choose an earlier time, or add later visits."
        )
