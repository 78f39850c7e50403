"""What a model asks of the replay, and the candidates and signals that it gets back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wherenext.arrays import Flags, Floats, Ints, Singles, offsets
from wherenext.errors import InputError
from wherenext.signals import (
    category,
    chain,
    crowd,
    distance,
    friends,
    habit,
    memory,
    moment,
    precedent,
    rhythm,
    trip,
    walk,
    weather,
)
from wherenext.signals.census import Census
from wherenext.signals.replay import Plan, Surroundings
from wherenext.signals.timeline import Queries, Timeline

#: The module of each family that a model can name.
MODULES = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        *(moment, habit, rhythm, precedent, walk),
        *(distance, category, weather, crowd, friends, trip),
    )
}
#: The signals of each family, in the order of their columns.
FAMILIES = {family: tuple(module.Column.__members__) for family, module in MODULES.items()}
#: The signals that are the same for all of a query's candidates.
OF_THE_QUERY = (
    "support_1",
    *(one.name for module in MODULES.values() for one in module.Column if one.is_of_the_query),
)


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Return some names as a tuple. A single name is one name, and not its letters."""
    return (names,) if isinstance(names, str) else tuple(names)


@dataclass(frozen=True)
class Needs:
    """The signals that a model pays for. `visits` and `is_current` always come.

    `order` adds `share_k` and `support_k` for the Markov chains up to that order. `new_places`
    adds candidates that the person has never visited. `communities` finds people's communities.
    """

    families: tuple[str, ...] = ()
    order: int = 0
    new_places: bool = False
    communities: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "families", as_names(self.families))
        if unknown := set(self.families) - set(FAMILIES):
            raise InputError(f"Unknown signals {sorted(unknown)}. Choose from {list(FAMILIES)}.")
        if not 0 <= self.order <= chain.MAX_ORDER:
            raise InputError(f"A Markov order runs from 1 to {chain.MAX_ORDER}, not {self.order}.")

    @property
    def reads_clock(self) -> bool:
        return bool(set(self.families) - {"friends"})

    @property
    def reads_others(self) -> bool:
        return self.new_places or bool({"crowd", "friends"} & set(self.families))

    @cached_property
    def columns(self) -> dict[str, int]:
        """The column of each signal."""
        names = [*memory.Column.__members__, *chain.columns(self.order)]
        for family, signals in FAMILIES.items():
            if family in self.families:
                names += signals
        return {name: column for column, name in enumerate(names)}

    @cached_property
    def plan(self) -> Plan:
        firsts = {family: self.columns.get(signals[0], 0) for family, signals in FAMILIES.items()}
        return Plan(
            order=max(self.order, int("walk" in self.families)),  # walks follow the first order
            new_places=bool(self.new_places),
            reads_clock=self.reads_clock,
            width=len(self.columns),
            chain=len(memory.Column) if self.order else 0,
            **firsts,
        )


@dataclass(frozen=True)
class Batch:
    """Some queries with their candidates. `batch["km"]` is one signal of every candidate.

    The candidates of query `q` are rows `starts[q]` to `starts[q + 1]`. The person's own places
    come first, the latest in front.
    """

    timeline: Timeline
    queries: Queries
    starts: Ints
    place: Ints
    values: Singles
    columns: dict[str, int]
    around: Surroundings
    census: Census

    def __getitem__(self, signal: str) -> Floats:
        if signal not in self.columns:
            raise KeyError(f"This batch has no {signal!r}. Name its family in the model's needs.")
        return self.values[:, self.columns[signal]].astype(np.float64)

    @cached_property
    def query(self) -> Ints:
        """The query of each candidate."""
        return np.repeat(np.arange(self.queries.size), np.diff(self.starts))

    @cached_property
    def is_under_way(self) -> Flags:
        """Whether each query knows some of a trip that has begun."""
        return self.queries.are_under_way(self.timeline)

    def total(self, values: Floats) -> Floats:
        """Return, for each candidate, the sum of these values over its query."""
        return np.bincount(self.query, values)[self.query].astype(np.float64)

    def extreme(self, pick: np.ufunc, values: Floats) -> Floats:
        """Return, for each candidate, its query's `np.fmax` or `np.fmin` of these values."""
        sizes = np.diff(self.starts)
        return np.repeat(pick.reduceat(values, self.starts[:-1][sizes > 0]), sizes[sizes > 0])

    def take(self, is_chosen: Flags) -> "Batch":
        """Return a batch of only some of the queries."""
        rows, starts = is_chosen[self.query], offsets(np.diff(self.starts)[is_chosen])
        queries = self.queries.take(is_chosen)
        place, values = self.place[rows], self.values[rows]
        return replace(self, queries=queries, starts=starts, place=place, values=values)

    def is_target(self) -> np.ndarray:
        """Mark the candidates that were in fact visited next. For training queries only."""
        return np.asarray(self.place == self.timeline.place[self.queries.row][self.query])
