"""LORE (Zhang et al. 2014): AMC times a kernel density, friends' visits and popularity.

Popularity is a factor because MDC-MCM's paper describes it so. Departures: each factor has a small
floor, or a place that no friend has visited could never be ranked; the coefficients are the
factors' exponents, all 1 in the method itself; a friend weighs 1 / (1 + km between the homes).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.geo import km_between
from wherenext.models.base import Training
from wherenext.models.rivals.amc import Amc
from wherenext.models.rivals.geography import Geography, kernel_density, position_of
from wherenext.models.rivals.lookups import by_code
from wherenext.models.rivals.neighbours import check_ins, friendships
from wherenext.models.rivals.sparse_rows import Rows, blend
from wherenext.models.terms import from_logs, lacking, over_maximum
from wherenext.signals.needs import Batch

_FLOOR = 1e-4


@dataclass
class Lore(Amc):
    """A product of sequential, geographical, social and popularity factors."""

    @property
    def untuned(self) -> dict[str, float]:
        return super().untuned | {"distance": 1.0, "friends": 1.0, "popularity": 1.0}

    def absent(self, training: Training) -> list[str]:
        return lacking(training)

    def learn(self, training: Training) -> None:
        self.weights = Geography.learn(training)
        super().learn(training)
        counts, friends = check_ins(training), friendships(training)
        home = _homes(training)
        km = km_between(
            *position_of(self.weights, home[friends.row()]),
            *position_of(self.weights, home[friends.column]),
        )
        friends._replace(value=1 / (1 + np.nan_to_num(km))).write(self.weights, "friends")
        Rows.of(counts).write(self.weights, "visits")
        self.weights["place_visits"] = counts.sum(axis=0)

    def terms(self, batch: Batch) -> Sequence[Floats]:
        """Return the factors' logarithms. One that is zero for a whole query changes nothing."""
        friends = Rows.read(self.weights, "friends").take(batch.queries.user)
        factors = [
            *super().terms(batch),
            kernel_density(Geography.of(batch, self.weights)),
            blend(friends, Rows.read(self.weights, "visits"), batch),
            by_code(self.weights["place_visits"], batch.place),
        ]
        return [np.log(over_maximum(batch, factor) + _FLOOR) for factor in factors]

    def score(self, batch: Batch) -> Floats:
        return from_logs(batch, super().score(batch))


def _homes(training: Training) -> Ints:
    """Return each person's most visited place. Of equals, it is the one that they visited first."""
    user, place = training.world.user[training.rows], training.world.timeline.place[training.rows]
    _, first, visits = np.unique((user << 32) | place, return_index=True, return_counts=True)
    ranked = first[np.lexsort((first, -visits))]
    people, best = np.unique(user[ranked], return_index=True)
    home = np.zeros(len(training.world.first), np.int64)
    home[people] = place[ranked[best]]
    return home
