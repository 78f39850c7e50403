"""How near a candidate is to the places where a person has been. NaN with no coordinates."""

import math
from typing import Any, NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints, offsets
from wherenext.compiled import inner, kernel
from wherenext.geo import haversine_m
from wherenext.models.base import Training
from wherenext.models.rivals.lookups import by_code, latest_visits
from wherenext.models.terms import distance_exponent, steps_km
from wherenext.signals.needs import Batch

_LEAST_BANDWIDTH_KM = 0.1


class Spots(NamedTuple):
    """Some points for each query."""

    starts: Ints
    lat: Floats
    lon: Floats


class Geography(NamedTuple):
    """The candidates of a batch, and the distinct places of each query's latest visits."""

    candidates: Spots
    haunts: Spots
    visits: Floats  # to each haunt

    @staticmethod
    def learn(training: Training) -> dict[str, Any]:
        """Return the weights that `of` reads: where places are, and the distance law."""
        timeline = training.world.timeline
        rows = training.rows[~np.isnan(timeline.lat[training.rows])]
        places, first = np.unique(timeline.place[rows], return_index=True)
        position = np.zeros((len(training.world.context.places), 3))
        position[places, 0], position[places, 1] = (
            timeline.lat[rows[first]],
            timeline.lon[rows[first]],
        )
        position[places, 2] = 1  # is known, which `forget` and `by_code` leave at 0
        exponent = distance_exponent(steps_km(training))
        return {"place_position": position, "exponent": np.array([exponent])}

    @staticmethod
    def of(batch: Batch, weights: dict[str, Any]) -> "Geography":
        """Locate the candidates from the person's own visits, or else from other people's."""
        timeline, (query, rows) = batch.timeline, latest_visits(batch)
        is_located = ~np.isnan(timeline.lat[rows])
        rows, query = rows[is_located], query[is_located]
        keys, first, visits = np.unique(
            (query << 32) | timeline.place[rows], return_index=True, return_counts=True
        )
        sizes = np.bincount(query[first], minlength=batch.queries.size)
        own_lat, own_lon = timeline.lat[rows[first]], timeline.lon[rows[first]]
        by_time = np.argsort(first)  # so that sums do not turn on how places are numbered
        haunts = Spots(offsets(sizes), own_lat[by_time], own_lon[by_time])

        lat, lon = position_of(weights, batch.place)
        is_newer = np.isnan(lat) & by_code(batch.census.is_shared, batch.place)
        crowd, newer = batch.around.crowd, batch.place[is_newer]
        lat[is_newer], lon[is_newer] = crowd.lat[newer], crowd.lon[newer]
        wanted = (batch.query << 32) | batch.place
        haunt = np.searchsorted(keys, wanted)
        is_haunt = np.append(keys, -1)[haunt] == wanted
        lat[is_haunt], lon[is_haunt] = own_lat[haunt[is_haunt]], own_lon[haunt[is_haunt]]
        return Geography(Spots(batch.starts, lat, lon), haunts, visits[by_time].astype(np.float64))


def position_of(weights: dict[str, Any], place: Ints) -> tuple[Floats, Floats]:
    """Return where places were in the training visits."""
    lat, lon, is_known = by_code(weights["place_position"], place).T
    return np.where(is_known, lat, np.nan), np.where(is_known, lon, np.nan)


def log_power_law(batch: Batch, weights: dict[str, Any]) -> Floats:
    """Return the log of the product, over the person's places, of the distance law's density."""
    return np.asarray(-weights["exponent"][0] * _log_distances(Geography.of(batch, weights)))


@inner
def _km(some: Spots, one: int, others: Spots, other: int) -> float:
    return haversine_m(some.lat[one], some.lon[one], others.lat[other], others.lon[other]) / 1000


@kernel
def _log_distances(geography: Geography) -> Floats:
    candidates, haunts = geography.candidates, geography.haunts
    total = candidates.lat * 0
    for query in range(len(candidates.starts) - 1):
        for candidate in range(candidates.starts[query], candidates.starts[query + 1]):
            for haunt in range(haunts.starts[query], haunts.starts[query + 1]):
                total[candidate] += math.log(1 + _km(candidates, candidate, haunts, haunt))
    return total


@inner
def _bandwidth_km(geography: Geography, low: int, high: int) -> float:
    """Apply Scott's rule. The variance on each axis is a quarter of the mean squared distance."""
    haunts, visits = geography.haunts, geography.visits
    count = squares = 0.0
    for one in range(low, high):
        count += visits[one]
        for other in range(low, one):
            squares += 2 * visits[one] * visits[other] * _km(haunts, one, haunts, other) ** 2
    return float(max(math.sqrt(squares / 4) / count * count ** (-1 / 6), _LEAST_BANDWIDTH_KM))


@kernel
def kernel_density(geography: Geography) -> Floats:
    """Return the Gaussian density of the person's visits at each candidate, up to a factor."""
    candidates, haunts = geography.candidates, geography.haunts
    density = candidates.lat * 0
    for query in range(len(candidates.starts) - 1):
        low, high = haunts.starts[query], haunts.starts[query + 1]
        bandwidth_km = _bandwidth_km(geography, low, high)
        for candidate in range(candidates.starts[query], candidates.starts[query + 1]):
            for haunt in range(low, high):
                apart = _km(candidates, candidate, haunts, haunt) / bandwidth_km
                density[candidate] += geography.visits[haunt] * math.exp(-apart * apart / 2)
    return density
