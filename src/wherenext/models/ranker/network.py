"""A small neural network that corrects the logits of a choice among a few outcomes.

It has two parts. *Likeness* turns each comparison with an earlier occasion into several votes for
that occasion's outcome. The *scorer* reads each outcome's features and its shares of the votes
through a gated layer, then a layer that also sees the mean outcome of the same choice.

It runs in the precision of its weights: single in training, and double in use.
"""

from typing import NamedTuple

import numpy as np

from wherenext.arrays import Reals
from wherenext.models.ranker.inputs import LEVELS_A_UNIT, Inputs
from wherenext.models.ranker.softmax import sum_rows

_UNITS, _KINDS_OF_VOTE = 32, 8
_PRIOR_VOTES, _LEAST_SHARE, _USUAL_SHARE, _MOST_LOG_VOTES = 0.5, 0.005, 0.05, 10.0


class Layers(NamedTuple):
    """The weights, or their gradients."""

    alike: Reals  # aspects to hidden units
    voting: Reals  # those to the logarithm of each kind of vote
    reading: Reals  # levels to gates and values
    reading_votes: Reals
    mixing: Reals
    mixing_mean: Reals
    mixing_bias: Reals
    scoring: Reals
    scoring_votes: Reals

    @staticmethod
    def initial(inputs: Inputs, random: np.random.Generator) -> "Layers":
        """Return small random weights, with open gates so that the scorer starts out linear."""
        aspects, levels = inputs.occasions.aspects.shape[-1], inputs.levels.shape[-1]
        units, votes = _UNITS, _KINDS_OF_VOTE
        shapes = [(aspects, units), (units, votes), (levels, 2 * units), (votes, 2 * units)]
        shapes += [(units, units)] * 2
        matrices = [random.uniform(-1, 1, shape) / max(shape[0], units) ** 0.5 for shape in shapes]
        layers = Layers(*matrices, *(random.uniform(-0.02, 0.02, n) for n in (units, units, votes)))
        layers.reading[-1, :units] += 1  # the last level is constant
        layers.scoring_votes[0] = 0.3
        return layers

    def scaled(self, factor: float) -> "Layers":
        """Return weights whose correction is so many times as large."""
        return self._replace(
            scoring=self.scoring * factor, scoring_votes=self.scoring_votes * factor
        )


class Pass:
    """One pass through the network. `correction` is what it adds to each outcome's logit.

    `gain` turns levels into units, and is zero for the features that training drops.
    """

    def __init__(self, layers: Layers, inputs: Inputs, gain: Reals | float = 1 / LEVELS_A_UNIT):
        real, (sizes, outcome, aspects) = layers.alike.dtype, inputs.occasions
        self.layers, self.shape = layers, (*inputs.start.shape, -1)
        choices, most = inputs.start.shape
        self.row = np.arange(0, choices * most, most).repeat(sizes) + outcome
        self.aspects = np.multiply(aspects, 1 / LEVELS_A_UNIT, dtype=real)
        self.likeness = np.maximum(self.aspects @ layers.alike, 0)
        self.weights = np.exp(np.minimum(self.likeness @ layers.voting, _MOST_LOG_VOTES))
        tally = sum_rows(self.weights, self.row, choices * most).reshape(self.shape)
        self.total = np.ones((1, most), real) @ tally + _PRIOR_VOTES
        self.share = tally / self.total
        self.votes = _rows(np.log((self.share + _LEAST_SHARE) / _USUAL_SHARE))

        self.features = _rows(np.multiply(inputs.levels, gain, dtype=real))
        read = self.features @ layers.reading + self.votes @ layers.reading_votes
        self.gate, self.value = np.maximum(read[:, :_UNITS], 0), read[:, _UNITS:]
        self.gated = self.gate * self.value
        self.chance = np.exp(inputs.start, dtype=real)
        self.mean = (self.chance[:, None] @ self.gated.reshape(self.shape))[:, 0]
        context = self.mean @ layers.mixing_mean + layers.mixing_bias
        mixed = (self.gated @ layers.mixing).reshape(self.shape) + context[:, None]
        self.mixed = _rows(np.maximum(mixed, 0))
        correction = self.mixed @ layers.scoring + self.votes @ layers.scoring_votes
        self.correction = correction.reshape(choices, most)

    def gradients(self, error: Reals) -> Layers:
        """Return a loss's gradient for the weights, from its gradient for `correction`."""
        layers, error = self.layers, error.reshape(-1, 1)
        over_outcomes = np.ones((1, self.shape[1]), error.dtype)
        mixed = error * layers.scoring * (self.mixed > 0)
        context = (over_outcomes @ mixed.reshape(self.shape))[:, 0]
        mean = context @ layers.mixing_mean.T
        gated = mixed @ layers.mixing.T + _rows(self.chance[..., None] * mean[:, None])
        read = np.hstack([gated * self.value * (self.gate > 0), gated * self.gate])

        votes = read @ layers.reading_votes.T + error * layers.scoring_votes
        share = votes.reshape(self.shape) / (self.share + _LEAST_SHARE)
        tally = _rows((share - over_outcomes @ (share * self.share)) / self.total)
        log_weights = tally.take(self.row, axis=0) * self.weights
        likeness = (log_weights @ layers.voting.T) * (self.likeness > 0)
        return Layers(
            alike=self.aspects.T @ likeness,
            voting=self.likeness.T @ log_weights,
            reading=self.features.T @ read,
            reading_votes=self.votes.T @ read,
            mixing=self.gated.T @ mixed,
            mixing_mean=self.mean.T @ context,
            mixing_bias=context.sum(axis=0),
            scoring=error[:, 0] @ self.mixed,
            scoring_votes=error[:, 0] @ self.votes,
        )


def _rows(by_choice: Reals) -> Reals:
    return by_choice.reshape(-1, by_choice.shape[-1])
