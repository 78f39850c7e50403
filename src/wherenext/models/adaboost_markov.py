"""Adaboost-Markov (Wang et al., Sensors 2019): Markov orders fused with boosted weights.

Two departures from the paper. Its two-class weight (Eq. 15) is negative once the error passes 0.5,
which is usual here, so the multi-class weight of SAMME replaces it. And errors are measured in the
replay, each visit predicted from those before it: on the counted transitions themselves, high
orders would look perfect.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wherenext.arrays import Flags, Floats, Ints
from wherenext.models.base import Training
from wherenext.models.markov import EqualMarkov
from wherenext.models.ranking import best
from wherenext.signals.needs import Batch


@dataclass
class AdaboostMarkov(EqualMarkov):
    """Weighs each order, per person, by its errors on the visits that lower orders missed."""

    name = "adaboost-markov"

    def fit(self, training: Training) -> None:
        world, people = training.world, len(training.world.first)
        user, place = world.user[training.rows], world.timeline.place[training.rows]
        places = np.bincount(np.unique((user << 32) | place) >> 32, minlength=people)
        queries = world.ask(training.rows[training.rows > world.first[user]])
        missed = np.hstack(list(world.map(_misses, queries, self, label="Boosting")))
        self.weights = {"user_alpha": boost(missed, queries.user, places)}

    def score(self, batch: Batch) -> Floats:
        alpha, user = self.weights["user_alpha"], batch.queries.user
        known = (user >= 0) & (user < len(alpha))
        weights = np.zeros((len(user), self.max_order))
        weights[known] = alpha[user[known]]
        shares = self.shares(batch)
        fused = (shares * weights[batch.query].T).sum(axis=0)
        return np.asarray(np.where(batch.total(fused) > 0, fused, shares.sum(axis=0)))

    def describe(self) -> dict[str, Any]:
        alpha = self.weights["user_alpha"]
        return {"mean alpha by order": alpha.mean(axis=0).round(3).tolist()}


def _misses(batch: Batch, model: AdaboostMarkov) -> Flags:
    """Tell, for each order and query, whether that chain alone is wrong. No match is a miss."""
    is_target = batch.is_target()
    hits = []
    for shares in model.shares(batch):
        choice = best(batch, shares)
        hits.append(is_target[choice] & (shares[choice] > 0))
    return ~np.array(hits)


def boost(missed: Flags, user: Ints, places: Ints) -> Floats:
    """Return each person's alpha for each order (Eqs. 13-17), given how many places they have."""
    people = len(places)
    samples = np.maximum(np.bincount(user, minlength=people), 1)
    weight = 1 / samples[user]
    alpha = np.zeros((people, len(missed)))
    for order, wrong in enumerate(missed):
        error = np.bincount(user, weight * wrong, people)
        # No error at all counts as half a sample's worth, which keeps alpha finite.
        odds = (1 - error).clip(0) / np.maximum(error, 0.5 / samples)
        alpha[:, order] = np.log(np.maximum(odds * (places - 1), 1))
        weight = weight * np.exp(alpha[user, order] * wrong)
        weight /= np.bincount(user, weight)[user]
    return alpha
