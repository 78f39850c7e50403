"""One batch of queries answered, and the answers laid out as a frame or as plain values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wherenext import timing
from wherenext.arrays import NONE, Floats
from wherenext.errors import InputError
from wherenext.models.base import Model
from wherenext.models.ranking import Ranking, rank
from wherenext.prediction import reasons
from wherenext.prediction.ledger import DETAILS, Details
from wherenext.prediction.steps import MAX_STEPS, look_ahead
from wherenext.signals.memory import MAX_CANDIDATES
from wherenext.signals.needs import Batch
from wherenext.signals.world import World
from wherenext.tables import instants
from wherenext.vocabulary import Vocabulary

#: The columns of the 80% intervals, as low, expected and high.
TIMES = tuple(
    f"{event}{edge}" for event in ("start", "departure") for edge in ("_low", "", "_high")
)


@dataclass(frozen=True)
class Request:
    """What to say about each query."""

    top: int
    moves_only: bool = False
    explain: bool = False
    steps: int = 1

    def __post_init__(self) -> None:
        if self.top < 1:
            raise InputError(f"List at least one place (--top), not {self.top}.")
        if not 1 <= self.steps <= MAX_STEPS:
            raise InputError(f"Look from 1 to {MAX_STEPS} steps ahead (--steps), not {self.steps}.")


class Forecast(NamedTuple):
    ranking: Ranking
    times: Floats | None  # a row for each query, a column for each of TIMES
    reasons: list[list[str]] | None  # for each listed place
    later: list[pl.DataFrame]


def forecast(
    batch: Batch, world: World, model: Model, clock: dict[str, Any], request: Request
) -> Forecast:
    """Answer a batch. `clock` holds the timing weights, or nothing if the model has none."""
    top, times = min(request.top, MAX_CANDIDATES), None
    ranking = rank(batch, model, top, request.moves_only)
    if clock:
        when = timing.forecast(clock, batch.timeline, batch.queries, world.around.calendar)
        times = np.concatenate(when, axis=1).round()
    why = reasons.explain(batch, model, ranking.candidate) if request.explain else None
    later = []
    if request.steps > 1:
        later = list(look_ahead(batch, world, model, request.steps, top, request.moves_only))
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
        why = ["; ".join(phrases) for part in parts for phrases in part.reasons or ()]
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
    answer: Forecast, places: Vocabulary, details_of: Callable[[int], Details]
) -> dict[str, Any]:
    """Lay out the answer to a single query, without the cost of a frame."""
    ranking = answer.ranking
    codes = ranking.place[0].tolist()
    listed: list[dict[str, Any]] = [
        {"rank": number + 1, "place": place, "probability": probability}
        | dict(zip(DETAILS, details_of(codes[number]), strict=True))
        for number, probability in enumerate(ranking.probability[0].tolist())
        if codes[number] != NONE and (place := places.ids[codes[number]])
    ]
    for entry, phrases in zip(listed, answer.reasons or (), strict=False):
        entry["reasons"] = phrases
    times = [math.nan] * len(TIMES) if answer.times is None else answer.times[0].tolist()
    return {
        "places": listed,
        "none_of_these": max(1 - sum(entry["probability"] for entry in listed), 0.0),
        "somewhere_new": float(ranking.somewhere_new[0]),
        **dict(zip(TIMES, map(to_datetime, times), strict=True)),
    }


def to_datetime(seconds: float) -> datetime | None:
    return None if math.isnan(seconds) else datetime.fromtimestamp(seconds, UTC)
