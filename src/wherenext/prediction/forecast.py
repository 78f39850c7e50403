"""One batch of queries answered, and the answers laid out as a frame or as plain values."""

import math
from collections.abc import Callable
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
from wherenext.timing.arriving import MIXED
from wherenext.vocabulary import Vocabulary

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


def to_values(
    answer: Forecast,
    here: Ints,
    places: Vocabulary,
    details: Callable[[Ints], dict[str, list[Any]]],
) -> dict[str, Any]:
    """Lay out the answer to a single query, without the cost of a frame."""
    ranking = answer.ranking
    count = int((ranking.place[0] != NONE).sum())
    codes, probabilities = ranking.place[0, :count], ranking.probability[0, :count].tolist()
    columns: dict[str, Any] = {"rank": range(1, count + 1), "probability": probabilities}
    if answer.later:
        later = pl.concat(answer.later)
        codes = np.append(codes, later["place"])
        columns = {"step": [1] * count, **columns}
        columns = {name: [*first, *later[name]] for name, first in columns.items()}
    shown = np.append(codes, here[here != NONE])
    known = details(shown)
    columns |= {"place": [places.ids[code] for code in codes], **known}
    columns |= {name: [None] * len(codes) for name in ARRIVALS}
    listed = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False)]

    for place, reasons in zip(listed, answer.reasons or (), strict=False):
        place["reasons"] = reasons
    if answer.arrivals is not None:
        for place, arrival in zip(listed, answer.arrivals[0, :count].tolist(), strict=False):
            place.update(zip(ARRIVALS, map(to_datetime, arrival), strict=True))
    times = [math.nan] * len(TIMES) if answer.times is None else answer.times[0].tolist()
    called = (known[name][-1] for name in ("name", "label", "description"))
    return {
        "here": None if here[0] == NONE else places.ids[here[0]],
        "here_name": None if here[0] == NONE else next(filter(None, called), None),
        "places": listed,
        "none_of_these": max(1 - sum(probabilities), 0.0),
        "somewhere_new": float(ranking.somewhere_new[0]),
        **dict(zip(TIMES, map(to_datetime, times), strict=True)),
    }


def to_datetime(seconds: float) -> datetime | None:
    return None if math.isnan(seconds) else datetime.fromtimestamp(seconds, UTC)
