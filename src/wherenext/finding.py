"""From any source to a diary. It imports no model, so finding visits starts quickly."""

import functools
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from wherenext.errors import InputError
from wherenext.evaluation.splits import SplitLike, as_split, is_training, split_visits
from wherenext.personal import is_personal, refuse_claims
from wherenext.places import Diary, Observed, PlaceSettings, observe, settle
from wherenext.prediction import sources
from wherenext.readers import Source

if TYPE_CHECKING:
    from wherenext.prediction.predictor import Predictor


def find_diary(
    source: "Source | Predictor",
    places: PlaceSettings | None,
    split: SplitLike | None = None,
    for_updates: bool = False,
) -> Diary:
    """Return the visits and trips, and no summary of the places."""
    held = sources.predictor_in(source)
    places = sources.place_settings(places, held)
    if held is not None and split is None:
        return replace(held.diary, visits=held.history.visits)
    if split is not None:
        return split_diary(held or source, places, split)[0]
    observed = _observe(source, places, for_updates)
    return settle(observed, places, is_training(observed.visits))


def split_diary(
    source: "Source | Predictor", places: PlaceSettings, split: SplitLike | None
) -> tuple[Diary, str]:
    """Return the diary with a role for each visit, and how it was split."""
    chosen, held = as_split(split), sources.predictor_in(source)
    history = held.unplaced_history if held else source
    return split_visits(_observe(history, places), places, chosen)


def _observe(
    source: "Source | Predictor", places: PlaceSettings, for_updates: bool = False
) -> Observed:
    observed = observe(sources.read(source), places, for_updates)
    owners = functools.cache(lambda: {*observed.tails["user"], *_owners(observed.visits)})
    refuse_claims(observed.visits, lambda user: user in owners())
    if observed.visits.is_empty():
        raise InputError(
            f"The input holds no visit: nobody stays within {places.radius_m:g} m for "
            f"{places.min_stay.total_seconds() / 60:g} minutes. Give a longer history, or change "
            "`radius_m=` or `min_stay=`."
        )
    return observed


def _owners(visits: pl.DataFrame) -> pl.Series:
    """Return the people who have personal places, or will have."""
    return visits.filter(is_personal().fill_null(True))["user"].unique()
