"""Keeps the places that people have hidden out of their answers.

Such a place is still visited and still scored, so its chance is part of "none of these".
"""

import numpy as np
import polars as pl

from wherenext.arrays import NONE, Flags, Ints
from wherenext.models.base import Model
from wherenext.models.ranking import Ranking, rank
from wherenext.places import Diary, edits
from wherenext.signals.memory import MAX_CANDIDATES
from wherenext.signals.needs import Batch
from wherenext.signals.world import Context, World


def hidden_places(diary: Diary) -> pl.DataFrame:
    """Return the user and place of each."""
    return edits.stated(diary).filter("hidden")["user", "place"]


def hidden_keys(diary: Diary, context: Context) -> Ints:
    """Return them as `World.hidden` holds them."""
    users, places = hidden_places(diary)
    return context.users.encode(users) << 32 | context.places.encode(places)


def is_hidden(world: World, users: Ints, places: Ints) -> Flags:
    """Tell whether each person has hidden each place, by their codes."""
    return np.isin(users << 32 | places, world.hidden)


def rank_shown(batch: Batch, world: World, model: Model, top: int, moves_only: bool) -> Ranking:
    """Rank a batch, and list the best places that are not hidden."""
    if not len(world.hidden):
        return rank(batch, model, top, moves_only)
    every = rank(batch, model, min(top + len(world.hidden), MAX_CANDIDATES), moves_only)
    hidden = is_hidden(world, batch.queries.user[:, None], every.place)
    shown_first = np.argsort(hidden, axis=1, kind="stable")[:, :top]
    blanked = zip(every[:3], (NONE, NONE, 0), strict=True)
    candidate, place, probability = (
        np.take_along_axis(np.where(hidden, blank, column), shown_first, axis=1)
        for column, blank in blanked
    )
    return Ranking(candidate, place, probability, every.somewhere_new)
