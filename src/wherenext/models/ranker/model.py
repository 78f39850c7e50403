"""How the ranker's stages are fitted and put together."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints, hashed, offsets
from wherenext.errors import InputError
from wherenext.models.base import Model, Training
from wherenext.models.ranker import first_stage, trees
from wherenext.models.ranker.shortlist import (
    REST,
    Extra,
    Shortlist,
    linear_features,
    shortlist,
    spread,
)
from wherenext.models.ranker.softmax import Choices, fit_linear, log_loss
from wherenext.models.ranker.trees import Forest
from wherenext.signals.needs import FAMILIES, OF_THE_QUERY, Batch, Needs, as_names
from wherenext.signals.timeline import Queries
from wherenext.signals.world import World

_LINEAR_QUERIES = 8_000
_LINEAR_STRENGTH, _CALIBRATION_STRENGTH = 10.0, 30.0
_UNCALIBRATED = np.array([1.0, 0.0])  # sharpness, and the bias of the rest

#: Each person's latest training visits are dealt into lots, which stop boosting and calibrate.
_LATE, _LOTS = 0.7, 3
_ENOUGH_HELD_OUT = 60
_TURNS_SHARE = 0.7  # of max_queries: the most visits that several forests may take together

#: The shares of training queries that are asked during the visit before, and during the wait.
_LIVE, _WAITING = 0.08, 0.02

_PARTS = (*FAMILIES, "chain", "communities", "new_places")
_WAYS = ("hidden", "given")


class _Stages(NamedTuple):
    """What is fitted for one way of asking: with the time hidden, or given."""

    linear: Floats
    column: Ints
    threshold: Floats
    leaf: Floats
    calibration: Floats


class _Layout(NamedTuple):
    """The weights, with each signal's name turned into the column that it has today."""

    terms: first_stage.Terms
    shared_columns: Ints
    stages: dict[str, _Stages]


