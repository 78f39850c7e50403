"""Places several visits ahead, by a beam search that replays imagined visits.

Each imagined visit takes as long to reach, and lasts as long, as the person's last real visit to
that place. Only the likeliest paths are followed, so later steps' probabilities are lower bounds.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from wherenext.arrays import NONE, Ints, offsets
from wherenext.models.base import Model
from wherenext.models.ranking import Ranking, rank
from wherenext.prediction.hiding import is_hidden
from wherenext.signals.needs import Batch
from wherenext.signals.timeline import Queries, Timeline
from wherenext.signals.world import World

BEAM = 8
_BRANCHES = 20


def look_ahead(
    batch: Batch, world: World, model: Model, steps: int, top: int, moves_only: bool
) -> Iterator[pl.DataFrame]:
    """Yield query, step, rank, place and probability for steps 2 to `steps`."""
    origin, chance = np.arange(batch.queries.size), np.ones(batch.queries.size)
    users = batch.queries.user
    for step in range(1, steps + 1):
        paths = _paths(rank(batch, model, max(top, _BRANCHES), moves_only), origin, chance)
        if step > 1:
            # A sum by group adds in any order, which would part equal places by chance.
            places = paths.group_by("query", "place", maintain_order=True).agg("probability")
            places = places.with_columns(pl.col("probability").list.sum())
            whose = users[places["query"].to_numpy()]
            places = places.filter(~is_hidden(world, whose, places["place"].to_numpy()))
            places = _likeliest(places, top)
            yield places.with_columns(step=step, rank=pl.col("place").cum_count().over("query"))
        beam = _likeliest(paths, BEAM)
        if step < steps:
            timeline, queries = _imagine(
                batch, world, beam["parent"].to_numpy(), beam["place"].to_numpy()
            )
            batch = world.replay(queries, timeline)
            origin, chance = beam["query"].to_numpy(), beam["probability"].to_numpy()


def _paths(ranking: Ranking, origin: Ints, chance: np.ndarray) -> pl.DataFrame:
    parent, position = np.nonzero(ranking.place != NONE)
    return pl.DataFrame(
        {
            "query": origin[parent],
            "parent": parent,
            "place": ranking.place[parent, position],
            "probability": chance[parent] * ranking.probability[parent, position],
        }
    )


def _likeliest(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    ordered = rows.sort("query", "probability", descending=[False, True], maintain_order=True)
    return ordered.filter(pl.col("place").cum_count().over("query") <= most)


def _imagine(batch: Batch, world: World, parent: Ints, place: Ints) -> tuple[Timeline, Queries]:
    """Copy each parent's visits, and add one to its place."""
    asked, real = batch.queries.take(parent), batch.timeline
    starts = offsets(asked.row - asked.first + 1)
    path = np.repeat(np.arange(len(parent)), np.diff(starts))
    source = np.arange(starts[-1]) - starts[path] + asked.first[path]
    added = starts[1:] - 1
    source[added] = np.maximum(asked.row - 1, 0)
    if not len(real.place):
        real = Timeline._make([*(np.zeros(1, column.dtype) for column in real[:-1]), real.points])
    same = np.flatnonzero((real.place[source] == place[path]) & asked.has_past[path])
    np.put(source, added[path[same]], source[same])
    like = source[added]

    timeline = real.take(source)
    gap = np.where(
        like > asked.first, real.start[like] - real.last_known((like - 1).clip(0)), 0
    ).clip(0)
    start = np.where(np.isnan(asked.at), asked.now + gap, asked.at)
    timeline.end[added[asked.ongoing] - 1] = asked.now[asked.ongoing]
    timeline.start[added], timeline.end[added] = start, start + real.end[like] - real.start[like]
    first_ever = added[~asked.has_past]  # a stranger's is modelled on nobody's
    timeline.end[first_ever], timeline.zone[first_ever] = np.nan, 0
    for rows in (added, added[asked.has_past] - 1):  # imagined trips have no points
        timeline.trip_stop[rows] = timeline.trip_first[rows]
    is_new = np.ones(len(parent), np.bool_)
    is_new[path[same]] = False
    for column in ("lat", "lon", "category"):
        getattr(timeline, column)[added[is_new]] = getattr(world.around.crowd, column)[
            place[is_new]
        ]
    timeline.place[added] = place
    return timeline, asked._replace(
        first=starts[:-1],
        row=starts[1:],
        now=timeline.last_known(added),
        at=np.full(len(parent), np.nan),
        ongoing=np.zeros(len(parent), np.bool_),
    )
