"""Turns an outside model's predictions into the ranked lists that the metrics take."""

import logging
from collections.abc import Iterator

import numpy as np
import polars as pl

from wherenext.arrays import NONE, Floats, Ints
from wherenext.errors import InputError
from wherenext.evaluation.metrics import LISTED
from wherenext.vocabulary import Vocabulary

_log = logging.getLogger(__name__)


def outside_lists(
    predictions: pl.DataFrame, visit_ids: pl.Series, places: Vocabulary
) -> Iterator[tuple[str, Ints, Floats]]:
    """Yield each model's name, places and probabilities. A target that it leaves out is a miss."""
    if predictions.is_empty():
        raise InputError("The predictions to score have no rows. Give visit, rank and place.")
    defaults = {"model": pl.lit("outside"), "probability": pl.lit(None, pl.Float64)}
    rows = predictions.with_columns(
        **{name: value for name, value in defaults.items() if name not in predictions.columns}
    )
    targets = visit_ids.to_frame("visit").with_row_index("target")
    rows = rows.join(targets, on="visit", how="left", maintain_order="left")
    if rows["target"].has_nulls():
        stray = rows.filter(pl.col("target").is_null())["visit"][0]
        raise InputError(
            f"The predictions name the visit {stray!r}, which is not a target. "
            "Score them on the table and split that they were made for."
        )
    for (model,), own in rows.group_by(pl.col("model").fill_null("outside"), maintain_order=True):
        if absent := len(visit_ids) - own["target"].n_unique():
            _log.info("%s gives no prediction for %d targets; they are misses.", model, absent)
        listed = own.filter(pl.col("place").is_not_null() & (pl.col("rank") <= LISTED))
        wrong = listed.filter((pl.col("rank") < 1) | pl.struct("target", "rank").is_duplicated())
        if wrong.height:
            raise InputError(
                f"The ranks for visit {wrong['visit'][0]!r} repeat or start below 1. "
                "Number each target's places 1, 2, 3..."
            )
        cell = listed["target"].to_numpy(), listed["rank"].to_numpy() - 1
        place = np.full((len(visit_ids), LISTED), NONE)
        probability = np.full(place.shape, np.nan)
        place[cell], probability[cell] = places.encode(listed["place"]), listed["probability"]
        yield str(model), place, probability
