"""What the five rivals of MDC-MCM have in common."""

from dataclasses import dataclass

from wherenext.models.tuning import Tuned
from wherenext.signals.needs import Needs

#: Format 1 stored counts, which are now read as of each query.
_STORED_COUNTS = {"transitions_starts", "visited_starts", "slots_starts"}


@dataclass
class Rival(Tuned):
    """A tuned model that ranks new places too. Its weights hold no counts, which keep growing."""

    @property
    def needs(self) -> Needs:
        return Needs(new_places=True)

    def lacks(self) -> list[str]:
        return super().lacks() + ["frozen counts"] * bool(_STORED_COUNTS & self.weights.keys())
