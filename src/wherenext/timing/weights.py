"""What is learned about waits. None of it is any one person's."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats
from wherenext.timing.precedents import Trait


class Weights(NamedTuple):
    """The pooled weights of a forecast.

    Attributes:
        crowd_s: Quantiles of everybody's waits.
        worth: The log weight of each trait in each situation.
        sooner: For each question, how often the real wait was under the precedents' quantile at
            each level of GRID.
        levels: For each question, the three levels that `forecast` reports.
    """

    crowd_s: Floats
    worth: Floats
    sooner: Floats
    levels: Floats

    def stored(self) -> dict[str, np.ndarray]:
        """Return the arrays of a model file, which name the traits."""
        return self._asdict() | {"traits": np.array(list(Trait.__members__))}

    @staticmethod
    def read(stored: Mapping[str, np.ndarray]) -> "Weights":
        """Undo `stored`. A trait that is newer than the file is worth nothing."""
        weights = Weights(*(stored[name] for name in Weights._fields))
        worth = np.zeros((len(weights.worth), len(Trait)))
        for name, column in zip(stored["traits"].tolist(), weights.worth.T, strict=True):
            worth[:, Trait[name]] = column
        return weights._replace(worth=worth)
