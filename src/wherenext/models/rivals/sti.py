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
from wherenext.models.base import Training
from wherenext.models.rivals.counts import at_candidates, blend, count, popularity, uncounted_visits
from wherenext.models.rivals.geography import Geography, log_power_law
from wherenext.models.rivals.lookups import latest_visits
from wherenext.models.rivals.neighbours import most_alike, scaled_rows
from wherenext.models.rivals.rival import Rival
from wherenext.models.rivals.sparse_rows import Rows, tally
from wherenext.models.terms import from_logs, min_max
from wherenext.signals.census import HOURS, hour_slots
from wherenext.signals.needs import Batch, Needs


@dataclass
class Sti(Rival):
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
        hour = hour_slots(visits, world.around.calendar)
        slots = tally(user * HOURS + hour, visits.place, (people * HOURS, places)).sign()
        likeness = hour_likeness(slots)
        smoothing = likeness / likeness.sum(axis=1, keepdims=True)

        self.weights = Geography.learn(training)
        _neighbours(slots, smoothing).write(self.weights, "neighbours")
        self.weights["hour_weights"] = likeness @ smoothing

    def terms(self, batch: Batch) -> Sequence[Floats]:
        hour = np.zeros(batch.queries.size, np.int64)
        hour[batch.query] = batch["at_hour"].astype(np.int64) % HOURS
        neighbours = Rows.read(self.weights, "neighbours").take(batch.queries.user)
        voters = Rows(
            neighbours.starts * HOURS,
            (neighbours.column[:, None] * HOURS + np.arange(HOURS)).ravel(),
            (
                neighbours.value[:, None] * self.weights["hour_weights"][hour[neighbours.row()]]
            ).ravel(),
        )
        votes = blend(voters, batch.census.hourly_visits, batch, once=True)
        votes += self._own_votes(batch, hour)

        log_law = log_power_law(batch, self.weights)
        is_located = ~np.isnan(batch.extreme(np.fmax, log_law))
        nearness = np.where(is_located, from_logs(batch, log_law), 1)
        overall, hourly = popularity(batch), _popularity_at(batch, hour)
        return [min_max(batch, term) for term in (votes, overall * nearness, hourly * nearness)]

    def _own_votes(self, batch: Batch, hour: Ints) -> Floats:
        """Vote once for each place and hour among the person's latest visits."""
        query, rows = latest_visits(batch)
        then = hour_slots(batch.timeline.take(rows), batch.around.calendar)
        slot = ((query * HOURS + then) << 32) | batch.timeline.place[rows]
        first = np.unique(slot, return_index=True)[1]
        weight = self.weights["hour_weights"][hour[query[first]], then[first]]
        return at_candidates(batch, query[first], rows[first], weight)


def _popularity_at(batch: Batch, hour: Ints) -> Floats:
    """Return everybody's visits to each candidate in its query's hour of the day."""
    query, rows = uncounted_visits(batch)
    is_then = hour_slots(batch.timeline.take(rows), batch.around.calendar) == hour[query]
    day = batch.queries.day[batch.query]
    counted = count(batch.census.hourly_popularity, batch.place, hour[batch.query], day)
    return counted + at_candidates(batch, query, rows, 1.0 * is_then)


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
