"""What the replay offers a model, as one table for a learner that runs outside it."""

import logging

import numpy as np
import polars as pl

from wherenext.errors import InputError
from wherenext.evaluation.outside import identified
from wherenext.evaluation.splits import is_training
from wherenext.evaluation.ways import Way
from wherenext.models.base import Training
from wherenext.places import Diary
from wherenext.signals.needs import Batch, Needs
from wherenext.signals.world import Context, World

MAX_QUERIES = 20_000

_log = logging.getLogger(__name__)


def candidate_table(
    diary: Diary, context: Context, needs: Needs, way: Way, max_queries: int
) -> pl.DataFrame:
    """Return a row for each candidate of the held-out visits and of some training visits."""
    is_trained = is_training(diary.visits).to_numpy()
    if not is_trained.any():
        raise InputError("No visit is for training. Give more data or another split.")
    world = World(diary.visits, context, needs, is_trained, diary.trips)
    world.window, training = way.window, np.flatnonzero(is_trained)
    is_asked = diary.visits["role"].is_in(["valid", "test"]).fill_null(False).to_numpy().copy()
    is_asked[Training(world, training).sample(training, max_queries)] = True
    if len(training) > max_queries:
        counts = f"{max_queries:,} of {len(training):,}"
        _log.info("The table samples %s training visits. Raise `max_queries=` for more.", counts)
    rows = np.flatnonzero(is_asked)
    asked = identified(diary.visits, rows).select("visit", "user", pl.col("role").cast(pl.String))
    found = pl.concat(world.map(_rows, way.ask(world, rows, training), label="Listing candidates"))
    return (
        asked[np.searchsorted(rows, found["row"])]
        .with_columns(place=context.places.decode(found["place"].to_numpy()))
        .hstack(found.drop("row", "place"))
    )


def _rows(batch: Batch) -> pl.DataFrame:
    keys = {"row": batch.queries.row[batch.query], "place": batch.place}
    signals = {name: batch.values[:, column].copy() for name, column in batch.columns.items()}
    return pl.DataFrame(keys | {"is_target": batch.is_target()} | signals)
