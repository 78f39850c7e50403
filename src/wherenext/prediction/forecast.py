"""One batch of queries answered, and the answers laid out as a frame or as plain values."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wherenext import timing
from wherenext.arrays import NONE, Floats, Ints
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
from wherenext.vocabulary import Vocabulary

#: The columns of the 80% intervals, as low, expected and high.
TIMES = tuple(
    f"{event}{edge}" for event in ("start", "departure") for edge in ("_low", "", "_high")
)


class Forecast(NamedTuple):
    ranking: Ranking
    times: Floats | None  # a row for each query, a column for each of TIMES
    reasons: list[list[Reason]] | None  # for each listed place
    later: list[pl.DataFrame]


def forecast(batch: Batch, world: World, fitted: Fitted, query: NextQuery) -> Forecast:
    """Answer a batch."""
    model, top, times = fitted.model, min(query.top, MAX_CANDIDATES), None
    ranking = rank_shown(batch, world, model, top, query.moves_only)
    if fitted.timing is not None:
        when = timing.forecast(fitted.timing, batch.timeline, batch.queries, world.around.calendar)
        times = np.concatenate(when, axis=1).round()
    why = explain(batch, world, model, ranking.candidate) if query.explain else None
    later = []
    if query.steps > 1:
        later = list(look_ahead(batch, world, model, query.steps, top, query.moves_only))
    return Forecast(ranking, times, why, later)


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


def to_values(
    answer: Forecast, places: Vocabulary, details: Callable[[Ints, Ints], dict[str, list[Any]]]
) -> dict[str, Any]:
    """Lay out the answer to a single query, without the cost of a frame."""

    def entries(ranks: Iterable[int], codes: Ints, probabilities: Floats) -> list[dict[str, Any]]:
        columns = {
            "rank": ranks,
            "place": [places.ids[code] for code in codes],
            "probability": probabilities.tolist(),
            **details(np.zeros_like(codes), codes),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    ranking = answer.ranking
    count = int((ranking.place[0] != NONE).sum())
    listed = entries(range(1, count + 1), ranking.place[0, :count], ranking.probability[0, :count])
    for place, reasons in zip(listed, answer.reasons or (), strict=False):
        place["reasons"] = reasons
    none_of_these = max(1 - sum(place["probability"] for place in listed), 0.0)
    if answer.later:
        later = pl.concat(answer.later)
        ahead = entries(later["rank"], later["place"].to_numpy(), later["probability"].to_numpy())
        listed = [{"step": 1, **place} for place in listed]
        listed += [
            {"step": step, **place} for step, place in zip(later["step"], ahead, strict=True)
        ]
    times = [math.nan] * len(TIMES) if answer.times is None else answer.times[0].tolist()
    return {
        "places": listed,
        "none_of_these": none_of_these,
        "somewhere_new": float(ranking.somewhere_new[0]),
        **dict(zip(TIMES, map(to_datetime, times), strict=True)),
    }


def to_datetime(seconds: float) -> datetime | None:
    return None if math.isnan(seconds) else datetime.fromtimestamp(seconds, UTC)
