"""Trains the network by AdamW, on batches of choices drawn in a fixed order."""

import math

import numpy as np

from wherenext import execution
from wherenext.arrays import Flags, Ints, Reals, offsets
from wherenext.models.ranker.inputs import LEVELS_A_UNIT, Inputs
from wherenext.models.ranker.network import Layers, Pass

#: Past so many choices, epochs fall with the square root of their number.
_FOR_ALL_EPOCHS = 17_000
_BATCH, _LEAST_BATCH, _LEAST_BATCHES = 128, 16, 60
#: Held-out choices join in for this last share of the training, and are read so many times.
_FINALE, _HELD_OUT_EPOCHS = 0.2, 2
_RATE, _WARM_UP_STEPS, _DECAY, _DROPPED = 0.006, 20, 0.5, 0.12
_MOMENTUM, _SMOOTHING = 0.9, 0.999
#: Likeness and the votes' direct worth have few weights, which learn faster and do not decay.
_FEW, _FASTER = ("alike", "voting", "scoring_votes"), 3


def train(inputs: Inputs, chosen: Ints, is_held_out: Flags, epochs: int) -> tuple[Layers, Layers]:
    """Return the weights as they were before any held-out choice was read, and at the end."""
    random = np.random.default_rng(0)
    before, finale = _batches(random, is_held_out, epochs)
    optimiser = _AdamW(Layers.initial(inputs, random), len(before) + len(finale))
    layers, starts = optimiser.layers, offsets(inputs.occasions.sizes)

    def learn(batches: list[Ints]) -> Layers:
        for choices in batches:
            execution.stop_if_abandoned()
            batch = inputs.take(choices, starts)
            lots = random.random((len(choices), 1, batch.levels.shape[-1]), np.float32)
            gain = (lots > _DROPPED) * np.float32(1 / LEVELS_A_UNIT / (1 - _DROPPED))
            run = Pass(layers, batch, gain)
            optimiser.step(run.gradients(error_of(batch.start + run.correction, chosen[choices])))
        return Layers(*(layer.astype(np.float64) for layer in layers))

    return learn(before), learn(finale)


def error_of(logits: Reals, chosen: Ints) -> Reals:
    """Return the gradient of the mean surprise at the chosen outcomes."""
    error = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
    error /= error.sum(axis=1, keepdims=True)
    error[np.arange(len(chosen)), chosen] -= 1
    return np.asarray(error / len(chosen))


def _batches(random: np.random.Generator, is_held_out: Flags, epochs: int) -> list[list[Ints]]:
    """Return the batches before the finale, and those in it."""
    usual, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
    order = np.concatenate([random.permutation(usual) for _ in range(epochs)])
    share = math.sqrt(_FOR_ALL_EPOCHS / len(usual))
    order = order[: max(int(share * len(order)), len(usual))]
    before, finale = np.split(order, [int(len(order) * (1 - _FINALE))])
    finale = random.permutation(np.append(finale, held_out.repeat(_HELD_OUT_EPOCHS)))
    size = int(np.clip(len(usual) // _LEAST_BATCHES, _LEAST_BATCH, _BATCH))
    return [np.array_split(part, len(part) // size + 1) for part in (before, finale)]


class _AdamW:
    """Moves `layers`, which are views of one array, at a rate that rises and then falls to zero."""

    def __init__(self, initial: Layers, steps: int) -> None:
        sizes = [layer.size for layer in initial]
        self.weights = np.concatenate(initial, axis=None, dtype=np.float32)
        parts = np.split(self.weights, offsets(sizes)[1:-1])
        self.layers = Layers(*map(np.reshape, parts, map(np.shape, initial)))
        is_few = np.isin(Layers._fields, _FEW).repeat(sizes)
        self.pace = np.where(is_few, _FASTER, 1).astype(np.float32)
        self.decay = np.where(is_few, 0, _DECAY).astype(np.float32)
        self.mean, self.square = np.zeros((2, len(self.weights)), np.float32)
        self.steps, self.taken = steps, 0

    def step(self, gradients: Layers) -> None:
        self.taken += 1
        gradient = np.concatenate(gradients, axis=None)
        self.mean += (1 - _MOMENTUM) * (gradient - self.mean)
        self.square += (1 - _SMOOTHING) * (gradient * gradient - self.square)
        unbiased = math.sqrt(1 - _SMOOTHING**self.taken) / (1 - _MOMENTUM**self.taken)
        move = unbiased * self.pace * self.mean / (np.sqrt(self.square) + 1e-8)
        rate = _RATE * min(self.taken / _WARM_UP_STEPS, 1) * (1 - self.taken / (self.steps + 1))
        self.weights -= rate * (move + self.decay * self.weights)
