"""The ranker: one set of stages for each way of asking, and how they are stored."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from wherenext import execution
from wherenext.arrays import Floats, Ints, hashed, offsets
from wherenext.errors import InputError
from wherenext.models.base import Model, Training
from wherenext.models.ranker.comparisons import Aspect
from wherenext.models.ranker.corrector import Corrector, Lesson, fit_correctors
from wherenext.models.ranker.first_stage import TERMS, TRIP_TERMS, locate, terms_for
from wherenext.models.ranker.shortlist import Extra
from wherenext.models.ranker.softmax import Choices
from wherenext.models.ranker.stages import Asking, Stages, find_examples, fit_first_stage
from wherenext.signals.cutting import ask_on_the_way, seen_to_arrive
from wherenext.signals.needs import FAMILIES, OF_THE_QUERY, Batch, Needs, as_names
from wherenext.signals.timeline import Queries
from wherenext.signals.world import World

#: The shares of training queries that are asked during the visit before, and during the wait.
_LIVE, _WAITING = 0.08, 0.02
#: A trip is asked about at most so many times, and this share of those times with its end given.
#: With many trips there are fewer cuts, down to one, for about so many queries.
_CUTS, _CUTS_GIVEN, _TRIP_QUERIES = 4, 0.15, 45_000
#: Past twice the distance that so many training queries reached, the first stage answers alone.
_FROM_KNOWN, _FAR_QUERIES = "trip_km_to_known", 30

_PARTS = (*FAMILIES, "chain", "communities", "new_places")
_ASPECTS = list(Aspect.__members__)
_WAYS = ("hidden", "given", "trip")


@dataclass
class Ranker(Model):
    """Learns how to weigh every signal, and gives probabilities that mean what they say.

    Attributes:
        max_trees: Boosting stops sooner if held-out visits stop gaining.
        max_queries: The most visits to learn from.
        shortlist: How many of a query's candidates the trees and the network see.
        without: Families of signals to leave out, "chain" or "new_places".
        communities: Whether to find people's communities, and offer what those visit.
        epochs: The most times that the network reads a visit. With 0 there is no network.

    Its weights name the `features` and `aspects` that they read and the `terms` of the first stage,
    so a saved ranker does not depend on the order or the number of today's signals.
    """

    calibrated = True
    says_when = True

    max_trees: int = 100
    max_queries: int = 100_000
    shortlist: int = 12
    without: tuple[str, ...] = ()
    communities: bool = False
    epochs: int = 5

    def __post_init__(self) -> None:
        if min(self.max_trees, self.max_queries, self.shortlist) < 1:
            raise InputError("The ranker's max_trees, max_queries and shortlist start at 1.")
        if self.epochs < 0:
            raise InputError("The ranker's epochs start at 0.")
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

    @execution.one_blas_thread()
    def fit(self, training: Training) -> None:
        terms, prior = terms_for(TERMS, self.needs.columns)
        self.weights = {"features": np.array(self._features), "terms": terms}
        self.weights["aspects"] = np.array(_ASPECTS)
        self.__dict__.pop("_stages", None)
        lessons = {}
        for way, asking in self._askings(training):
            if way == "trip":
                terms, prior = self._trip_prior(self.weights)
                self.weights["trip_terms"] = terms
            stages = fit_first_stage(self._first_stage(terms, prior), asking)
            self._store(way, {"linear": stages.linear} | stages.corrector.stored())
            if examples := find_examples(stages, asking, self.max_queries):
                # On trips the network does nearly as well alone, and their cuts are much alike.
                trees = 0 if way == "trip" and self.epochs else self.max_trees
                lessons[way] = Lesson(examples, trees, math.ceil(self.epochs / asking.each**0.5))
        if "trip" in lessons:
            self.weights["trip_reach_km"] = self._reach_km(lessons["trip"].examples.for_trees)
        if lessons:
            correctors = fit_correctors(list(lessons.values()))
            for way, corrector in zip(lessons, correctors, strict=True):
                self._store(way, corrector.stored())

    def _askings(self, training: Training) -> Iterator[tuple[str, Asking]]:
        """Yield the ways of asking to fit for. Trips come last, as they start from the others."""
        world = training.world
        at_rest = replace(training, world=world.on(world.timeline.without_trips()))
        for way in sorted({"given" if mode == "given" else "hidden" for mode in training.modes}):
            yield way, Asking(at_rest, partial(_before_leaving, world, time_given=way == "given"))
        trips = seen_to_arrive(world, training.rows)
        if "trip" in self.needs.families and "en-route" in training.modes and len(trips):
            cuts = int(np.clip(_TRIP_QUERIES // len(trips), 1, _CUTS))
            ask = partial(_on_the_way, world, cuts=cuts)
            yield "trip", Asking(replace(training, rows=trips), ask, cuts)

    def _reach_km(self, trips: Choices) -> Floats:
        """Return how far from known places the corrector for trips has enough to go by."""
        km = trips.features[offsets(trips.sizes)[:-1], self._features.index(_FROM_KNOWN)]
        return np.array([2.0 * np.sort(km)[-_FAR_QUERIES:][0]])

    def lacks(self) -> list[str]:
        used = {""}
        for name, array in self.weights.items():
            if name.endswith("_column"):
                used |= {*self.weights["features"][array.ravel()]}
            elif name.endswith("terms"):
                used |= {*array["signal"]}
        gone = {*self.weights.get("aspects", ())} - {*_ASPECTS}
        return sorted(map(str, gone | (used - {"", *self._features})))

    def score(self, batch: Batch) -> Floats:
        if not batch.queries.size:
            return np.zeros(0)
        way = "hidden" if math.isnan(batch.queries.at[0]) else "given"
        if way not in self._stages:
            raise InputError(f"This ranker was not fitted for queries with the time {way}.")
        is_under_way = batch.is_under_way
        if "trip" not in self._stages or not is_under_way.any():
            return self._stages[way].score(batch)
        scores, is_far = np.empty(len(batch.place)), np.zeros(batch.queries.size, np.bool_)
        is_far[batch.query[batch[_FROM_KNOWN] > self.weights.get("trip_reach_km", np.inf)]] = True
        uses = {way: ~is_under_way, "trip": is_under_way & ~is_far, "far": is_under_way & is_far}
        for name, is_chosen in uses.items():
            if is_chosen.any():
                scores[is_chosen[batch.query]] = self._stages[name].score(batch.take(is_chosen))
        return scores

    def describe(self) -> dict[str, Any]:
        return {
            f"trees for a {way} time": len(self.weights[f"{way}_leaf"])
            for way in ("hidden", "given")
            if f"{way}_leaf" in self.weights
        } | {"networks": sum(f"{way}_scoring" in self.weights for way in _WAYS)}

    @property
    def _features(self) -> list[str]:
        """The name of each column of a shortlist."""
        return [*(f"first_stage.{extra.name}" for extra in Extra), *self.needs.columns]

    def _store(self, way: str, parts: dict[str, Any]) -> None:
        self.weights |= {f"{way}_{name}": part for name, part in parts.items()}

    @cached_property
    def _stages(self) -> dict[str, Stages]:
        """The weights, with each signal's name turned into the column that it has today."""
        weights, today = self.weights, {name: at for at, name in enumerate(self._features)}
        moved_to = np.array([today.get(name, 0) for name in weights["features"].tolist()])
        found = {}
        for way in (way for way in _WAYS if f"{way}_linear" in weights):
            own = {name.removeprefix(f"{way}_"): weights[name] for name in weights}
            stages = self._first_stage(weights.get(f"{way}_terms", weights["terms"]), own["linear"])
            found[way] = stages._replace(corrector=Corrector.read(own, moved_to, _ASPECTS))
        if "trip" in self.needs.families and "trip" not in found:
            found["trip"] = self._first_stage(*self._trip_prior(weights))
        if "trip" in found:
            found["far"] = found["trip"]._replace(corrector=Corrector())
        return found

    def _trip_prior(self, weights: dict[str, Any]) -> tuple[np.ndarray, Floats]:
        """Return what serves before any trip is learned from: the usual weights, and geometry."""
        usual = weights["hidden_linear" if "hidden_linear" in weights else "given_linear"]
        terms, prior = terms_for(TRIP_TERMS, self.needs.columns)
        return np.append(weights["terms"], terms), np.append(usual, prior)

    def _first_stage(self, terms: np.ndarray, linear: Floats) -> Stages:
        columns = self.needs.columns
        shared = np.array([columns[name] for name in OF_THE_QUERY if name in columns], np.int64)
        return Stages(locate(terms, columns), shared, self.shortlist, linear)


def _before_leaving(world: World, rows: Ints, time_given: bool) -> Queries:
    """Ask for each row as its last visit ends or, for a few, at some moment before or after."""
    draw = hashed(world.timeline.start[rows], 2)
    which = (draw < _LIVE + _WAITING).astype(np.int64) + (draw < _LIVE)
    ways = [world.ask(rows, mode) for mode in ("hidden", "waiting", "live")]
    queries = Queries(*(np.choose(which, columns) for columns in zip(*ways, strict=True)))
    return queries._replace(at=world.timeline.start[rows]) if time_given else queries


def _on_the_way(world: World, rows: Ints, cuts: int) -> Queries:
    queries = ask_on_the_way(world, rows, cuts)
    is_given = hashed(queries.now, 3) < _CUTS_GIVEN
    return queries._replace(at=np.where(is_given, world.timeline.start[queries.row], np.nan))
