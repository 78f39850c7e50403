"""Markov chains over each person's own places: one order, or several with equal weights."""

from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Floats
from wherenext.errors import InputError
from wherenext.models.base import Model
from wherenext.signals.needs import Batch, Needs


def chains_up_to(order: int) -> Needs:
    if order < 1:
        raise InputError(f"A Markov order starts at 1, not {order}.")
    return Needs(order=order)


@dataclass
class Markov(Model):
    """The plain chain of one order. On an unseen context it falls back to visit frequency."""

    order: int = 1

    @property
    def name(self) -> str:
        return f"markov-{self.order}"

    @property
    def needs(self) -> Needs:
        return chains_up_to(self.order)

    def score(self, batch: Batch) -> Floats:
        return batch[f"share_{self.order}"]


@dataclass
class EqualMarkov(Model):
    """The mean of the chains of every order whose context has been seen before."""

    name = "equal-markov"
    max_order: int = 3

    @property
    def needs(self) -> Needs:
        return chains_up_to(self.max_order)

    def shares(self, batch: Batch) -> Floats:
        """Return each order's distribution. One with an unseen context is all zeros."""
        return np.array([batch[f"share_{order + 1}"] for order in range(self.max_order)])

    def score(self, batch: Batch) -> Floats:
        return np.asarray(self.shares(batch).sum(axis=0))
