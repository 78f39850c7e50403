"""Gives each visit a role: learned from, only absorbed, or scored."""

import logging
from dataclasses import replace
from datetime import datetime

import polars as pl

from wherenext.errors import InputError
from wherenext.places import Diary, Observed, PlaceSettings, settle
from wherenext.readers import parse_time
from wherenext.tables import INSTANT, VISITS

Split = float | str | datetime

DEFAULT_SHARE = 0.8
PER_USER = "per-user:"

_log = logging.getLogger(__name__)


def has_roles(visits: pl.DataFrame) -> bool:
    return visits["role"].null_count() < visits.height


def is_training(visits: pl.DataFrame) -> pl.Series:
    """Mark the rows to learn from: those with the role `train`, or all if none has a role."""
    return visits["role"].eq_missing("train") | (not has_roles(visits))


def boundary(split: Split | None) -> tuple[pl.Expr, str]:
    """Return the instant at which testing starts, null for never, and a description of it."""
    text = str(DEFAULT_SHARE if split is None else split).strip()
    try:
        share = float(text.removeprefix(PER_USER))
    except ValueError:
        try:
            instant = parse_time(text)
        except InputError as error:
            raise InputError(
                f"Cannot read the split {text!r}. Use 0.8, per-user:0.8 or 2024-05-01T00:00Z."
            ) from error
        return pl.lit(instant).dt.convert_time_zone("UTC").cast(
            INSTANT
        ), f"at {instant.isoformat()}"
    if not 0 < share < 1:
        raise InputError(f"The share of visits to train on must be between 0 and 1, not {share:g}.")
    position = (pl.len() * share - 1e-9).ceil().cast(pl.Int64)
    instant_of = pl.col("start").sort().get(position, null_on_oob=True)
    if text.startswith(PER_USER):
        description = f"each person's first {share:.0%} trains, so shared weights overlap in time"
        return instant_of.over("user"), description
    return instant_of, f"one instant for everybody, with {share:.0%} of visits before it"


def split_visits(
    observed: Observed, settings: PlaceSettings, split: Split | None
) -> tuple[Diary, str]:
    """Return the visits with roles, at places found from the training rows, and how it was done.

    A stay that could still change at the boundary is `history`: learning from it would use fixes
    from after the boundary.
    """
    if has_roles(observed.visits):
        description = "the input's role column"
        if split is not None:
            _log.info("The input has a role column, which replaces the split.")
    else:
        instant, description = boundary(split)
        role = (
            pl.when(pl.col("start") >= pl.col("boundary"))
            .then(pl.lit("test"))
            .when(pl.col("boundary").is_null() | (pl.col("settled") < pl.col("boundary")))
            .then(pl.lit("train"))
            .otherwise(pl.lit("history"))
        )
        visits = observed.visits.with_columns(boundary=instant)
        visits = visits.with_columns(role=role.cast(VISITS["role"])).drop("boundary")
        observed = replace(observed, visits=visits)
    return settle(observed, settings, is_training(observed.visits)), description
