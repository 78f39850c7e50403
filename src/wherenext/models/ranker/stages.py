"""The ranker's three stages for one way of asking: how they are fitted, and how they score."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints, hashed
from wherenext.models.base import Training
from wherenext.models.ranker import trees
from wherenext.models.ranker.first_stage import Terms
from wherenext.models.ranker.shortlist import (
    REST,
    Extra,
    Shortlist,
    linear_features,
    shortlist,
    spread,
)
from wherenext.models.ranker.softmax import Choices, fit_linear
from wherenext.models.ranker.trees import Forest
from wherenext.signals.needs import Batch
from wherenext.signals.timeline import Queries

_LINEAR_QUERIES = 8_000
_LINEAR_STRENGTH, _CALIBRATION_STRENGTH = 10.0, 30.0
_UNCALIBRATED = np.array([1.0, 0.0])  # sharpness, and the bias of the rest

#: Each person's latest training visits are dealt into lots, which stop boosting and calibrate.
_LATE, _LOTS = 0.7, 3
_ENOUGH_HELD_OUT = 60
_TURNS_SHARE = 0.7  # of max_queries: the most queries that several forests may take together


class Stages(NamedTuple):
    """A first stage that shortlists so many candidates, a forest, and a calibration."""

    terms: Terms
    shared_columns: Ints
    size: int
    linear: Floats
    forest: Forest = Forest.of(0)
    calibration: Floats = _UNCALIBRATED

    def score(self, batch: Batch) -> Floats:
        """Return each candidate's probability."""
        listed = self.shortlist(batch)
        logits = trees.walk(self.forest, listed.features)
        return spread(batch.starts, listed, logits, self.calibration)

    def shortlist(self, batch: Batch) -> Shortlist:
        arguments = self.terms, self.linear, self.shared_columns, self.size
        return Shortlist(*shortlist(batch.starts, batch.values, *arguments))


def fit_stages(
    prior: Stages,
    training: Training,
    ask: Callable[[Ints], Queries],
    max_trees: int,
    max_queries: int,
    each: int = 1,
) -> Stages:
    """Fit stages, starting from a prior's linear weights. `ask` puts `each` queries for a row."""
    world, rows = training.world, training.rows

    def choices(describe: Any, among: Ints, stages: Stages) -> Choices:
        return Choices.joined(list(world.map(describe, ask(among), stages, label="Training")))

    every_candidate = choices(
        _linear_choices, training.sample(rows, _LINEAR_QUERIES // each), prior
    )
    stages = prior._replace(
        linear=fit_linear(every_candidate, prior.linear, _LINEAR_STRENGTH * each)
    )

    lot = (hashed(world.timeline.start[rows], 1) * _LOTS).astype(np.int64)
    lot[training.lateness() <= _LATE] = _LOTS
    sampled = np.isin(rows, training.sample(rows, max_queries // each))
    lots = [rows[sampled & (lot == number)] for number in range(_LOTS + 1)]
    if min(map(len, lots)) < _ENOUGH_HELD_OUT:
        return stages
    parts = [choices(_tree_choices, among, stages) for among in lots]
    if min(len(part.sizes) for part in parts) < _ENOUGH_HELD_OUT:
        return stages
    # With few visits there is time to hold out each lot in turn, and average the forests.
    turns = int(np.clip(_TURNS_SHARE * max_queries // (each * sampled.sum()), 1, _LOTS))
    forests, held_out = zip(*(_grow(parts, turn, max_trees) for turn in range(turns)), strict=True)
    calibration = fit_linear(Choices.joined(held_out), _UNCALIBRATED, _CALIBRATION_STRENGTH)
    return stages._replace(forest=Forest.mean(forests), calibration=calibration)


def _grow(parts: list[Choices], turn: int, max_trees: int) -> tuple[Forest, Choices]:
    """Grow trees on all parts but one. Return them, and that part as calibration sees it."""
    held, others = parts[turn], Choices.joined(parts[:turn] + parts[turn + 1 :])
    forest = trees.correction(others, held, Extra.log_probability, max_trees, seed=turn)
    logits = held.features[:, Extra.log_probability] + trees.walk(forest, held.features)
    features = np.column_stack([logits, held.features[:, Extra.rank] == REST])
    return forest, held._replace(features=features.astype(np.float32))


def _linear_choices(batch: Batch, stages: Stages) -> Choices:
    sizes, is_target = np.diff(batch.starts), batch.is_target()
    missed = np.bincount(batch.query, is_target, len(sizes)) == 0
    return Choices(
        sizes[sizes > 0] + 1,
        linear_features(batch.starts, batch.values, stages.terms),
        np.insert(is_target, batch.starts[1:][sizes > 0], missed[sizes > 0]),
    )


def _tree_choices(batch: Batch, stages: Stages) -> Choices:
    listed = stages.shortlist(batch)
    sizes = np.diff(listed.starts)
    sizes, is_rest = sizes[sizes > 0], listed.candidate == REST
    chosen = batch.is_target()[listed.candidate] & ~is_rest
    chosen[is_rest] = np.diff(np.cumsum(chosen)[is_rest], prepend=0) == 0
    return Choices(sizes, listed.features, chosen)
