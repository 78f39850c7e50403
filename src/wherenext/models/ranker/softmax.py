"""Softmax over groups of rows, one of which is chosen: the loss that both stages minimise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags, Floats, Ints, Reals, Singles, offsets, plain
from wherenext.compiled import inner, kernel

_NEWTON_STEPS, _HALVINGS, _CONVERGED = 12, 8, 1e-3


class Choices(NamedTuple):
    """Groups of rows, with their features and the one chosen row of each."""

    sizes: Ints
    features: Singles
    chosen: Flags

    def take(self, is_kept: Flags) -> "Choices":
        """Return only some of the groups."""
        rows = is_kept.repeat(self.sizes)
        return Choices(self.sizes[is_kept], self.features[rows], self.chosen[rows])

    @staticmethod
    def joined(parts: "Sequence[Choices]") -> "Choices":
        return Choices(*map(np.concatenate, zip(*parts, strict=True)))


@inner
def to_log_probabilities(logits: Floats) -> None:
    highest, total = -math.inf, 0.0
    for logit in logits:
        highest = max(highest, logit)
    for logit in logits:
        total += math.exp(logit - highest)
    for row in range(len(logits)):
        logits[row] -= highest + math.log(total)


@kernel
def softmax(logits: Floats, starts: Ints) -> Floats:
    """Return each row's probability within its group."""
    probability = np.zeros(len(logits), np.float64)
    for group in range(len(starts) - 1):
        highest, total = -math.inf, 0.0
        for row in range(starts[group], starts[group + 1]):
            highest = max(highest, logits[row])
        for row in range(starts[group], starts[group + 1]):
            probability[row] = math.exp(logits[row] - highest)
            total += probability[row]
        for row in range(starts[group], starts[group + 1]):
            probability[row] /= total
    return probability


@kernel
def sum_rows(rows: Reals, group: Ints, groups: int) -> Reals:
    """Return the sum of each group's rows, several times as fast as NumPy's `reduceat`."""
    totals = np.zeros((groups, rows.shape[1]), rows.dtype)
    for row in range(len(group)):
        for column in range(rows.shape[1]):
            totals[group[row], column] += rows[row, column]
    return totals


def log_loss(logits: Floats, starts: Ints, chosen: Flags) -> float:
    """Return the total surprise at the chosen rows."""
    return float(-np.log(softmax(plain(logits, np.float64), starts)[chosen] + 1e-30).sum())


def fit_linear(choices: Choices, prior: Floats, strength: float) -> Floats:
    """Fit linear weights by Newton's method, pulled towards a prior by a squared penalty."""
    if not len(choices.sizes):
        return prior
    features, starts = choices.features, offsets(choices.sizes)
    group = np.arange(len(choices.sizes)).repeat(choices.sizes)

    def logits(weights: Floats) -> Floats:
        return plain(features @ weights.astype(np.float32), np.float64)

    def cost(weights: Floats) -> float:
        penalty = strength / 2 * float(((weights - prior) ** 2).sum())
        return log_loss(logits(weights), starts, choices.chosen) + penalty

    weights, best = prior, cost(prior)
    observed = features[choices.chosen].sum(axis=0, dtype=np.float64)
    for _ in range(_NEWTON_STEPS):
        weighted = features * softmax(logits(weights), starts).astype(np.float32)[:, None]
        means = sum_rows(weighted, group, len(choices.sizes)).astype(np.float64)
        gradient = means.sum(axis=0) - observed + strength * (weights - prior)
        hessian = weighted.T @ features - means.T @ means + strength * np.eye(len(prior))
        step = np.linalg.solve(hessian, gradient)
        for _ in range(_HALVINGS):
            if (reached := cost(weights - step)) < best:
                break
            step /= 2
        else:
            break
        weights, gained, best = weights - step, best - reached, reached
        if gained < _CONVERGED * best:
            break
    return weights
