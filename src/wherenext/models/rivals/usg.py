"""USG (Ye et al. 2011): similar people, friends and a power law of distance.

Departures: only the nearest neighbours vote, and so does the person, since the method was made for
new places and most visits are returns; the power law is MDC-MCM's, fitted on consecutive visits,
and its product runs over the places of the latest visits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from wherenext.arrays import Floats
from wherenext.models.base import Training
from wherenext.models.rivals.counts import blend
from wherenext.models.rivals.geography import Geography, log_power_law
from wherenext.models.rivals.neighbours import check_ins, friendships, most_alike, shared_places
from wherenext.models.rivals.rival import Rival
from wherenext.models.rivals.sparse_rows import Rows
from wherenext.models.terms import from_logs, over_maximum
from wherenext.signals.needs import Batch

#: How much two friends' closeness owes to their common friends. The rest is common places.
_COMMON_FRIENDS = 0.05


@dataclass
class Usg(Rival):
    """The sum of three scores, each over its maximum."""

    @property
    def untuned(self) -> dict[str, float]:
        return {"neighbours": 0.8, "friends": 0.1, "distance": 0.1}

    def learn(self, training: Training) -> None:
        visited, friends = check_ins(training).sign(), friendships(training)
        places = shared_places(visited, friends.row(), friends.column)
        closeness = _COMMON_FRIENDS * friends.value + (1 - _COMMON_FRIENDS) * places
        self.weights = Geography.learn(training)
        most_alike(visited, visited).write(self.weights, "neighbours")
        friends._replace(value=closeness).write(self.weights, "friends")

    def terms(self, batch: Batch) -> Sequence[Floats]:
        def votes_of(voters: str) -> Floats:
            weights = Rows.read(self.weights, voters).take(batch.queries.user)
            return blend(weights, batch.census.visits, batch, once=True)

        votes = votes_of("neighbours") + (batch["visits"] > 0), votes_of("friends")
        distance = from_logs(batch, log_power_law(batch, self.weights))
        return [*(over_maximum(batch, vote) for vote in votes), distance]
