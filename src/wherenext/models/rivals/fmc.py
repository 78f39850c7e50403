"""FMC, which is FPMC-LR (Cheng et al. 2013): a factorised first-order chain within a region.

Departures: the last visit stands for the last basket; negatives come from the target's own map
cell; and places outside the region are marked down by a tuned amount, not left out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints, Singles
from wherenext.compiled import inner, kernel
from wherenext.errors import InputError
from wherenext.geo import METRES_PER_DEGREE, km_between
from wherenext.models.base import Training
from wherenext.models.rivals.geography import Geography, position_of
from wherenext.models.rivals.lookups import by_code
from wherenext.models.rivals.rival import Rival
from wherenext.models.terms import arrivals, from_logs
from wherenext.signals.needs import Batch

REGION_KM = 40.0
_LEARNING_RATE, _SHRINKAGE, _FIRST_SPREAD = 0.05, 0.03, 0.1


class Factors(NamedTuple):
    """A score is `user_taste @ place_appeal + place_from @ place_to`."""

    user_taste: Singles
    place_appeal: Singles
    place_from: Singles
    place_to: Singles


@dataclass
class Fmc(Rival):
    """Person-place and place-place factors, learned by ranking each visit above a nearby place."""

    factors: int = 32
    epochs: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(count, int) and count > 0 for count in (self.factors, self.epochs)):
            raise InputError("The factors and epochs of fmc must be whole numbers from 1 up.")

    @property
    def untuned(self) -> dict[str, float]:
        return {"taste": 1.0, "sequence": 1.0, "distance": 4.0}

    def learn(self, training: Training) -> None:
        world, rows, random = training.world, arrivals(training), np.random.default_rng(0)
        self.weights = Geography.learn(training)
        user, origin, target = world.user[rows], *world.timeline.place[[rows - 1, rows]]
        # In the order of the training rows, so that no later visit can change the random draws.
        visited = world.timeline.place[training.rows]
        places = visited[np.sort(np.unique(visited, return_index=True)[1])]
        number = np.zeros(len(world.context.places), np.int64)
        number[places] = np.arange(len(places))
        by_cell, low, high = _cells(*position_of(self.weights, places))
        low, high, nearby = low[number[target]], high[number[target]], places[by_cell]

        def first_guess(size: int, codes: Ints) -> Singles:
            table = np.zeros((size, self.factors), np.float32)
            table[codes] = random.normal(0, _FIRST_SPREAD, (len(codes), self.factors))
            return table

        factors = Factors(
            first_guess(len(world.first), np.unique(user)),
            *(first_guess(len(world.context.places), places) for _ in range(3)),
        )
        for _ in range(self.epochs):
            order, negative = random.permutation(len(rows)), nearby[random.integers(low, high)]
            _descend(factors, user[order], origin[order], target[order], negative[order])
        self.weights.update(factors._asdict())

    def terms(self, batch: Batch) -> Sequence[Floats]:
        queries, geography = batch.queries, Geography.of(batch, self.weights)
        has_past = queries.has_past
        last = batch.timeline.take(queries.row[has_past] - 1)
        origin, lat, lon = np.full(queries.size, -1), *np.full((2, queries.size), np.nan)
        origin[has_past], lat[has_past], lon[has_past] = last.place, last.lat, last.lon

        def affinity(asking: str, codes: Ints, asked: str) -> Floats:
            left = by_code(self.weights[asking], codes)[batch.query]
            right = by_code(self.weights[asked], batch.place)
            return np.asarray((left * right).sum(axis=1), np.float64)

        spots = geography.candidates
        km = km_between(lat[batch.query], lon[batch.query], spots.lat, spots.lon)
        return [
            affinity("user_taste", queries.user, "place_appeal"),
            affinity("place_from", origin, "place_to"),
            np.where(km > REGION_KM, -1.0, 0.0),
        ]

    def score(self, batch: Batch) -> Floats:
        return from_logs(batch, super().score(batch))


def _cells(lat: Floats, lon: Floats) -> tuple[Ints, Ints, Ints]:
    """Order places by map cell, and give each place the range that its cell has in that order.

    Places with no coordinates share a cell. One that is alone in its cell gets the whole range.
    """
    size_deg = REGION_KM * 1000 / METRES_PER_DEGREE
    north = np.floor(lat / size_deg)
    east = np.floor(lon * np.cos(np.radians(north * size_deg)) / size_deg)
    cell = np.nan_to_num(north * 2**16 + east, nan=np.inf)
    order = np.argsort(cell, kind="stable")
    low, high = np.searchsorted(cell[order], cell), np.searchsorted(cell[order], cell, "right")
    is_alone = high - low == 1
    return order, np.where(is_alone, 0, low), np.where(is_alone, len(cell), high)


@inner
def _lead(asking: Singles, better: Singles, worse: Singles) -> float:
    lead = 0.0
    for factor in range(len(asking)):
        lead += asking[factor] * (better[factor] - worse[factor])
    return lead


@inner
def _widen(asking: Singles, better: Singles, worse: Singles, error: float) -> None:
    for factor in range(len(asking)):
        ask, good, bad = asking[factor], better[factor], worse[factor]
        asking[factor] += _LEARNING_RATE * (error * (good - bad) - _SHRINKAGE * ask)
        better[factor] += _LEARNING_RATE * (error * ask - _SHRINKAGE * good)
        worse[factor] -= _LEARNING_RATE * (error * ask + _SHRINKAGE * bad)


@kernel
def _descend(factors: Factors, user: Ints, origin: Ints, target: Ints, negative: Ints) -> None:
    """Take one step down the pairwise ranking loss for each visit."""
    tastes, appeals, origins, targets = factors
    for step in range(len(user)):
        good, bad = target[step], negative[step]
        if good != bad:
            taste = (tastes[user[step]], appeals[good], appeals[bad])
            sequence = (origins[origin[step]], targets[good], targets[bad])
            error = 1 / (1 + math.exp(_lead(*taste) + _lead(*sequence)))
            _widen(*taste, error)
            _widen(*sequence, error)
