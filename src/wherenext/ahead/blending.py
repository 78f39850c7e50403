"""Turns votes into probabilities: weights for a few horizons, and a corrector."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wherenext import execution
from wherenext.ahead.features import FEATURES, outcomes
from wherenext.ahead.presence import UNSEEN, ask_through, visits_at
from wherenext.ahead.votes import OUTCOMES, Vote
from wherenext.arrays import NONE, Flags, Floats, Ints, Singles, by_name, hashed, offsets, plain
from wherenext.calendars import Calendar, utc_day
from wherenext.localtime import HOUR_S
from wherenext.models.base import Model, Training
from wherenext.models.ranker.corrector import (
    FOR_BOTH,
    FOR_NETWORK,
    HELD_OUT,
    MOST_FOR_TREES,
    Corrector,
    Examples,
    Lesson,
    fit_correctors,
)
from wherenext.models.ranker.inputs import Inputs, Occasions, Scaling
from wherenext.models.ranker.softmax import Choices, fit_linear, softmax
from wherenext.signals.needs import Batch
from wherenext.timing import Weights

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
    Vote.days_here_first: (0.1, 0.7, 0.7, 0.7, 0.7),
    Vote.next_share: (0.05, 0.7, 0.4, 0.1, 0.0),
    Vote.too_soon: (1.0, -1.5, -1.5, -1.5, -1.5),
    Vote.km_far: (20.0, -1.5, -1.5, -1.5, -1.0),
    Vote.is_elsewhere: (0.6, 1.5, 1.5, 1.5, 1.5),
    Vote.new_odds: (5.0, 2.0, 1.8, 0.7, 0.2),
    Vote.once_only_share: (0.1, 0.3, 0.3, 0.3, 0.3),
}
_FLOORS, _PRIOR = np.hsplit(np.array([_TERMS[vote] for vote in Vote]), [1])

#: The corrector's columns: the blend's log probability, that of its first choice, and the features.
_COLUMNS = ("blend.log_probability", "blend.best", *FEATURES)

_MOST_QUERIES, _INSTANTS_EACH, _STRENGTH = 6_000, 4, 10.0
_SOONEST_H, _LATEST_H = 0.25, 72.0
#: The share of days that is held out to stop boosting, and the instants that it needs.
_HELD_OUT_SHARE, _ENOUGH_HELD_OUT = 0.15, 500
_LINEAR_INSTANTS, _SCALING_INSTANTS, _MOST_TREES, _EPOCHS = 8_000, 1_500, 100, 4


class Blend(NamedTuple):
    """The weight of each vote at each of HORIZONS_H, and a corrector. Neither names anybody."""

    weights: Floats = _PRIOR.T
    corrector: Corrector = Corrector()

    def stored(self) -> dict[str, np.ndarray]:
        names = {"votes": np.array(list(Vote.__members__)), "columns": np.array(_COLUMNS)}
        return {"weights": self.weights, **self.corrector.stored(), **names}

    @staticmethod
    def read(stored: Mapping[str, np.ndarray]) -> "Blend":
        """Undo `stored`. With no blend there is the prior, and with a column gone, no corrector."""
        if not stored:
            return Blend()
        weights = by_name(stored["weights"], stored["votes"], list(Vote.__members__))
        if not set(stored["columns"]) <= set(_COLUMNS):
            return Blend(weights)
        moved_to = np.array([_COLUMNS.index(name) for name in stored["columns"]])
        return Blend(weights, Corrector.read(stored, moved_to))

    def guess(self, features: Singles, sizes: Ints) -> Singles:
        """Return the corrector's columns for outcomes that come in groups of these sizes."""
        starts = offsets(sizes)
        logits = np.einsum("rv,rv->r", _terms(features), _mixes(features) @ self.weights)
        logs = np.log(softmax(plain(logits, np.float64), starts) + 1e-30)
        best = np.maximum.reduceat(logs, starts[:-1]).repeat(sizes)
        return np.column_stack([logs, best, features]).astype(np.float32)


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
    sizes, place, features = outcomes(batch, instants, model, waits, calendar)
    columns, starts = blend.guess(features, sizes.ravel()), offsets(sizes.ravel())
    logits = blend.corrector.logits(columns, starts, place == NONE)
    is_outcome = np.arange(OUTCOMES) < sizes[..., None]
    chances = Chances(np.full(is_outcome.shape, NONE), np.zeros(is_outcome.shape))
    chances.place[is_outcome] = place
    chances.probability[is_outcome] = softmax(logits, starts)
    return chances


