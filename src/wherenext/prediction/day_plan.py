"""Whereabouts for a batch of queries, as rows."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from wherenext import ahead, timing
from wherenext.arrays import NONE, Ints
from wherenext.models.base import Model
from wherenext.prediction.hiding import is_hidden
from wherenext.query import WhereaboutsQuery
from wherenext.signals.needs import Batch
from wherenext.signals.world import World
from wherenext.tables import instants

_INSTANTS_AT_ONCE = 20_000


def plan(
    batch: Batch,
    world: World,
    model: Model,
    waits: timing.Weights,
    blend: ahead.Blend,
    query: WhereaboutsQuery,
    wanted: Ints | None,
) -> tuple[pl.DataFrame, int]:
    """Return query, time, rank, place and probability, and how many queries the batch had.

    `wanted` is the one place to list for each person, by their code.
    """
    times = batch.queries.now[:, None] + query.steps_s
    parts = [
        ahead.locate(batch, some, model, waits, blend, world.around.calendar)
        for some in np.array_split(times, times.size // _INSTANTS_AT_ONCE + 1, axis=1)
    ]
    place, probability = (np.concatenate(columns, axis=1) for columns in zip(*parts, strict=True))
    hidden = is_hidden(world, batch.queries.user[:, None, None], place)
    probability[..., 0] += (probability * hidden).sum(axis=-1)
    probability[hidden] = 0

    if wanted is None:
        order = np.argsort(-probability, axis=-1, kind="stable")[..., : query.top]
        place, probability = (np.take_along_axis(one, order, -1) for one in (place, probability))
        whose, when, position = listed = np.nonzero(probability)
        columns = {"rank": position + 1, "place": place[listed], "probability": probability[listed]}
    else:
        own = wanted[batch.queries.user][:, None, None]
        there = (probability * ((place == own) & (own != NONE))).sum(axis=-1)
        whose, when = np.indices(there.shape).reshape(2, -1)
        rank = (probability > there[..., None]).sum(axis=-1) + 1
        columns = {"rank": rank.ravel(), "place": own[whose, 0, 0], "probability": there.ravel()}
    rows = pl.DataFrame({"query": whose, "time": instants(times[whose, when]), **columns})
    return rows, batch.queries.size


def joined(parts: Iterable[tuple[pl.DataFrame, int]]) -> pl.DataFrame:
    """Join the rows of consecutive batches, numbering their queries through."""
    frames, before = [], 0
    for rows, size in parts:
        frames.append(rows.with_columns(pl.col("query") + before))
        before += size
    return pl.concat(frames)


def with_anybody(table: pl.DataFrame) -> pl.DataFrame:
    """Add the chance at each time that any of the people is there, taking them as independent."""
    anybody = table.group_by("time").agg(probability=1 - (1 - pl.col("probability")).product())
    return pl.concat([table, anybody.sort("time")], how="diagonal")
