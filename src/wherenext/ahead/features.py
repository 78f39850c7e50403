"""Each outcome's votes and circumstances, as rows for the blend and for its trees."""

from typing import NamedTuple

import numpy as np

from wherenext.ahead.votes import OUTCOMES, Ballots, Candidates, Vote, count_votes
from wherenext.arrays import NONE, Floats, Ints, Singles, plain
from wherenext.calendars import Calendar, read_clocks
from wherenext.localtime import HOUR_S
from wherenext.models.base import Model
from wherenext.models.ranker.trees import MISSING
from wherenext.models.ranking import probabilities
from wherenext.signals.needs import Batch
from wherenext.timing import Weights
from wherenext.timing.arriving import km_to
from wherenext.timing.forecasting import tabulate
from wherenext.timing.precedents import shares

_OF_THE_INSTANT = (
    "hours_ahead",
    "hour",
    "weekday",
    "day_off",
    "hour_now",
    "is_staying",
    "hours_in",
)
_OF_THE_PLACE = ("visits", "km", "log_usual_dwell", "log_hours_since")
FEATURES = (*Vote.__members__, *_OF_THE_INSTANT, *_OF_THE_PLACE)


class Outcomes(NamedTuple):
    """The outcomes at each query's instants in turn, with elsewhere first."""

    sizes: Ints  # as query by instant
    place: Ints  # NONE for elsewhere
    features: Singles


def outcomes(
    batch: Batch, instants: Floats, model: Model, waits: Weights, calendar: Calendar
) -> Outcomes:
    """Describe where each query's person may be at each of its instants."""
    ballots, queries = _ballots(batch, instants, model, waits, calendar), batch.queries
    is_outcome = np.arange(OUTCOMES) < ballots.size[..., None]
    last = batch.timeline.take(queries.row - 1)
    zones = last.zone.repeat(instants.shape[1])
    then = read_clocks(calendar, zones, plain(instants.ravel(), np.float64)).reshape(instants.shape)
    of_the_instant = np.broadcast_arrays(
        (instants - queries.now[:, None]) / HOUR_S,
        *(then[name] for name in ("hour", "weekday", "day_off")),
        read_clocks(calendar, last.zone, queries.now)["hour"][:, None],
        queries.ongoing[:, None],
        (queries.now - last.start)[:, None] / HOUR_S,
    )
    of_the_place = np.full((len(batch.place) + 1, len(_OF_THE_PLACE)), MISSING, np.float32)
    for column, name in enumerate(_OF_THE_PLACE):
        if name in batch.columns:
            of_the_place[:-1, column] = np.nan_to_num(batch[name], nan=MISSING)
    candidate = ballots.candidate[is_outcome]
    parts = (
        ballots.votes[is_outcome],
        np.stack(of_the_instant, axis=-1)[np.nonzero(is_outcome)[:2]],
        of_the_place[candidate],
    )
    features = np.hstack(parts, dtype=np.float32)
    return Outcomes(ballots.size, np.append(batch.place, NONE)[candidate], features)


def _ballots(
    batch: Batch, instants: Floats, model: Model, waits: Weights, calendar: Calendar
) -> Ballots:
    found = tabulate(waits, batch.timeline, batch.queries, calendar)
    every_row = np.arange(len(batch.place))
    places = Candidates(
        batch.starts,
        batch.place,
        batch["visits"],
        km_to(batch, every_row),
        probabilities(batch, model),
    )
    ballots = Ballots(
        np.zeros(instants.shape, np.int64),
        np.full((*instants.shape, OUTCOMES), NONE),
        np.zeros((*instants.shape, OUTCOMES, len(Vote)), np.float32),
    )
    weights = shares(found, waits.worth[found.situation])
    count_votes(
        batch.timeline,
        batch.queries,
        calendar,
        places,
        found,
        weights,
        plain(instants, np.float64),
        ballots,
    )
    return ballots
