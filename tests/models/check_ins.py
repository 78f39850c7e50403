"""Check-ins that are few enough to work out by hand."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from wherenext.geo import METRES_PER_DEGREE
from wherenext.models.base import Training
from wherenext.models.tuning import Tuned
from wherenext.signals.social import mutual
from wherenext.signals.world import Context, World
from wherenext.tables import FRIENDS, VISITS, conform
from wherenext.vocabulary import Vocabulary

MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
#: The places lie along the equator, where local time is UTC.
EAST_KM = {"a": 0, "b": 1, "c": 3, "d": 7, "e": 100}


def check_ins(user: str, places: str, hours: list[int] | None = None) -> pl.DataFrame:
    """Visit places, a letter each, so many hours after Monday began: by default, hourly."""
    rows = {
        "user": user,
        "place": list(places),
        "start": [MONDAY + timedelta(hours=hour) for hour in hours or range(len(places))],
        "lat": 0.0,
        "lon": [EAST_KM[place] * 1000 / METRES_PER_DEGREE for place in places],
    }
    return conform(pl.DataFrame(rows), VISITS)


class Case:
    """A model fitted on all but the last row, which is the one asked for."""

    def __init__(
        self,
        model: Tuned,
        *people: pl.DataFrame,
        friends: str = "",
        numbering: str = "",
        trained_h: int = 10**5,
    ) -> None:
        """Friends are pairs of letters, such as "uv uw". Training ends after `trained_h` hours."""
        pairs = pl.DataFrame([tuple(pair) for pair in friends.split()], FRIENDS, orient="row")
        visits = pl.concat(people)
        is_training = np.arange(visits.height) < visits.height - 1
        is_training &= (visits["start"] < MONDAY + timedelta(hours=trained_h)).to_numpy()
        context = Context(mutual(pairs), places=Vocabulary(numbering), min_people=1)
        self.world = World(visits, context, model.needs, is_training)
        self.model, self.row = model, np.array([visits.height - 1])
        model.fit(Training(self.world, np.flatnonzero(is_training)))

    def term(self, name: str, mode: str = "hidden") -> dict[str, float]:
        """Return a term, or the "score", of each candidate."""
        batch = self.world.replay(self.world.ask(self.row, mode))
        terms = dict(zip(self.model.untuned, self.model.terms(batch), strict=True))
        values = self.model.score(batch) if name == "score" else terms[name]
        return dict(zip(self.world.context.places.decode(batch.place), values, strict=True))
