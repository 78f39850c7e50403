"""The moves that were made between sites: an origin-destination table."""

import math
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from wherenext import privacy
from wherenext.errors import InputError
from wherenext.flow.arrivals import ENDS, Arrivals
from wherenext.flow.forecasting import Flow, check_reach
from wherenext.flow.listing import describe, touches
from wherenext.flow.traffic import gather, in_utc, whole_hour
from wherenext.tables import instants

_HOUR = timedelta(hours=1)


def observed(
    source: Any,
    *,
    at: datetime | None = None,
    days: int | None = None,
    bin_hours: int | None = None,
    site: str | None = None,
    **options: Any,
) -> Flow:
    """Count the moves between sites, the most made first. Every row needs `min_people` people.

    Args:
        at: The end of the period. By default, the whole hour after the last visit starts.
        days: Its length. By default it goes back to the first visit.
        bin_hours: Give a row to each bin of this length, back from `at`, and not to the period.
        site: Keep the moves from and to this site: where its visitors go next, and come from.

    The other arguments are those of `forecast`.
    """
    if days is not None and not (isinstance(days, int) and days > 0):
        raise InputError(f"`days=` takes a whole number from 1 up, not {days!r}.")
    at = in_utc(at)
    traffic = gather(source, options | {"moves": True, "hours": bin_hours, "bin_hours": bin_hours})
    settings, (earliest, latest) = traffic.settings, traffic.span(at)
    at = at or whole_hour(latest) + _HOUR
    check_reach(at, earliest, latest)
    hours = min(math.ceil((at - earliest) / _HOUR), 24 * days if days else math.inf)
    since = at - hours * _HOUR
    arrivals = Arrivals(replace(traffic, settings=replace(settings, people=False)), since, at)
    assert arrivals.pairs is not None

    events, bin_s = arrivals.events, ((bin_hours or hours) * _HOUR).total_seconds()
    start = at.timestamp() + (events.start - at.timestamp()) // bin_s * bin_s
    moves = pl.DataFrame({"stream": events.stream, "start": start, "user": events.user})
    moves = moves.with_columns(row=pl.struct("start", "stream").rank("dense").cast(pl.Int64) - 1)
    shown = privacy.crowded(moves["row"].to_numpy(), events.user, settings.min_people)
    rows = moves.group_by("row").agg(
        pl.first("stream", "start"),
        moves=pl.len().cast(pl.Int64),
        people=pl.n_unique("user").cast(pl.Int64),
    )
    kept = rows.filter(np.isin(rows["row"], shown)).sort("start", -pl.col("moves"), "stream")
    # Shares of all moves would give the withheld ones away, as the rest of a row and a column.
    kept = kept.hstack(arrivals.pairs[kept["stream"]]).with_columns(
        (pl.col("moves") / pl.sum("moves").over(end, "start")).alias(f"{end}_share") for end in ENDS
    )

    start = kept["start"].to_numpy()
    table = describe(traffic, arrivals, kept["stream"].to_numpy()).with_columns(
        start=instants(np.maximum(start, since.timestamp())), end=instants(start + bin_s)
    )
    table = table.hstack(kept.select("moves", "people", "^.*_share$"))
    if site is not None:
        table = table.filter(touches(table, str(site)))
    return Flow(table, rows.height - kept.height, settings.min_people)
