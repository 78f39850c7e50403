"""AMC (Zhang et al. 2014): everybody's transitions, from each of the person's latest visits.

The method has one rate of decay. So that it is tuned as freely as MDC-MCM's chain, two faster rates
may be mixed in; they start at zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Floats
from wherenext.localtime import DAY_S
from wherenext.models.base import Training
from wherenext.models.rivals.lookups import latest_visits
from wherenext.models.rivals.neighbours import scaled_rows
from wherenext.models.rivals.sparse_rows import Rows, blend, tally
from wherenext.models.terms import arrivals
from wherenext.models.tuning import Tuned
from wherenext.signals.needs import Batch, Needs

#: A visit's weight is 2 to the power of minus this rate times the number of visits since.
DECAYS = {"slow_decay": 0.05, "fast_decay": 0.5, "fastest_decay": 5.0}


@dataclass
class Amc(Tuned):
    """The additive Markov chain: a decaying mean of pooled transition probabilities."""

    @property
    def needs(self) -> Needs:
        return Needs(new_places=True)

    @property
    def untuned(self) -> dict[str, float]:
        return dict.fromkeys(DECAYS, 0.0) | {"slow_decay": 1.0}

    def learn(self, training: Training) -> None:
        timeline, rows = training.world.timeline, arrivals(training)
        rows = rows[timeline.start[rows] - timeline.last_known(rows - 1) <= DAY_S]
        places = len(training.world.context.places)
        counts = tally(timeline.place[rows - 1], timeline.place[rows], (places, places))
        Rows.of(scaled_rows(counts, counts.sum(axis=1))).write(self.weights, "transitions")

    def terms(self, batch: Batch) -> Sequence[Floats]:
        starts, rows = latest_visits(batch)
        query = np.repeat(np.arange(batch.queries.size), np.diff(starts))
        age, origin = batch.queries.row[query] - 1 - rows, batch.timeline.place[rows]
        transitions, means = Rows.read(self.weights, "transitions"), []
        for rate in DECAYS.values():
            weight = np.exp2(-rate * age)
            weight /= np.bincount(query, weight)[query]
            means.append(blend(Rows(starts, origin, weight), transitions, batch))
        return means
