"""Corrects first guesses with a forest and a network, which err in different ways.

Both learn from the same guesses, apart from each other. Held-out choices then say how far to trust
each, and calibrate the result. A guess is a log probability, in the first column of the features.
One outcome of every choice is *the rest*, which stands for all that is not listed.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wherenext import execution
from wherenext.arrays import Flags, Floats, Ints, Singles, by_name, offsets
from wherenext.models.ranker import descent, trees
from wherenext.models.ranker.inputs import Inputs, Occasions, Scaling
from wherenext.models.ranker.network import Layers, Pass
from wherenext.models.ranker.softmax import Choices, fit_linear
from wherenext.models.ranker.trees import Forest

#: What a choice is used for. Trees are slow to grow, so they learn from only so many.
FOR_NETWORK, FOR_BOTH, HELD_OUT = range(3)
MOST_FOR_TREES = 12_000
#: The prior weights of the guess, of being the rest, of the forest and of the network.
_TRUST, _TRUST_STRENGTH = np.array([1.0, 0.0, 0.4, 0.6]), 30.0


class Corrector(NamedTuple):
    """A forest, perhaps a network, and a calibration: a sharpness, and the bias of the rest."""

    forest: Forest = Forest.of(0)
    network: tuple[Scaling, Layers] | None = None
    calibration: Floats = _TRUST[:2]

    def logits(
        self,
        features: Singles,
        starts: Ints,
        is_rest: Flags,
        compare: Callable[[], Occasions] | None = None,
    ) -> Floats:
        """Return each row's corrected logit. `compare` is called only if there is a network."""
        logits = features[:, 0].astype(np.float64)
        if len(self.forest.leaf):
            logits += trees.walk(self.forest, features)
        if self.network is not None and len(features):
            scaling, layers = self.network
            occasions = compare() if compare else Occasions.none(len(starts) - 1)
            inputs = Inputs.of(features, starts, occasions, scaling)
            # The last bits of a product of matrices depend on their sizes. An answer must not.
            logits += Pass(layers, inputs).correction[inputs.is_possible].round(6)
        sharpness, bias = self.calibration.tolist()
        logits *= sharpness
        logits[is_rest] += bias
        return logits

    def stored(self) -> dict[str, np.ndarray]:
        """Return the weights. The arrays whose names end in "column" number the features."""
        stored = {"calibration": self.calibration, **self.forest._asdict()}
        if self.network is not None:
            scaling, layers = self.network
            stored |= {f"input_{name}": part for name, part in scaling._asdict().items()}
            stored |= layers._asdict()
        return stored

    @staticmethod
    def read(stored: Mapping[str, Any], moved_to: Ints, aspects: Sequence[str] = ()) -> "Corrector":
        """Undo `stored`, given the column that each feature has today, and today's aspects."""
        column, *rest = (stored[name] for name in Forest._fields)
        calibration = stored.get("calibration", _TRUST[:2])
        found = Corrector(Forest(moved_to[column], *rest), None, calibration)
        if "input_column" not in stored:
            return found
        column, *rest = (stored[f"input_{name}"] for name in Scaling._fields)
        layers = Layers(*(stored[name] for name in Layers._fields))
        if len(layers.alike):
            alike = by_name(stored["alike"].T, stored["aspects"], list(aspects))
            layers = layers._replace(alike=alike.T)
        return found._replace(network=(Scaling(moved_to[column], *rest), layers))


class Examples(NamedTuple):
    """Choices to learn from."""

    scaling: Scaling
    inputs: Inputs
    chosen: Ints  # the outcome of each choice
    is_held_out: Flags
    is_rest: Flags  # of each held-out row
    for_trees: Choices
    held_out: Choices

    @staticmethod
    def of(
        choices: Choices, is_rest: Flags, use: Ints, scaling: Scaling, inputs: Inputs
    ) -> "Examples":
        chosen = np.flatnonzero(choices.chosen) - offsets(choices.sizes)[:-1]
        is_held_out = use == HELD_OUT
        parts = choices.take(use == FOR_BOTH), choices.take(is_held_out)
        is_rest = is_rest[is_held_out.repeat(choices.sizes)]
        return Examples(scaling, inputs, chosen, is_held_out, is_rest, *parts)

    @staticmethod
    def joined(parts: "Sequence[Examples]") -> "Examples":
        scalings, inputs, *flat, for_trees, held_out = zip(*parts, strict=True)
        arrays = [*map(np.concatenate, flat), *map(Choices.joined, (for_trees, held_out))]
        return Examples._make([scalings[0], Inputs.joined(inputs), *arrays])


class Lesson(NamedTuple):
    """Examples, and how long to learn from them. With 0 there is no forest, or no network."""

    examples: Examples
    max_trees: int
    epochs: int


def fit_correctors(lessons: Sequence[Lesson]) -> list[Corrector]:
    """Learn a corrector from each lesson, with all the networks and forests side by side."""
    threads = max(execution.cores() // (2 * len(lessons)), 1)
    jobs: list[Callable[[], Any]] = [partial(_network, lesson) for lesson in lessons]
    jobs += [partial(_forest, lesson, threads) for lesson in lessons]
    done = execution.run_here(jobs, label="Training")
    return list(map(_combine, lessons, done[len(lessons) :], done))


def _network(lesson: Lesson) -> tuple[Layers, Layers] | None:
    known, _, epochs = lesson
    return descent.train(known.inputs, known.chosen, known.is_held_out, epochs) if epochs else None


def _forest(lesson: Lesson, threads: int) -> Forest:
    known, most, _ = lesson
    return (
        trees.correction(known.for_trees, known.held_out, most, threads) if most else Forest.of(0)
    )


def _combine(lesson: Lesson, forest: Forest, trained: tuple[Layers, Layers] | None) -> Corrector:
    """Weigh the forest and the network on the held-out choices, and scale their outputs to suit."""
    known, held = lesson.examples, lesson.examples.held_out
    columns: list[Any] = [held.features[:, 0], known.is_rest, trees.walk(forest, held.features), 0]
    if trained is not None:
        inputs = known.inputs.take(np.flatnonzero(known.is_held_out))
        columns[-1] = Pass(trained[0], inputs).correction[inputs.is_possible]
    features = np.column_stack(np.broadcast_arrays(*columns)).astype(np.float32)
    prior = _TRUST if lesson.max_trees and lesson.epochs else np.array([*_TRUST[:2], 1, 1])
    trust = fit_linear(held._replace(features=features), prior, _TRUST_STRENGTH)
    worth = trust / trust[0]
    network = trained and (known.scaling, trained[1].scaled(worth[3]))
    return Corrector(forest._replace(leaf=forest.leaf * worth[2]), network, trust[:2])
