"""Scores from ranked lists. Built-in and outside models are scored by this same code."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Floats, Ints
from wherenext.errors import InputError
from wherenext.evaluation.metrics import LISTED, paired_interval

_TITLES = {"acc": "Acc", "ndcg": "NDCG", "mrr": "MRR", "precision": "P", "recall": "R"}
_KINDS = {spelling.lower(): kind for kind, title in _TITLES.items() for spelling in (kind, title)}


class Metric(NamedTuple):
    """A kind of score over each list's first `k` places. Plain MRR has 0, for the usual list."""

    kind: str
    k: int

    @staticmethod
    def named(name: str) -> "Metric":
        """Read a name such as ndcg10, NDCG@10 or mrr."""
        found = re.fullmatch(r"([a-z]+)(?:@?([1-9]\d{0,8}))?", str(name).strip().lower())
        if not found or found[1] not in _KINDS or not (found[2] or found[1] == "mrr"):
            raise InputError(
                f"Unknown metric {name!r}. Write one of {', '.join(_TITLES)} and a length from 1 "
                "up, such as ndcg10."
            )
        return Metric(_KINDS[found[1]], int(found[2] or 0))

    @property
    def name(self) -> str:
        return f"{self.kind}{self.k or ''}"

    @property
    def title(self) -> str:
        return _TITLES[self.kind] + (f"@{self.k}" if self.k else "")

    @property
    def depth(self) -> int:
        """How long a list it needs: one more than `k`, as moves drop the current place."""
        return max(LISTED, self.k + 1)


USUAL = tuple(map(Metric.named, ("acc1", "acc5", "acc10", "mrr")))


def as_metrics(names: str | Sequence[str]) -> list[Metric]:
    """Return metrics from a list of names, or from text such as "acc3,ndcg10"."""
    listed = names if isinstance(names, list | tuple) else str(names).split(",")
    return list(dict.fromkeys(map(Metric.named, listed)))


class Targets(NamedTuple):
    """The visits to predict, as codes, each person's together and in time order."""

    user: Ints
    day: Ints
    place: Ints
    current: Ints  # the place before, or -1 for a first visit
    is_new: Flags  # whether it is the person's first visit to the place


class Scoring:
    """Several models' lists for the same targets."""

    def __init__(self, targets: Targets, lists: Mapping[str, Ints], depth: int) -> None:
        """Lists have a row for each target. They were cut at `depth` places."""
        self.targets, self.lists, self.depth = targets, lists, depth
        self.subsets = {
            "all": np.arange(len(targets.place)),
            "moves": np.flatnonzero(targets.place != targets.current),
            "returns": np.flatnonzero(~targets.is_new),
            "new": np.flatnonzero(targets.is_new),
        }
        self._ranks = {
            model: (_position(listed, targets.place), _position(listed, targets.current))
            for model, listed in lists.items()
        }

    def table(self, metrics: Sequence[Metric]) -> pl.DataFrame:
        """Return each model's scores, pooled over targets and then as the mean over people."""
        return pl.DataFrame(
            {"model": model, "targets": subset} | self._summary(model, subset, metrics)
            for subset in self.subsets
            for model in self.lists
        )

    def compare(self, pairs: Iterable[tuple[str, str]], metric: Metric) -> pl.DataFrame:
        """Return the first of each pair's gain over the second, with a paired interval."""
        pairs, rows = list(pairs), []
        models = {model for pair in pairs for model in pair}
        if unknown := models - self.lists.keys():
            raise InputError(f"No model is called {min(unknown)!r}. Choose from {[*self.lists]}.")
        if metric.depth > self.depth:
            raise InputError(f"The lists are too short for {metric.name}. Name it in `metrics=`.")
        for subset in self.subsets:
            counted = self._counted(subset, metric)
            user, day = self.targets.user[counted], self.targets.day[counted]
            merits = {model: self.merits(model, subset, metric) for model in models}
            rows += [
                {"model": model, "baseline": baseline, "targets": subset}
                | paired_interval(merits[model] - merits[baseline], user, day)
                for model, baseline in pairs
            ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def merits(self, model: str, subset: str, metric: Metric) -> Floats:
        """Return the score of each target or, for precision and recall, of each person."""
        if metric.kind in ("precision", "recall"):
            return self._of_people(model, subset, metric)
        listed_rank, current = (ranks[self.subsets[subset]] for ranks in self._ranks[model])
        rank = listed_rank - (current < listed_rank) if subset == "moves" else listed_rank
        is_hit = rank <= metric.k if metric.k else listed_rank <= LISTED
        if metric.kind == "acc":
            return is_hit.astype(np.float64)
        return np.asarray(is_hit / (rank if metric.kind == "mrr" else np.log2(rank + 1)))

    def _of_people(self, model: str, subset: str, metric: Metric) -> Floats:
        """Score the list for each person's first target against the places of all of theirs."""
        rows, firsts = self.subsets[subset], self._counted(subset, metric)
        person = np.searchsorted(firsts, rows, side="right") - 1
        person, place = np.divmod(np.unique((person << 32) + self.targets.place[rows]), 1 << 32)
        rank = _position(self.lists[model][firsts[person]], place)
        if subset == "moves":
            current = self._ranks[model][1][firsts[person]]
            rank = np.where(rank == current, np.inf, rank - (current < rank))
        hits = np.bincount(person, rank <= metric.k)
        return np.asarray(hits / (metric.k if metric.kind == "precision" else np.bincount(person)))

    def _counted(self, subset: str, metric: Metric) -> Ints:
        """Return the targets whose lists a metric reads."""
        rows = self.subsets[subset]
        if metric.kind in ("precision", "recall"):
            rows = rows[np.diff(self.targets.user[rows], prepend=-1) != 0]
        return rows

    def _summary(self, model: str, subset: str, metrics: Sequence[Metric]) -> dict[str, Any]:
        pooled, by_person = {}, {}
        for metric in metrics:
            merits = self.merits(model, subset, metric)
            user = self.targets.user[self._counted(subset, metric)]
            sizes = np.bincount(user)
            means = np.bincount(user, merits)[sizes > 0] / sizes[sizes > 0]
            pooled[metric.name], by_person[f"person_{metric.name}"] = _mean(merits), _mean(means)
        return {"count": len(self.subsets[subset]), "people": len(means), **pooled, **by_person}


def _position(listed: Ints, place: Ints) -> Floats:
    """Return where each list has its place, from 1, or infinity."""
    found = (listed == place[:, None]) & (place[:, None] >= 0)
    return np.where(found.any(axis=1), found.argmax(axis=1) + 1, np.inf)


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None
