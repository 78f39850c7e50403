"""How the ranker's stages are fitted and put together."""

import functools
import math
from dataclasses import dataclass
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
from wherenext.signals.needs import FAMILIES, Batch, Needs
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

_SHARED = (*FAMILIES["moment"], "rain_mm_h", "temperature_c", "support_1", "crowd_visits_here")


class _Stages(NamedTuple):
    """What is fitted for one way of asking: with the time hidden, or given."""

    linear: Floats
    column: Ints
    threshold: Floats
    leaf: Floats
    calibration: Floats


@dataclass
class Ranker(Model):
    """Learns how to weigh every signal, and gives probabilities that mean what they say.

    Attributes:
        max_trees: Boosting stops sooner if held-out visits stop gaining.
        max_queries: The most visits to grow and check trees on.
        shortlist: How many of a query's candidates the trees see.
        without: Families of signals to leave out, "communities" or "new_places".
    """

    calibrated = True
    says_when = True

    max_trees: int = 300
    max_queries: int = 100_000
    shortlist: int = 12
    without: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if min(self.max_trees, self.max_queries, self.shortlist) < 1:
            raise InputError("The ranker's max_trees, max_queries and shortlist start at 1.")

    @property
    def needs(self) -> Needs:
        return _needs(tuple(self.without))

    def fit(self, training: Training) -> None:
        self.weights = {}
        for way in sorted({"given" if mode == "given" else "hidden" for mode in training.modes}):
            stages = self._fit(training, way == "given")
            self.weights |= {f"{way}_{name}": part for name, part in stages._asdict().items()}

    def score(self, batch: Batch) -> Floats:
        if not batch.queries.size:
            return np.zeros(0)
        way = "hidden" if math.isnan(batch.queries.at[0]) else "given"
        if f"{way}_linear" not in self.weights:
            raise InputError(f"This ranker was not fitted for queries with the time {way}.")
        linear, *forest, calibration = (self.weights[f"{way}_{name}"] for name in _Stages._fields)
        listed = self._shortlist(batch, linear)
        return spread(
            batch.starts, listed, trees.walk(Forest(*forest), listed.features), calibration
        )

    def describe(self) -> dict[str, Any]:
        forests = {name: leaves for name, leaves in self.weights.items() if name.endswith("_leaf")}
        return {f"trees for a {name[:-5]} time": len(leaves) for name, leaves in forests.items()}

    def _fit(self, training: Training, time_given: bool) -> _Stages:
        world, rows = training.world, training.rows

        def choices(describe: Any, among: Ints, *shared: Any) -> Choices:
            queries = _training_queries(world, among, time_given)
            return Choices.joined(list(world.map(describe, queries, *shared, label="Training")))

        every_candidate = choices(_linear_choices, training.sample(rows, _LINEAR_QUERIES), self)
        linear = fit_linear(every_candidate, first_stage.PRIOR, _LINEAR_STRENGTH)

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
        terms, shared = _layout(tuple(self.without))
        return Shortlist(
            *shortlist(batch.starts, batch.values, terms, linear, shared, self.shortlist)
        )


@functools.cache
def _needs(without: tuple[str, ...]) -> Needs:
    if unknown := set(without) - {*FAMILIES, "chain", "communities", "new_places"}:
        raise InputError(f"The ranker has no signals called {sorted(unknown)}.")
    return Needs(
        tuple(family for family in FAMILIES if family not in without),
        order=0 if "chain" in without else 3,
        new_places="new_places" not in without,
        communities="communities" not in without,
    )


@functools.cache
def _layout(without: tuple[str, ...]) -> tuple[first_stage.Terms, Ints]:
    needs = _needs(without)
    shared = [needs.columns[name] for name in _SHARED if name in needs.columns]
    return first_stage.terms_for(needs.columns), np.array(shared, np.int64)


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
        linear_features(batch.starts, batch.values, _layout(tuple(ranker.without))[0]),
        np.insert(is_target, batch.starts[1:][sizes > 0], missed[sizes > 0]),
    )


def _tree_choices(batch: Batch, ranker: Ranker, linear: Floats) -> Choices:
    listed = ranker._shortlist(batch, linear)
    sizes = np.diff(listed.starts)
    sizes, is_rest = sizes[sizes > 0], listed.candidate == REST
    chosen = batch.is_target()[listed.candidate] & ~is_rest
    chosen[is_rest] = np.diff(np.cumsum(chosen)[is_rest], prepend=0) == 0
    return Choices(sizes, listed.features, chosen)
