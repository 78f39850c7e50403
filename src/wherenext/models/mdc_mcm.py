"""MDC-MCM (doi 10.1155/2021/6677132): a chain corrected by time, distance, friends and popularity.

Our copy of the paper has lost its formulas and coefficients, so this is our reading of its prose.
The paper tunes the corrections by hand; here they are fitted, with the chain's weights. Day
intervals are in local time, where the paper's seem to be in UTC. The community correction is the
paper's proposed next step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wherenext.arrays import Floats
from wherenext.models.base import Training
from wherenext.models.terms import distance_exponent, min_max, steps_km
from wherenext.models.tuning import Tuned
from wherenext.signals.needs import Batch, Needs

CHAIN = {"walk_1": 1.0, "walk_2": 0.5, "walk_3": 0.25}
CORRECTIONS = ("time", "distance", "friends", "popularity")


@dataclass
class MdcMcm(Tuned):
    """Walks from the three latest places, plus corrections that are each scaled from 0 to 1.

    `MdcMcm(coefficients={"friends": 0})` removes one correction and fits the rest.

    Attributes:
        communities: Whether to offer places that are new to the person too, their community's
            among them, and to add the community's latest visits as a fifth correction.
    """

    name = "mdc-mcm"
    communities: bool = False

    @property
    def needs(self) -> Needs:
        families = ("walk", "distance", "friends")
        if self.communities:
            return Needs((*families, "crowd"), order=1, new_places=True, communities=True)
        return Needs(families, order=1)

    @property
    def untuned(self) -> dict[str, float]:
        corrections = (*CORRECTIONS, "community") if self.communities else CORRECTIONS
        return CHAIN | dict.fromkeys(corrections, 0.0)

    def learn(self, training: Training) -> None:
        self.weights["exponent"] = np.array([distance_exponent(steps_km(training))])

    def terms(self, batch: Batch) -> Sequence[Floats]:
        # The law's factor a - 1, and the total that makes visits a share, cancel in the scaling.
        nearness = (batch["km"] + 1) ** -self.weights["exponent"][0]
        corrections = [batch["interval_share"], nearness, batch["friend_score"], batch["visits"]]
        if self.communities:
            corrections.append(batch["community_share"])
        return [*(batch[walk] for walk in CHAIN), *(min_max(batch, term) for term in corrections)]

    def describe(self) -> dict[str, Any]:
        shown = super().describe()
        if "distance" in shown:
            shown["distance exponent"] = round(float(self.weights["exponent"][0]), 3)
        return shown
