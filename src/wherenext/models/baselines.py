"""The two guesses that every model has to beat."""

from dataclasses import dataclass

from wherenext.arrays import Floats
from wherenext.models.base import Model
from wherenext.signals.needs import Batch


@dataclass
class RepeatLast(Model):
    """The person will be where they were last."""

    name = "repeat-last"

    def score(self, batch: Batch) -> Floats:
        return batch["is_current"]


@dataclass
class MostFrequent(Model):
    """The person will be where they have been most often."""

    name = "most-frequent"

    def score(self, batch: Batch) -> Floats:
        return batch["visits"]
