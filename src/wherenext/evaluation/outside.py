"""Checks an outside model's predictions, and turns them into the lists that are scored."""

import logging
from collections.abc import Iterator

import numpy as np
import polars as pl

from wherenext.arrays import NONE, Floats, Ints
from wherenext.errors import InputError
from wherenext.tables import with_visit_ids
from wherenext.vocabulary import Vocabulary

#: Rounding may take a list's probabilities this far over 1.
_ROUNDING = 0.01

_PLACE, _PROBABILITY = pl.col("place"), pl.col("probability")
_LIST = ("model", "visit")
_log = logging.getLogger(__name__)


def identified(visits: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    """Return some of the visits, each with the id that outside lists call it by."""
    chosen = with_visit_ids(visits)[rows]
    if chosen["visit"].n_unique() < chosen.height:
        raise InputError("Two targets share a visit id. Make ids unique, or drop that column.")
    return chosen


def outside_lists(
    predictions: pl.DataFrame,
    visit_ids: pl.Series,
    known: pl.Series,
    places: Vocabulary,
    depth: int,
) -> Iterator[tuple[str, Ints, Floats]]:
    """Yield each model's name, places and probabilities. A target that it leaves out is a miss.

    `known` holds the place of every visit in the experiment.
    """
    if predictions.is_empty():
        raise InputError("The predictions to score have no rows. Give visit, rank and place.")
    targets = visit_ids.to_frame("visit").with_row_index("target")
    rows = _completed(predictions).join(targets, on="visit", how="left", maintain_order="left")
    _check(rows, known)
    for (model,), own in rows.group_by("model", maintain_order=True):
        if absent := len(visit_ids) - own["target"].n_unique():
            _log.info("%s gives no prediction for %d targets; they are misses.", model, absent)
        listed = own.filter(_PLACE.is_not_null() & (pl.col("rank") <= depth))
        cell = listed["target"].to_numpy(), listed["rank"].to_numpy() - 1
        place = np.full((len(visit_ids), depth), NONE)
        probability = np.full(place.shape, np.nan)
        place[cell], probability[cell] = places.encode(listed["place"]), listed["probability"]
        yield str(model), place, probability


def _completed(predictions: pl.DataFrame) -> pl.DataFrame:
    """Give every row a model, a probability, which may be null, and a rank."""
    defaults = {"model": pl.lit(None, pl.String), "probability": pl.lit(None, pl.Float64)}
    rows = predictions.with_columns(
        **{name: value for name, value in defaults.items() if name not in predictions.columns}
    ).with_columns(pl.col("model").fill_null("outside"))
    if "rank" in rows.columns:
        return rows
    # Ties go by the place's id, since the order of the rows may follow the answers.
    merit = "score" if "score" in rows.columns else "probability"
    place_in_list = pl.struct(-pl.col(merit).fill_null(-np.inf), _PLACE).rank("ordinal")
    return rows.with_columns(rank=place_in_list.over(_LIST).cast(pl.Int64))


def _check(rows: pl.DataFrame, known: pl.Series) -> None:
    listed = rows.filter(_PLACE.is_not_null())
    _refuse(
        rows.filter(pl.col("target").is_null()),
        "name the visit {visit!r}, which is not a target. Give only the rows of the role that is "
        "scored, with the table and split that they were made for.",
    )
    _refuse(
        listed.filter(~_PLACE.is_in(known.unique().implode())),
        "name the place {place!r}, which no visit has. Use the ids of the table of visits, or "
        "leave the place empty to count it as a miss.",
    )
    _refuse(
        listed.filter(pl.struct(*_LIST, "rank").is_duplicated()),
        "repeat a rank for visit {visit!r}. Number each target's places 1, 2, 3...",
    )
    _refuse(
        listed.filter(pl.struct(*_LIST, "place").is_duplicated()),
        "repeat the place {place!r} for visit {visit!r}. List each place once.",
    )
    _refuse(
        rows.filter(~_PROBABILITY.is_between(0, 1)),
        "give visit {visit!r} a probability of {probability}. Keep it from 0 to 1, or call the "
        "column score.",
    )
    _refuse(
        rows.filter(_PROBABILITY.sum().over(_LIST) > 1 + _ROUNDING),
        "give visit {visit!r} probabilities that add up to over 1. Normalise them, or call the "
        "column score.",
    )


def _refuse(wrong: pl.DataFrame, problem: str) -> None:
    if wrong.height:
        raise InputError("The predictions " + problem.format(**wrong.row(0, named=True)))
