"""One routine that tunes the coefficients of MDC-MCM and of its five rivals.

The terms of a sample of late training visits are computed once. A search then tries one
coefficient at a time on a grid, which needs no further replay.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from wherenext.arrays import Flags, Floats, Ints, Singles, offsets
from wherenext.errors import InputError
from wherenext.models.base import Model, Training
from wherenext.signals.needs import Batch

_HELD_OUT = 1 / 3
_MOST_QUERIES = 20_000
_GRID = np.array([0, *2.0 ** np.arange(-9, 3)])
_ROUNDS = 2
_STANDARD_ERRORS = 2
_ENOUGH_PEOPLE = 30
_TUNED = ("terms", "coefficients", "is_present")


@dataclass
class Tuned(Model):
    """A weighted sum of named terms.

    Attributes:
        coefficients: Those set by hand, by name. The others are tuned on the latest third of the
            training visits, with the target's time hidden. The first term is the method's core:
            it sets the scale, and is not tuned.
    """

    coefficients: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in self.coefficients.items():
            if name not in self.untuned:
                names = ", ".join(self.untuned)
                raise InputError(f"{self.name} has no coefficient {name!r}. Choose from {names}.")
            if not (isinstance(value, int | float) and 0 <= value < math.inf):
                raise InputError(f"The coefficient {name} must be a number from 0 up: {value!r}.")

    @property
    @abstractmethod
    def untuned(self) -> dict[str, float]:
        """The name of each term, and the coefficient that tuning starts from."""

    @abstractmethod
    def learn(self, training: Training) -> None:
        """Put the frozen tables that the terms read in `weights`."""

    @abstractmethod
    def terms(self, batch: Batch) -> Sequence[Floats]:
        """Return each term of every candidate, in the order of `untuned`."""

    def absent(self, training: Training) -> list[str]:
        """Name the terms for which the data has nothing to offer."""
        return []

    def fit(self, training: Training) -> None:
        absent = self.absent(training)
        settled = {**self.coefficients, **dict.fromkeys(absent, 0.0)}
        values = np.array([settled.get(*term) for term in self.untuned.items()], np.float64)
        free = [n for n, name in enumerate(self.untuned) if n > 0 and name not in settled]
        start = training.world.timeline.start[training.rows]
        is_late = start > (np.quantile(start, 1 - _HELD_OUT) if len(start) else 0)
        if free and is_late.any():
            # Tables that held the late visits would flatter the terms that read them.
            self.learn(replace(training, rows=training.rows[~is_late]))
            queries = training.world.ask(training.sample(training.rows[is_late], _MOST_QUERIES))
            parts = training.world.map(_contests, queries, self, label="Tuning")
            values = search(Contests.joined(list(parts)), values, free)
        self.learn(training)
        self.weights["terms"], self.weights["coefficients"] = np.array(list(self.untuned)), values
        self.weights["is_present"] = np.array([name not in absent for name in self.untuned])

    def score(self, batch: Batch) -> Floats:
        total = np.zeros(len(batch.place))
        fitted = dict(zip(self.weights["terms"], self.weights["coefficients"], strict=True))
        for name, term in zip(self.untuned, self.terms(batch), strict=True):
            total += fitted.get(name, 0.0) * term
        return total

    def lacks(self) -> list[str]:
        return sorted(set(self.weights["terms"].tolist()) - set(self.untuned))

    def forget(self, user: int, places: Sequence[int], remaining: Callable[[], Training]) -> None:
        tuned = {name: self.weights[name] for name in _TUNED}
        self.learn(remaining())
        self.weights |= tuned

    def describe(self) -> dict[str, Any]:
        fitted = zip(*(self.weights[name].tolist() for name in _TUNED), strict=True)
        return {name: round(value, 4) for name, value, is_present in fitted if is_present}


class Contests(NamedTuple):
    """The targets that were candidates, each with the challengers that could outrank it."""

    challengers: Ints  # how many each target has
    is_move: Flags
    user: Ints
    day: Ints
    lead: Singles  # by term and challenger: how far it is ahead of its target
    wins_tie: Flags
    is_current: Flags

    @staticmethod
    def joined(parts: "list[Contests]") -> "Contests":
        return Contests(*(np.hstack(columns) for columns in zip(*parts, strict=True)))


def _contests(batch: Batch, model: Tuned) -> Contests:
    targets = np.flatnonzero(batch.is_target())
    target_of = np.full(batch.queries.size, -1)
    target_of[batch.query[targets]] = targets
    target, visits = target_of[batch.query], batch["visits"]
    terms = np.array(model.terms(batch), np.float32)
    lead = terms - terms.take(target, axis=1)
    is_earlier = np.arange(len(target)) < target
    wins_tie = np.where(visits == visits[target], is_earlier, visits > visits[target])
    kept = np.flatnonzero((target >= 0) & (wins_tie | (lead > 0).any(axis=0)))
    is_current = batch["is_current"] > 0
    return Contests(
        np.bincount(batch.query[kept], minlength=batch.queries.size)[batch.query[targets]],
        ~is_current[targets],
        batch.queries.user[batch.query[targets]],
        batch.queries.day[batch.query[targets]],
        lead.take(kept, axis=1),
        wins_tie[kept],
        is_current[kept],
    )


def search(contests: Contests, start: Floats, free: Sequence[int]) -> Floats:
    """Tune the `free` coefficients: first those that start above zero, and then the others.

    So MDC-MCM's corrections are added to the very chain that would be fitted without them.
    """
    values, judge = start.copy(), _Judge(contests)
    in_use, unused = [n for n in free if start[n]], [n for n in free if not start[n]]
    for stage in (in_use, unused):
        for _ in range(_ROUNDS):
            before = values.copy()
            for number in stage:
                options = np.append(values[number], _GRID)
                values[number] = 0
                others = np.einsum("t,tc->c", values.astype(np.float32), contests.lead)
                leads = np.outer(options.astype(np.float32), contests.lead[number])
                leads += others
                values[number] = options[judge.gains(leads).argmax()]
            if np.array_equal(values, before):
                break
    return values


class _Judge:
    """Ranks the targets as `ranking` would, for several trials at once."""

    def __init__(self, contests: Contests) -> None:
        is_contested = contests.challengers > 0
        self.starts = offsets(contests.challengers[is_contested])[:-1]
        self.is_move = contests.is_move[is_contested]
        self.needed = np.where(contests.wins_tie, -1e-30, 0).astype(np.float32)
        self.current = np.flatnonzero(contests.is_current)
        self.current_of = np.searchsorted(self.starts, self.current, side="right") - 1
        self.targets, self.moves = len(contests.is_move), int(contests.is_move.sum())
        # One person's targets are not independent. With few people, their days count as such.
        self.group = contests.user[is_contested]
        if len(np.unique(self.group)) < _ENOUGH_PEOPLE:
            self.group = (self.group << 32) + contests.day[is_contested]

    def gains(self, leads: Singles) -> Floats:
        """Return each trial's gain over the first, on all targets plus that on moves.

        Most check-ins repeat the last one, so all targets alone would say little about moves.
        """
        beats = leads > self.needed
        above = np.add.reduceat(beats, self.starts, axis=1, dtype=np.int16)
        on_all = _sure_gain(above, self.group, self.targets)
        above[:, self.current_of] -= beats[:, self.current]
        return on_all + _sure_gain(above[:, self.is_move], self.group[self.is_move], self.moves)


def _sure_gain(above: np.ndarray, group: Ints, targets: int) -> Floats:
    """Return each trial's gain in mean reciprocal rank over the first, less what chance may give.

    `above` counts the challengers that outrank each target. A trial is ruled out unless its Acc@1
    is as surely no lower: on check-ins, doubtful gains seldom carry over to later visits.
    """
    firsts = np.flatnonzero(np.diff(group, prepend=group[:1] - 1))

    def least_gain(merit: Singles) -> Floats:
        change = np.add.reduceat(merit - merit[0], firsts, axis=1)
        return np.asarray(change.sum(axis=1) - _STANDARD_ERRORS * np.linalg.norm(change, axis=1))

    is_safe = least_gain((above == 0).astype(np.float32)) >= 0
    return np.where(is_safe, least_gain(1 / (above + np.float32(1))) / max(targets, 1), -np.inf)
