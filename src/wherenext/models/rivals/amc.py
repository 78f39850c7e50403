"""AMC (Zhang et al. 2014): everybody's transitions, from each of the person's latest visits.

The method has one rate of decay. So that it is tuned as freely as MDC-MCM's chain, two faster rates
may be mixed in; they start at zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Floats, offsets
from wherenext.models.base import Training
from wherenext.models.rivals.counts import at_candidates, blend, count, is_in_census
from wherenext.models.rivals.lookups import latest_visits
from wherenext.models.rivals.rival import Rival
from wherenext.models.rivals.sparse_rows import Rows
from wherenext.signals.census import is_soon
from wherenext.signals.needs import Batch

#: A visit's weight is 2 to the power of minus this rate times the number of visits since.
DECAYS = {"slow_decay": 0.05, "fast_decay": 0.5, "fastest_decay": 5.0}


@dataclass
class Amc(Rival):
    """The additive Markov chain: a decaying mean of pooled transition probabilities.

    A place that nobody has left within a day returns to itself.
    """

    @property
    def untuned(self) -> dict[str, float]:
        return dict.fromkeys(DECAYS, 0.0) | {"slow_decay": 1.0}

    def learn(self, training: Training) -> None:
        """It only counts."""

    def terms(self, batch: Batch) -> Sequence[Floats]:
        queries, place, (query, rows) = batch.queries, batch.timeline.place, latest_visits(batch)
        # A haunt is a query with a place among its latest visits. They are numbered by time, so
        # that sums do not turn on how places are numbered.
        _, first, key = np.unique(
            (query << 32) | place[rows], return_index=True, return_inverse=True
        )
        first, haunt = np.unique(first[key], return_inverse=True)
        origin, asker = place[rows[first]], query[first]

        is_counted = is_in_census(batch, query, rows)
        left = np.flatnonzero((np.diff(query) == 0) & ~(is_counted[:-1] & is_counted[1:]))
        left = left[is_soon(batch.timeline, rows[left] + 1)]  # the transitions that it lacks
        departures = count(batch.census.departures, origin, 0 * origin, queries.day[asker])
        departures += np.bincount(haunt[left], minlength=len(first))
        never_left = np.flatnonzero(departures == 0)
        via = np.concatenate([haunt[left], never_left])
        reached = np.concatenate([rows[left] + 1, rows[first[never_left]]])

        starts, means = offsets(np.bincount(asker, minlength=queries.size)), []
        for rate in DECAYS.values():
            weight = np.exp2(-rate * (queries.row[query] - 1 - rows))
            weight /= np.bincount(query, weight)[query]
            weight = np.bincount(haunt, weight) / departures.clip(1)
            pooled = blend(Rows(starts, origin, weight), batch.census.transitions, batch)
            means.append(pooled + at_candidates(batch, asker[via], reached, weight[via]))
        return means
