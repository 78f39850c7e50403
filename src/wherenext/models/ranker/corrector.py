"""Corrects first guesses with a forest and a network, which err in different ways.

Both learn from the same first guesses, apart from each other. Held-out choices then say how far to
trust each.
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

#: What a choice is used for.
FOR_NETWORK, FOR_BOTH, HELD_OUT = range(3)
#: The weights of the first guess, the bias of the marked outcome, the forest and the network.
_TRUST, _TRUST_STRENGTH = np.array([1.0, 0.0, 0.4, 0.6]), 30.0


class Examples(NamedTuple):
    """Choices to learn from. The first column of their features is the guess's log probability."""

    inputs: Inputs
    chosen: Ints
    use: Ints
    for_trees: Choices
    held_out: Choices

    @staticmethod
    def of(
        choices: Choices, occasions: Occasions, use: Ints, scaling: Scaling, most: int
    ) -> "Examples":
        starts = offsets(choices.sizes)
        inputs = Inputs.of(choices.features, starts, occasions, scaling, most)
        chosen = np.flatnonzero(choices.chosen) - starts[:-1]
        parts = choices.take(use == FOR_BOTH), choices.take(use == HELD_OUT)
        return Examples(inputs, chosen, use, *parts)

    @staticmethod
    def joined(parts: "Sequence[Examples]") -> "Examples":
        inputs, chosen, use, *choices = zip(*parts, strict=True)
        flat = np.concatenate(chosen), np.concatenate(use)
        return Examples(Inputs.joined(inputs), *flat, *map(Choices.joined, choices))


class Corrector(NamedTuple):
    """A forest, perhaps a network, and a calibration: a sharpness, and one outcome's bias."""

    forest: Forest = Forest.of(0)
    network: tuple[Scaling, Layers] | None = None
    calibration: Floats = _TRUST[:2]

    def logits(self, features: Singles, starts: Ints, compare: Callable[[], Occasions]) -> Floats:
        """Return what to add to each row's first logit, before calibration."""
        has_trees = len(self.forest.leaf) > 0
        logits = trees.walk(self.forest, features) if has_trees else np.zeros(len(features))
        if self.network is not None and len(features):
            scaling, layers = self.network
            inputs = Inputs.of(features, starts, compare(), scaling, int(np.diff(starts).max()))
            logits += Pass(layers, inputs).correction[inputs.is_possible]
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
    def read(
        stored: Mapping[str, np.ndarray], moved_to: Ints, aspects: tuple[Any, list[str]]
    ) -> "Corrector":
        """Undo `stored`, given each feature's column now, and the aspects' names then and now."""
        column, *rest = (stored[name] for name in Forest._fields)
        found = Corrector(Forest(moved_to[column], *rest), None, stored["calibration"])
        if "input_column" not in stored:
            return found
        column, *rest = (stored[f"input_{name}"] for name in Scaling._fields)
        layers = Layers(*(stored[name] for name in Layers._fields))
        if len(layers.alike):
            layers = layers._replace(alike=by_name(stored["alike"].T, *aspects).T)
        return found._replace(network=(Scaling(moved_to[column], *rest), layers))


class Lesson(NamedTuple):
    examples: Examples
    scaling: Scaling
    is_marked: Flags  # of each held-out row: whether its outcome has a bias of its own


def fit_correctors(lessons: Sequence[Lesson], max_trees: int, epochs: int) -> list[Corrector]:
    """Learn several correctors at once, with all their networks and forests side by side."""
    from threadpoolctl import threadpool_limits

    jobs: list[Callable[[], Any]] = []
    for examples, _, _ in lessons if epochs else ():
        is_held_out = examples.use == HELD_OUT
        jobs.append(partial(descent.train, examples.inputs, examples.chosen, is_held_out, epochs))
    networks = len(jobs)
    threads = max((execution.cores() - networks) // max(len(lessons), 1), 1)
    for examples, _, _ in lessons:
        jobs.append(
            partial(trees.correction, examples.for_trees, examples.held_out, max_trees, threads)
        )
    # Small products of matrices gain nothing from threads, and one thread sums in one order.
    with threadpool_limits(1, "blas"):
        done = list(execution.run_here(jobs, label="Training"))
    trained = done[:networks] or [None] * len(lessons)
    return list(map(_blend, lessons, done[networks:], trained))


def _blend(lesson: Lesson, forest: Forest, trained: tuple[Layers, Layers] | None) -> Corrector:
    examples, held = lesson.examples, lesson.examples.held_out
    columns = [held.features[:, 0], lesson.is_marked, trees.walk(forest, held.features)]
    prior = np.array([1.0, 0.0, 1.0])
    if trained is not None:
        inputs = examples.inputs.take(np.flatnonzero(examples.use == HELD_OUT))
        columns.append(Pass(trained[0], inputs).correction[inputs.is_possible])
        prior = _TRUST
    parts = held._replace(features=np.column_stack(columns).astype(np.float32))
    trust = fit_linear(parts, prior, _TRUST_STRENGTH)
    worth = trust / trust[0]
    found = Corrector(forest._replace(leaf=forest.leaf * worth[2]), None, trust[:2])
    if trained is None:
        return found
    layers = trained[1]
    last = {name: getattr(layers, name) * worth[3] for name in ("scoring", "scoring_votes")}
    return found._replace(network=(lesson.scaling, layers._replace(**last)))