@execution.one_blas_thread()
def fit(training: Training, model: Model, waits: Weights) -> Blend:
    """Learn from instants spread evenly over the time that the training visits span."""
    world, rows = training.world, training.rows
    is_followed = (np.diff(rows) == 1) & (np.diff(world.user[rows]) == 0)
    queries = ask_through(world, rows[:-1][is_followed], 2 * HOUR_S, jitter=True)
    if not queries.size:
        return Blend()
    queries = queries.take(np.sort(np.argsort(hashed(queries.now))[:_MOST_QUERIES]))
    stop = np.zeros(len(world.first), np.int64)
    np.maximum.at(stop, world.user[rows], rows + 1)
    shared = stop, model, waits, world.around.calendar
    parts, held_out = zip(
        *world.map(_choices, queries, *shared, label="Learning days"), strict=True
    )
    choices, is_held_out = Choices.joined(parts), np.concatenate(held_out)

    some = choices.take(_some(len(choices.sizes), _LINEAR_INSTANTS))
    products = _mixes(some.features)[:, :, None] * _terms(some.features)[:, None, :]
    linear = some._replace(features=products.reshape(-1, _PRIOR.size))
    blend = Blend(fit_linear(linear, _PRIOR.T.ravel(), _STRENGTH).reshape(len(HORIZONS_H), -1))
    if min(is_held_out.sum(), (~is_held_out).sum()) < _ENOUGH_HELD_OUT:
        return blend
    choices = choices._replace(features=blend.guess(choices.features, choices.sizes))
    return blend._replace(corrector=_fit_corrector(choices, is_held_out))


def _fit_corrector(choices: Choices, is_held_out: Flags) -> Corrector:
    count, starts = len(choices.sizes), offsets(choices.sizes)
    is_for_trees = _some(count, MOST_FOR_TREES)
    use = np.select([is_held_out, is_for_trees], [HELD_OUT, FOR_BOTH], FOR_NETWORK)
    scaling = Scaling.of(choices.features[:: count // _SCALING_INSTANTS + 1])
    inputs = Inputs.of(choices.features, starts, Occasions.none(count), scaling)
    is_elsewhere = choices.features[:, _COLUMNS.index(Vote.is_elsewhere.name)] > 0
    examples = Examples.of(choices, is_elsewhere, use, scaling, inputs)
    return fit_correctors([Lesson(examples, _MOST_TREES, _EPOCHS)])[0]


def _some(count: int, wanted: int) -> Flags:
    return hashed(np.arange(count)) * count < wanted


def _choices(
    batch: Batch, stop: Ints, model: Model, waits: Weights, calendar: Calendar
) -> tuple[Choices, Flags]:
    """Return the choices at a few instants after each query, and which of them are held out."""
    queries, timeline = batch.queries, batch.timeline
    lots = (np.arange(_INSTANTS_EACH) + hashed(queries.now, 1)[:, None]) / _INSTANTS_EACH
    instants = queries.now[:, None] + HOUR_S * _SOONEST_H * (_LATEST_H / _SOONEST_H) ** lots
    sizes, place, features = outcomes(batch, instants, model, waits, calendar)
    visit, sizes = (
        visits_at(timeline, queries.first, stop[queries.user], instants).ravel(),
        sizes.ravel(),
    )
    chosen = place == np.where(visit >= 0, timeline.place[visit.clip(0)], UNSEEN).repeat(sizes)
    elsewhere = offsets(sizes)[:-1]
    chosen[elsewhere] = ~np.logical_or.reduceat(chosen, elsewhere)
    is_held_out = hashed(utc_day(instants.ravel()), 2) < _HELD_OUT_SHARE
    return Choices(sizes, features, chosen).take(visit != UNSEEN), is_held_out[visit != UNSEEN]


def _terms(features: Singles) -> Singles:
    return np.log1p(features[:, : len(Vote)] / _FLOORS[:, 0].astype(np.float32))


def _mixes(features: Singles) -> Singles:
    """Return each horizon's share of the weights for each outcome."""
    position, knots = np.log(features[:, FEATURES.index("hours_ahead")]), np.log(HORIZONS_H)
    shares = [np.interp(position, knots, one) for one in np.eye(len(knots))]
    return np.column_stack(shares).astype(np.float32)