@dataclass
class Ranker(Model):
    """Learns how to weigh every signal, and gives probabilities that mean what they say.

    Attributes:
        max_trees: Boosting stops sooner if held-out visits stop gaining.
        max_queries: The most visits to grow and check trees on.
        shortlist: How many of a query's candidates the trees see.
        without: Families of signals to leave out, "chain" or "new_places".
        communities: Whether to find people's communities, and offer what those visit.

    Its weights name the `features` that the trees read and the `terms` of the first stage, so a
    saved ranker does not depend on the order or the number of today's signals.
    """

    calibrated = True
    says_when = True

    max_trees: int = 300
    max_queries: int = 100_000
    shortlist: int = 12
    without: tuple[str, ...] = ()
    communities: bool = False

    def __post_init__(self) -> None:
        if min(self.max_trees, self.max_queries, self.shortlist) < 1:
            raise InputError("The ranker's max_trees, max_queries and shortlist start at 1.")
        self.without = as_names(self.without)
        if unknown := set(self.without) - set(_PARTS):
            raise InputError(f"The ranker has no {sorted(unknown)}. Choose from {list(_PARTS)}.")
        if self.communities and {"communities", "crowd"} & set(self.without):
            raise InputError("The ranker cannot have communities and be without them or the crowd.")

    @property
    def needs(self) -> Needs:
        return Needs(
            tuple(family for family in FAMILIES if family not in self.without),
            order=0 if "chain" in self.without else 3,
            new_places="new_places" not in self.without,
            communities=self.communities,
        )

    def fit(self, training: Training) -> None:
        terms, prior = first_stage.terms_for(self.needs.columns)
        self.weights = {"features": np.array(self._features), "terms": terms}
        self.__dict__.pop("_layout", None)
        for way in sorted({"given" if mode == "given" else "hidden" for mode in training.modes}):
            stages = self._fit(training, prior, way == "given")
            self.weights |= {f"{way}_{name}": part for name, part in stages._asdict().items()}
        self.__dict__.pop("_layout", None)  # it lacks the forests

    def lacks(self) -> list[str]:
        split_on = [self.weights.get(f"{way}_column", np.zeros(0, int)).ravel() for way in _WAYS]
        used = {
            *self.weights["features"][np.concatenate(split_on)],
            *self.weights["terms"]["signal"],
        }
        return sorted(map(str, used - {"", *self._features}))

    def score(self, batch: Batch) -> Floats:
        if not batch.queries.size:
            return np.zeros(0)
        way = "hidden" if math.isnan(batch.queries.at[0]) else "given"
        if way not in self._layout.stages:
            raise InputError(f"This ranker was not fitted for queries with the time {way}.")
        linear, column, threshold, leaf, calibration = self._layout.stages[way]
        listed = self._shortlist(batch, linear)
        logits = trees.walk(Forest(column, threshold, leaf), listed.features)
        return spread(batch.starts, listed, logits, calibration)

    def describe(self) -> dict[str, Any]:
        forests = {name: leaves for name, leaves in self.weights.items() if name.endswith("_leaf")}
        return {f"trees for a {name[:-5]} time": len(leaves) for name, leaves in forests.items()}

    @property
    def _features(self) -> list[str]:
        """The name of each column of a shortlist."""
        return [*(f"first_stage.{extra.name}" for extra in Extra), *self.needs.columns]

    @cached_property
    def _layout(self) -> _Layout:
        columns, today = self.needs.columns, {name: at for at, name in enumerate(self._features)}
        moved_to = np.array([today.get(name, 0) for name in self.weights["features"].tolist()])
        stored = {
            way: _Stages(*(self.weights[f"{way}_{part}"] for part in _Stages._fields))
            for way in _WAYS
            if f"{way}_linear" in self.weights
        }
        return _Layout(
            first_stage.locate(self.weights["terms"], columns),
            np.array([columns[name] for name in OF_THE_QUERY if name in columns], np.int64),
            {way: one._replace(column=moved_to[one.column]) for way, one in stored.items()},
        )

    def _fit(self, training: Training, prior: Floats, time_given: bool) -> _Stages:
        world, rows = training.world, training.rows

        def choices(describe: Any, among: Ints, *shared: Any) -> Choices:
            queries = _training_queries(world, among, time_given)
            return Choices.joined(list(world.map(describe, queries, *shared, label="Training")))

        every_candidate = choices(_linear_choices, training.sample(rows, _LINEAR_QUERIES), self)
        linear = fit_linear(every_candidate, prior, _LINEAR_STRENGTH)

        lot = (hashed(world.timeline.start[rows], 1) * _LOTS).astype(np.int64)
        lot[training.lateness() <= _LATE] = _LOTS
        sampled = np.isin(rows, training.sample(rows, self.max_queries))
        parts = [
            choices(_tree_choices, rows[sampled & (lot == number)], self, linear)
            for number in range(_LOTS + 1)
        ]
        if min(len(part.sizes) for part in parts) < _ENOUGH_HELD_OUT:
            return _Stages(linear, *Forest.of(0), _UNCALIBRATED)
        # With few visits there is time to hold out each lot in turn, and average the forests.
        turns = int(np.clip(_TURNS_SHARE * self.max_queries // sampled.sum(), 1, _LOTS))
        forests, held_out = zip(*(self._grow(parts, turn) for turn in range(turns)), strict=True)
        calibration = fit_linear(Choices.joined(held_out), _UNCALIBRATED, _CALIBRATION_STRENGTH)
        return _Stages(linear, *Forest.mean(forests), calibration)

    def _grow(self, parts: list[Choices], turn: int) -> tuple[Forest, Choices]:
        """Grow trees on all parts but one. Return them, and that part as calibration sees it."""
        held, others = parts[turn], Choices.joined(parts[:turn] + parts[turn + 1 :])
        booster = trees.grow(others, held, Extra.log_probability, self.max_trees, seed=turn)
        forest, starts = trees.flatten(booster), offsets(held.sizes)
        start = held.features[:, Extra.log_probability].astype(np.float64)
        logits = start + trees.walk(forest, held.features)
        if log_loss(logits, starts, held.chosen) >= log_loss(start, starts, held.chosen):
            forest, logits = Forest.of(0), start
        features = np.column_stack([logits, held.features[:, Extra.rank] == REST])
        return forest, held._replace(features=features.astype(np.float32))

    def _shortlist(self, batch: Batch, linear: Floats) -> Shortlist:
        terms, shared, _ = self._layout
        return Shortlist(
            *shortlist(batch.starts, batch.values, terms, linear, shared, self.shortlist)
        )


def _training_queries(world: World, rows: Ints, time_given: bool) -> Queries:
    """Ask for each row as its last visit ends or, for a few, at some moment before or after."""
    draw = hashed(world.timeline.start[rows], 2)
    which = (draw < _LIVE + _WAITING).astype(np.int64) + (draw < _LIVE)
    ways = [world.ask(rows, mode) for mode in ("hidden", "waiting", "live")]
    queries = Queries(*(np.choose(which, columns) for columns in zip(*ways, strict=True)))
    return queries._replace(at=world.timeline.start[rows]) if time_given else queries


def _linear_choices(batch: Batch, ranker: Ranker) -> Choices:
    sizes, is_target = np.diff(batch.starts), batch.is_target()
    missed = np.bincount(batch.query, is_target, len(sizes)) == 0
    return Choices(
        sizes[sizes > 0] + 1,
        linear_features(batch.starts, batch.values, ranker._layout.terms),
        np.insert(is_target, batch.starts[1:][sizes > 0], missed[sizes > 0]),
    )


def _tree_choices(batch: Batch, ranker: Ranker, linear: Floats) -> Choices:
    listed = ranker._shortlist(batch, linear)
    sizes = np.diff(listed.starts)
    sizes, is_rest = sizes[sizes > 0], listed.candidate == REST
    chosen = batch.is_target()[listed.candidate] & ~is_rest
    chosen[is_rest] = np.diff(np.cumsum(chosen)[is_rest], prepend=0) == 0
    return Choices(sizes, listed.features, chosen)
