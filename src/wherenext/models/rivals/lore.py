"""LORE (Zhang et al. 2014): AMC times a kernel density, friends' visits and popularity.

Popularity is a factor because MDC-MCM's paper describes it so. Departures: each factor has a small
floor, or a place that no friend has visited could never be ranked; the coefficients are the
factors' exponents, all 1 in the method itself; the density weighs places by their visits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.geo import km_between
from wherenext.models.base import Training
from wherenext.models.rivals.amc import Amc
from wherenext.models.rivals.counts import blend, popularity
from wherenext.models.rivals.geography import Geography, kernel_density, position_of
from wherenext.models.rivals.neighbours import friendships
from wherenext.models.rivals.sparse_rows import Rows
from wherenext.models.terms import from_logs, over_maximum
from wherenext.signals.needs import Batch

_FLOOR = 1e-4


@dataclass
class Lore(Amc):
    """A product of sequential, geographical, social and popularity factors."""

    @property
    def untuned(self) -> dict[str, float]:
        return super().untuned | {"distance": 1.0, "friends": 1.0, "popularity": 1.0}

    def learn(self, training: Training) -> None:
        self.weights = Geography.learn(training)
        friends, home = friendships(training), _homes(training)
        km = km_between(
            *position_of(self.weights, home[friends.row()]),
            *position_of(self.weights, home[friends.column]),
        )
        km, farthest_km = np.nan_to_num(km), np.zeros(len(home))
        np.maximum.at(farthest_km, friends.row(), km)
        closeness = 1 - km / (1 + farthest_km[friends.row()])
        friends._replace(value=closeness).write(self.weights, "friends")

    def terms(self, batch: Batch) -> Sequence[Floats]:
        """Return the factors' logarithms. One that is zero for a whole query changes nothing."""
        friends = Rows.read(self.weights, "friends").take(batch.queries.user)
        factors = [
            *super().terms(batch),
            kernel_density(Geography.of(batch, self.weights)),
            blend(friends, batch.census.visits, batch),
            popularity(batch),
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
