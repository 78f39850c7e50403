"""What is learned about waits. None of it is any one person's."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats, by_name
from wherenext.timing import remaining
from wherenext.timing.precedents import Trait


class Weights(NamedTuple):
    """The pooled weights of a forecast.

    Attributes:
        crowd_s: Quantiles of everybody's waits.
        worth: The log weight of each trait in each situation.
        sooner: For each question, how often the real wait was under the precedents' quantile at
            each level of GRID.
        levels: For each question, the three levels that `forecast` reports.
        trip: What each factor adds to the time that a trip still takes, and to its width.
    """

    crowd_s: Floats
    worth: Floats
    sooner: Floats
    levels: Floats
    trip: Floats = remaining.PRIOR

    def stored(self) -> dict[str, np.ndarray]:
        """Return the arrays of a model file, which name the traits and factors."""
        names = {"traits": list(Trait.__members__), "factors": list(remaining.FACTORS)}
        return self._asdict() | {kind: np.array(listed) for kind, listed in names.items()}

    @staticmethod
    def read(stored: Mapping[str, np.ndarray]) -> "Weights":
        """Undo `stored`. A trait or factor that is newer than the file is worth nothing."""
        worth = by_name(stored["worth"], stored["traits"], list(Trait.__members__))
        weights = Weights(stored["crowd_s"], worth, stored["sooner"], stored["levels"])
        if "trip" not in stored:
            return weights
        return weights._replace(
            trip=by_name(stored["trip"], stored["factors"], [*remaining.FACTORS])
        )
