"""Turns votes into probabilities, by weights that are learned for a few horizons."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wherenext.ahead.presence import UNSEEN, ask_through, visits_at
from wherenext.ahead.votes import OUTCOMES, Ballots, Candidates, Vote, count_votes
from wherenext.arrays import NONE, Floats, Ints, Singles, by_name, hashed, offsets, plain
from wherenext.calendars import Calendar
from wherenext.localtime import HOUR_S
from wherenext.models.base import Model, Training
from wherenext.models.ranker.softmax import Choices, fit_linear, softmax
from wherenext.models.ranking import probabilities
from wherenext.signals.needs import Batch
from wherenext.timing import Weights
from wherenext.timing.arriving import km_to
from wherenext.timing.forecasting import tabulate
from wherenext.timing.precedents import shares

#: The horizons that have weights of their own. Those between are interpolated on a log scale.
HORIZONS_H = (0.5, 2.0, 8.0, 48.0)
#: Each vote's floor, which is added before its logarithm is taken, and its prior weights.
_TERMS = {
    Vote.usual_share: (0.05, 0.1, 0.1, 0.1, 0.1),
    Vote.kind_share: (0.05, 0.1, 0.2, 0.3, 0.3),
    Vote.weekday_share: (0.1, 0.3, 0.5, 0.6, 0.6),
    Vote.lately_share: (0.1, 0.1, 0.2, 0.2, 0.2),
    Vote.around_share: (0.03, 0.1, 0.2, 0.3, 0.3),
    Vote.from_here_share: (0.05, 0.3, 0.3, 0.2, 0.1),
    Vote.alike_share: (0.05, 0.2, 0.2, 0.2, 0.1),
    Vote.day_share: (0.1, 0.1, 0.2, 0.3, 0.3),
    Vote.week_share: (0.03, 0.1, 0.1, 0.2, 0.3),
    Vote.sequel_share: (0.05, 0.4, 0.3, 0.2, 0.1),
    Vote.is_here: (0.6, 1.0, 0.5, 0.2, 0.1),
    Vote.still_here: (0.2, 1.0, 0.8, 0.5, 0.3),
    Vote.days_here: (1.0, 0.5, 0.5, 0.5, 0.5),
    Vote.next_share: (0.05, 0.7, 0.4, 0.1, 0.0),
    Vote.too_soon: (1.0, -1.5, -1.5, -1.5, -1.5),
    Vote.km_far: (20.0, -1.5, -1.5, -1.5, -1.0),
    Vote.is_elsewhere: (0.6, 1.5, 1.5, 1.5, 1.5),
    Vote.new_odds: (5.0, 2.0, 1.8, 0.7, 0.2),
    Vote.once_only_share: (0.1, 0.3, 0.3, 0.3, 0.3),
}
_FLOORS, _PRIOR = np.hsplit(np.array([_TERMS[vote] for vote in Vote]), [1])

_MOST_QUERIES, _INSTANTS_EACH, _STRENGTH = 8_000, 4, 10.0
_SOONEST_H, _LATEST_H = 0.25, 72.0


class Blend(NamedTuple):
    """The weight of each vote at each of HORIZONS_H. None of it is any one person's."""

    weights: Floats = _PRIOR.T

    def stored(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights, "votes": np.array(list(Vote.__members__))}

    @staticmethod
    def read(stored: Mapping[str, np.ndarray]) -> "Blend":
        """Undo `stored`. A file that has no blend gets the prior."""
        if not stored:
            return Blend()
        return Blend(by_name(stored["weights"], stored["votes"], list(Vote.__members__)))


class Chances(NamedTuple):
    """Places and their probabilities, as query by instant by outcome.

    The first outcome is elsewhere. Its place is NONE, and so is that of the padding.
    """

    place: Ints
    probability: Floats


def locate(
    batch: Batch, instants: Floats, model: Model, waits: Weights, blend: Blend, calendar: Calendar
) -> Chances:
    """Say where each query's person is at each of its instants. Every query must have a past."""
    ballots = _ballots(batch, instants, model, waits, calendar)
    is_outcome = np.arange(OUTCOMES) < ballots.size[..., None]
    weights = _mixes(instants - batch.queries.now[:, None]) @ blend.weights
    logits = np.einsum("qiov,qiv->qio", _terms(ballots.votes), weights)
    probability = np.zeros(logits.shape)
    probability[is_outcome] = softmax(logits[is_outcome], offsets(ballots.size.ravel()))
    return Chances(np.append(batch.place, NONE)[ballots.candidate], probability)


def fit(training: Training, model: Model, waits: Weights) -> Blend:
    """Learn from instants spread evenly over the time that the training visits span."""
    world, rows = training.world, training.rows
    is_followed = (np.diff(rows) == 1) & (np.diff(world.user[rows]) == 0)
    queries = ask_through(world, rows[:-1][is_followed], 2 * HOUR_S, jitter=True)
    if not queries.size:
        return Blend()
    queries = queries.take(np.sort(np.argsort(hashed(queries.now))[:_MOST_QUERIES]))
    stop = np.zeros(len(world.first), np.int64)
    stop[world.user[rows]] = rows + 1  # the last of each person's rows stays
    shared = stop, model, waits, world.around.calendar
    choices = Choices.joined(list(world.map(_choices, queries, *shared, label="Learning days")))
    return Blend(fit_linear(choices, _PRIOR.T.ravel(), _STRENGTH).reshape(len(HORIZONS_H), -1))


def _choices(batch: Batch, stop: Ints, model: Model, waits: Weights, calendar: Calendar) -> Choices:
    queries, timeline = batch.queries, batch.timeline
    lots = np.arange(_INSTANTS_EACH) + hashed(queries.now, 1)[:, None]
    ahead_s = HOUR_S * _SOONEST_H * (_LATEST_H / _SOONEST_H) ** (lots / _INSTANTS_EACH)
    instants = queries.now[:, None] + ahead_s
    ballots = _ballots(batch, instants, model, waits, calendar)
    visit = visits_at(timeline, queries.first, stop[queries.user], instants)
    is_outcome = (np.arange(OUTCOMES) < ballots.size[..., None]) & (visit != UNSEEN)[..., None]
    place = np.where(visit >= 0, timeline.place[visit.clip(0)], UNSEEN)
    chosen = np.append(batch.place, NONE)[ballots.candidate] == place[..., None]
    chosen[..., 0] = ~chosen.any(axis=-1)
    query, instant, _ = np.nonzero(is_outcome)
    mixes = _mixes(ahead_s)[query, instant].astype(np.float32)
    features = mixes[:, :, None] * _terms(ballots.votes[is_outcome])[:, None, :]
    return Choices(
        ballots.size[visit != UNSEEN], features.reshape(-1, _PRIOR.size), chosen[is_outcome]
    )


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


def _terms(votes: Singles) -> Singles:
    return np.log1p(votes / _FLOORS[:, 0].astype(np.float32))


def _mixes(ahead_s: Floats) -> Floats:
    """Return each horizon's share of the weights at these times ahead, along a new last axis."""
    position, knots = np.log(ahead_s / HOUR_S), np.log(HORIZONS_H)
    return np.stack([np.interp(position, knots, one) for one in np.eye(len(knots))], axis=-1)
