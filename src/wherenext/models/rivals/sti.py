"""STI (Yuan et al. 2013): similar people hour by hour, and popular places nearby.

Departures: only the nearest neighbours vote, and the person is one of them; the power law is
MDC-MCM's, over the places of the latest visits; popularity at all hours and at this hour are two
terms, so that their balance is tuned too. With the target's time hidden, the hour is the query's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.calendars import read_clocks
from wherenext.models.base import Training
from wherenext.models.rivals.geography import Geography, log_power_law
from wherenext.models.rivals.lookups import by_code
from wherenext.models.rivals.neighbours import most_alike, scaled_rows
from wherenext.models.rivals.sparse_rows import Rows, blend, tally
from wherenext.models.terms import from_logs, min_max
from wherenext.models.tuning import Tuned
from wherenext.signals.needs import Batch, Needs

HOURS = 24


@dataclass
class Sti(Tuned):
    """Collaborative filtering over smoothed hourly slots, plus popularity times a power law."""

    @property
    def needs(self) -> Needs:
        return Needs(("moment",), new_places=True)

    @property
    def untuned(self) -> dict[str, float]:
        return {"neighbours": 0.5, "popularity": 0.25, "hourly_popularity": 0.25}

    def learn(self, training: Training) -> None:
        world, visits = training.world, training.world.timeline.take(training.rows)
        people, places = len(world.first), len(world.context.places)
        user = world.user[training.rows]
        hour = _slot(read_clocks(world.around.calendar, visits.zone, visits.start)["hour"])
        slots = tally(user * HOURS + hour, visits.place, (people * HOURS, places)).sign()
        likeness = hour_likeness(slots)
        smoothing = likeness / likeness.sum(axis=1, keepdims=True)

        self.weights = Geography.learn(training)
        _neighbours(slots, smoothing).write(self.weights, "neighbours")
        Rows.of(slots).write(self.weights, "slots")
        self.weights["hour_weights"] = likeness @ smoothing
        popularity = tally(visits.place, hour, (places, HOURS))
        self.weights["place_hours"] = popularity.astype(np.float32).toarray()

    def terms(self, batch: Batch) -> Sequence[Floats]:
        hour = np.zeros(batch.queries.size, np.int64)
        hour[batch.query] = _slot(batch["at_hour"])
        neighbours = Rows.read(self.weights, "neighbours").take(batch.queries.user)
        voters = Rows(
            neighbours.starts * HOURS,
            (neighbours.column[:, None] * HOURS + np.arange(HOURS)).ravel(),
            (
                neighbours.value[:, None] * self.weights["hour_weights"][hour[neighbours.row()]]
            ).ravel(),
        )
        votes = blend(voters, Rows.read(self.weights, "slots"), batch)

        log_law = log_power_law(batch, self.weights)
        is_located = ~np.isnan(batch.extreme(np.fmax, log_law))
        nearness = np.where(is_located, from_logs(batch, log_law), 1)
        visits = by_code(self.weights["place_hours"], batch.place)
        overall, hourly = visits.sum(axis=1), visits[np.arange(len(visits)), hour[batch.query]]
        return [min_max(batch, term) for term in (votes, overall * nearness, hourly * nearness)]


def _slot(hour: Floats) -> Ints:
    return hour.astype(np.int64) % HOURS


def hour_likeness(slots: Any) -> Floats:
    """Return the cosine of a person's places at each two hours, averaged over people.

    `slots` is a SciPy matrix of ones, with a row for each person and hour and a column a place.
    """
    from scipy import sparse

    unit = scaled_rows(slots, np.sqrt(slots.sum(axis=1))).tocoo()
    user, hour = np.divmod(unit.row.astype(np.int64), HOURS)
    pairs, pair = np.unique((user << 32) | unit.col, return_inverse=True)
    by_pair = sparse.csr_array((unit.data, (pair, hour)), shape=(len(pairs), HOURS))
    likeness = (by_pair.T @ by_pair).toarray() / max(len(np.unique(user)), 1)
    np.fill_diagonal(likeness, 1)
    return np.asarray(likeness)


def _neighbours(slots: Any, smoothing: Floats) -> Rows:
    """Compare people's smoothed histories. Smoothing one side twice leaves the other sparse."""
    from scipy import sparse

    people, places = slots.shape[0] // HOURS, slots.shape[1]
    twice = sparse.kron(sparse.eye_array(people), smoothing.T @ smoothing, format="csr") @ slots
    return most_alike(*(side.reshape((people, HOURS * places)).tocsr() for side in (slots, twice)))
