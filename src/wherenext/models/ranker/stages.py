"""The ranker's stages for one way of asking: what they learn from, and how they score."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints, Singles, hashed, offsets
from wherenext.models.base import Training
from wherenext.models.ranker import trees
from wherenext.models.ranker.comparisons import compare
from wherenext.models.ranker.corrector import (
    FOR_BOTH,
    FOR_NETWORK,
    HELD_OUT,
    MOST_FOR_TREES,
    Corrector,
    Examples,
)
from wherenext.models.ranker.first_stage import Terms
from wherenext.models.ranker.inputs import Inputs, Scaling
from wherenext.models.ranker.shortlist import (
    REST,
    Shortlist,
    linear_features,
    shortlist,
    spread,
)
from wherenext.models.ranker.softmax import Choices, fit_linear
from wherenext.signals.needs import Batch
from wherenext.signals.timeline import Queries

_LINEAR_QUERIES, _SCALING_QUERIES = 4_000, 500
_LINEAR_STRENGTH = 10.0
#: A share of each person's latest training visits is held out, to stop boosting and calibrate.
_LATE, _HELD_OUT_SHARE, _ENOUGH_HELD_OUT, _MOST_HELD_OUT = 0.7, 1 / 3, 60, 3_000


class Stages(NamedTuple):
    """A first stage that shortlists so many candidates, and what corrects its probabilities."""

    terms: Terms
    shared_columns: Ints
    size: int
    linear: Floats
    corrector: Corrector = Corrector()

    def score(self, batch: Batch) -> Floats:
        """Return each candidate's probability."""
        listed = self.shortlist(batch)
        is_rest, occasions = listed.candidate == REST, partial(compare, batch, listed)
        logits = self.corrector.logits(listed.features, listed.starts, is_rest, occasions)
        return spread(batch.starts, listed, logits)

    def shortlist(self, batch: Batch) -> Shortlist:
        arguments = self.terms, self.linear, self.shared_columns, self.size
        return Shortlist(*shortlist(batch.starts, batch.values, *arguments))


class Asking(NamedTuple):
    """One way of asking about the training visits. `ask` puts `each` queries for a row."""

    training: Training
    ask: Callable[[Ints], Queries]
    each: int = 1

    def sample(self, rows: Ints, queries: int) -> Ints:
        return self.training.sample(rows, queries // self.each)

    def describe(self, function: Callable[..., Any], rows: Ints, *shared: Any) -> list[Any]:
        return list(self.training.world.map(function, self.ask(rows), *shared, label="Replaying"))


def fit_first_stage(prior: Stages, asking: Asking) -> Stages:
    """Fit the linear weights, starting from a prior's."""
    rows = asking.sample(asking.training.rows, _LINEAR_QUERIES)
    choices = Choices.joined(asking.describe(_linear_choices, rows, prior))
    return prior._replace(linear=fit_linear(choices, prior.linear, _LINEAR_STRENGTH * asking.each))


def find_examples(stages: Stages, asking: Asking, max_queries: int) -> Examples | None:
    """Return what a corrector of these stages learns from, or None if that is too little."""
    training, start = asking.training, asking.training.world.timeline.start
    rows = asking.sample(training.rows, max_queries)
    late = np.intersect1d(training.rows[training.lateness() > _LATE], rows)
    held = late[
        hashed(start[late], 1)
        < min(_HELD_OUT_SHARE, _MOST_HELD_OUT / asking.each / (len(late) + 1))
    ]
    if len(held) < _ENOUGH_HELD_OUT:
        return None
    trees.get_ready()
    use = np.full(len(start), FOR_NETWORK)
    use[asking.sample(rows, MOST_FOR_TREES)], use[held] = FOR_BOTH, HELD_OUT

    sample = np.concatenate(
        asking.describe(_features, asking.sample(rows, _SCALING_QUERIES), stages)
    )
    if len(sample) < _ENOUGH_HELD_OUT:
        return None
    scaling = Scaling.of(sample)
    examples = Examples.joined(asking.describe(_examples, rows, stages, scaling, use))
    if min(len(examples.held_out.sizes), len(examples.for_trees.sizes)) < _ENOUGH_HELD_OUT:
        return None
    return examples


def _linear_choices(batch: Batch, stages: Stages) -> Choices:
    sizes, is_target = np.diff(batch.starts), batch.is_target()
    missed = np.bincount(batch.query, is_target, len(sizes)) == 0
    return Choices(
        sizes[sizes > 0] + 1,
        linear_features(batch.starts, batch.values, stages.terms),
        np.insert(is_target, batch.starts[1:][sizes > 0], missed[sizes > 0]),
    )


def _features(batch: Batch, stages: Stages) -> Singles:
    return stages.shortlist(batch).features


def _examples(batch: Batch, stages: Stages, scaling: Scaling, use: Ints) -> Examples:
    listed = stages.shortlist(batch)
    sizes, is_rest = np.diff(listed.starts), listed.candidate == REST
    chosen = batch.is_target()[listed.candidate] & ~is_rest
    chosen[is_rest] = np.diff(np.cumsum(chosen)[is_rest], prepend=0) == 0
    has_any, occasions = sizes > 0, compare(batch, listed)
    choices = Choices(sizes[has_any], listed.features, chosen)
    occasions = occasions._replace(sizes=occasions.sizes[has_any])
    inputs = Inputs.of(listed.features, offsets(choices.sizes), occasions, scaling, stages.size + 1)
    return Examples.of(choices, is_rest, use[batch.queries.row[has_any]], scaling, inputs)
