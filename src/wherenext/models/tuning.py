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
from wherenext.models.terms import lacking
from wherenext.signals.needs import Batch

_HELD_OUT = 1 / 3
_MOST_QUERIES = 20_000
_GRID = np.array([0, *2.0 ** np.arange(-9, 3)])
_ROUNDS = 2
_STANDARD_ERRORS = 2
_ENOUGH_PEOPLE = 30
#: The ways of asking that have coefficients of their own. Others count as one of these.
_MODES = ("hidden", "live", "given")
_TUNED = ("terms", "coefficients", "is_present")


@dataclass
class Tuned(Model):
    """A weighted sum of named terms.

    Attributes:
        coefficients: Those set by hand, by name. The others are tuned on the latest third of the
            training visits, for each way of asking. The first term is the method's core: it sets
            the scale, and is not tuned.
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
        """Put the tables that the terms read in `weights`."""

    @abstractmethod
    def terms(self, batch: Batch) -> Sequence[Floats]:
        """Return each term of every candidate, in the order of `untuned`."""

    def fit(self, training: Training) -> None:
        absent = lacking(training)
        settled = {**self.coefficients, **dict.fromkeys(absent, 0.0)}
        values = np.array([settled.get(*term) for term in self.untuned.items()], np.float64)
        free = [n for n, name in enumerate(self.untuned) if n > 0 and name not in settled]
        start = training.world.timeline.start[training.rows]
        is_late = start > (np.quantile(start, 1 - _HELD_OUT) if len(start) else 0)
        # To terms that read no clock, the ways of asking are much alike.
        modes = set(training.modes) & set(_MODES) if self.needs.reads_clock else None
        by_mode = dict.fromkeys(modes or ["hidden"], values)
        if free and is_late.any():
            # Tables that held the late visits would flatter the terms that read them.
            self.learn(replace(training, rows=training.rows[~is_late]))
            rows = training.sample(training.rows[is_late], _MOST_QUERIES)
            for mode in by_mode:
                queries = training.world.ask(rows, mode)
                parts = training.world.map(_contests, queries, self, label="Tuning")
                by_mode[mode] = search(Contests.joined(list(parts)), values, free)
        self.learn(training)
        nearest = [next(m for m in (mode, *_MODES) if m in by_mode) for mode in _MODES]
        self.weights["coefficients"] = np.array([by_mode[mode] for mode in nearest])
        self.weights["terms"] = np.array(list(self.untuned))
        self.weights["is_present"] = np.array([name not in absent for name in self.untuned])

    def score(self, batch: Batch) -> Floats:
        total, mode = np.zeros(len(batch.place)), _modes(batch)[batch.query]
        fitted = dict(zip(self.weights["terms"], self.weights["coefficients"].T, strict=True))
        for name, term in zip(self.untuned, self.terms(batch), strict=True):
            if name in fitted:
                total += fitted[name][mode] * term
        return total

    def lacks(self) -> list[str]:
        return sorted(set(self.weights["terms"].tolist()) - set(self.untuned))

    def forget(self, user: int, places: Sequence[int], remaining: Callable[[], Training]) -> None:
        tuned = {name: self.weights[name] for name in _TUNED}
        self.learn(remaining())
        self.weights |= tuned

    def describe(self) -> dict[str, Any]:
        """Return the coefficients, and those that differ by the way of asking."""
        is_present, shown = self.weights["is_present"], {}
        by_term = self.weights["coefficients"].T[is_present].round(4).tolist()
        for name, values in zip(self.weights["terms"][is_present].tolist(), by_term, strict=True):
            shown[name] = values[0]
            shown |= {
                f"{name} ({mode})": value
                for mode, value in zip(_MODES, values, strict=True)
                if value != values[0]
            }
        return shown


def _modes(batch: Batch) -> Ints:
    """Return how each query asks, as a position in _MODES."""
    queries, is_live = batch.queries, batch.queries.ongoing.copy()
    past = np.flatnonzero(queries.has_past)
    is_live[past] |= queries.now[past] > batch.timeline.last_known(queries.row[past] - 1)
    hidden, live, given = range(len(_MODES))
    return np.where(np.isnan(queries.at), np.where(is_live, live, hidden), given)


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
        A gain that chance may explain counts as none.
        """
        beats = leads > self.needed
        above = np.add.reduceat(beats, self.starts, axis=1, dtype=np.int16)
        on_all = _gains(above, self.group, self.targets)
        above[:, self.current_of] -= beats[:, self.current]
        on_moves = _gains(above[:, self.is_move], self.group[self.is_move], self.moves)
        mean, least = on_all + on_moves
        return np.where(least > 0, mean, 0)


def _gains(above: np.ndarray, group: Ints, targets: int) -> Floats:
    """Return each trial's gain in mean reciprocal rank over the first, and the least it may be.

    `above` counts the challengers that outrank each target. A trial is ruled out unless its Acc@1
    is as surely no lower: on check-ins, doubtful gains seldom carry over to later visits.
    """
    firsts = np.flatnonzero(np.diff(group, prepend=group[:1] - 1))

    def gain(merit: Singles) -> Floats:
        change = np.add.reduceat(merit - merit[0], firsts, axis=1)
        total = change.sum(axis=1)
        return np.array([total, total - _STANDARD_ERRORS * np.linalg.norm(change, axis=1)])

    is_safe = gain((above == 0).astype(np.float32))[1] >= 0
    return np.where(is_safe, gain(1 / (above + np.float32(1))) / max(targets, 1), -np.inf)
