"""One batch of queries answered, and the answers laid out as frames."""

from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext import timing
from wherenext.arrays import NONE, Floats
from wherenext.models.ranking import Ranking
from wherenext.prediction.explaining import explain
from wherenext.prediction.hiding import rank_shown
from wherenext.prediction.learning import Fitted
from wherenext.prediction.reasons import Reason
from wherenext.prediction.steps import look_ahead
from wherenext.query import NextQuery
from wherenext.signals.memory import MAX_CANDIDATES
from wherenext.signals.needs import Batch
from wherenext.signals.world import World
from wherenext.tables import instants
from wherenext.timing.arriving import MIXED

#: The columns of the 80% intervals, as low, expected and high.
TIMES = tuple(
    f"{event}{edge}" for event in ("start", "departure") for edge in ("_low", "", "_high")
)
ARRIVALS = ("arrival_low", "arrival", "arrival_high")


class Forecast(NamedTuple):
    ranking: Ranking
    times: Floats | None  # a row for each query, a column for each of TIMES
    arrivals: Floats | None  # as query by rank by ARRIVALS
    reasons: list[list[Reason]] | None  # for each listed place
    later: list[pl.DataFrame]


def forecast(batch: Batch, world: World, fitted: Fitted, query: NextQuery) -> Forecast:
    """Answer a batch."""
    model, top, times, arrivals = fitted.model, min(query.top, MAX_CANDIDATES), None, None
    ranking = rank_shown(batch, world, model, max(top, MIXED), query.moves_only)
    if fitted.timing is not None:
        when = timing.schedule(fitted.timing, batch, world.around.calendar, ranking)
        times, arrivals = (
            np.hstack([when.start, when.departure]).round(),
            when.arrival[:, :top].round(),
        )
    ranking = ranking.first(top)
    why = explain(batch, world, model, ranking.candidate) if query.explain else None
    later = []
    if query.steps > 1:
        later = list(look_ahead(batch, world, model, query.steps, top, query.moves_only))
    return Forecast(ranking, times, arrivals, why, later)


def to_frames(parts: list[Forecast]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a row for each listed place, with its query's number, and a row for each query."""
    ranking = Ranking.joined([part.ranking for part in parts])
    query, position = np.nonzero(ranking.place != NONE)
    listed = pl.DataFrame(
        {
            "query": query,
            "rank": position + 1,
            "place": ranking.place[query, position],
            "probability": ranking.probability[query, position],
        }
    )
    if parts[0].arrivals is not None:
        arrivals = np.concatenate([part.arrivals for part in parts])[query, position]
        listed = listed.with_columns(**dict(zip(ARRIVALS, map(instants, arrivals.T), strict=True)))
    if parts[0].reasons is not None:
        why = ["; ".join(map(str, each)) for part in parts for each in part.reasons or ()]
        listed = listed.with_columns(reasons=pl.Series(why, dtype=pl.String))
    if parts[0].later:
        frames, before = [listed.with_columns(step=1)], 0
        for part in parts:
            frames += [frame.with_columns(pl.col("query") + before) for frame in part.later]
            before += len(part.ranking.place)
        listed = pl.concat(frames, how="diagonal_relaxed").sort("query", "step", "rank")
        listed = listed.select("step", pl.exclude("step"))
    per_query = pl.DataFrame({"somewhere_new": ranking.somewhere_new})
    if parts[0].times is not None:
        times = np.concatenate([part.times for part in parts])
        per_query = per_query.with_columns(**dict(zip(TIMES, map(instants, times.T), strict=True)))
    return listed, per_query
