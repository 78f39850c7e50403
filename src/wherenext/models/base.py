"""The protocol that every model follows, ours or a user's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from wherenext.arrays import Floats, Ints, hashed
from wherenext.errors import InputError
from wherenext.signals.needs import Batch, Needs, as_names
from wherenext.signals.world import World

#: The ways of asking: from the end of the last visit, partway through it, with the time given, on
#: the way to the next, or for whereabouts at later instants.
MODES = ("hidden", "live", "given", "en-route", "ahead")


def check_modes(modes: str | Sequence[str]) -> tuple[str, ...]:
    """Return one or more ways of asking."""
    named = as_names(modes)
    if not named or not set(named) <= set(MODES):
        raise InputError(f"`modes=` takes one or more of {', '.join(MODES)}, not {modes!r}.")
    return named


@dataclass(frozen=True)
class Training:
    """The rows of a world's timeline that a model may learn from. It must read no other target."""

    world: World
    rows: Ints
    modes: Sequence[str] = MODES  # a model may skip fitting for the others

    def lateness(self) -> Floats:
        """Place each row within its person's training rows, from just over 0 to 1."""
        _, firsts, number, sizes = np.unique(
            self.world.user[self.rows], return_index=True, return_inverse=True, return_counts=True
        )
        return np.asarray((np.arange(len(self.rows)) - firsts[number] + 1) / sizes[number])

    def sample(self, rows: Ints, most: int) -> Ints:
        """Return at most so many of these rows, chosen by their content."""
        if len(rows) <= most:
            return rows
        return rows[np.sort(np.argsort(hashed(self.world.timeline.start[rows]))[:most])]


@dataclass
class Model(ABC):
    """Scores the replay's candidates. Subclass it as a dataclass whose fields are the settings.

    All that `fit` learns goes in `weights`, which the model file stores. An array whose name starts
    with `user_` or `place_` has a row for each person or place known at the fit, by code; later
    ones have higher codes, and a stranger has -1.
    """

    weights: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    #: Whether scores are probabilities already, which leave the rest to "none of these".
    calibrated: ClassVar[bool] = False
    #: Whether predictions also say when the next visit starts.
    says_when: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def needs(self) -> Needs:
        return Needs()

    def fit(self, training: Training) -> None:  # noqa: B027 (counting models learn nothing here)
        """Learn `weights`."""

    @abstractmethod
    def score(self, batch: Batch) -> Floats:
        """Return a non-negative score for each candidate, using no visit from a query's `row` on.

        A query whose scores are all zero falls back to visit frequency.
        """

    def lacks(self) -> list[str]:
        """Name what saved weights read and this release no longer has. Loading then refits."""
        return []

    def describe(self) -> dict[str, Any]:
        """Return the fitted values that are worth showing."""
        return {}

    def forget(self, user: int, places: Sequence[int], remaining: Callable[[], Training]) -> None:
        """Drop what the weights hold of one person, and of the places that only they visited.

        A model with tables that pool people must count them again, from the `remaining` visits.
        """
        for name, rows in self.weights.items():
            if name.startswith(("user_", "place_")):
                codes = [user] if name.startswith("user_") else places
                rows[[code for code in codes if code < len(rows)]] = 0
