"""What every model promises. A new built-in model inherits these tests by being listed."""

import functools
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from models.futures import moved_by_the_future

import wherenext as wn
from wherenext.checks import CHECKS, Trial, leaks, serving
from wherenext.models.registry import BUILT_IN
from wherenext.simulate import simulate_checkins

SETTINGS = {"markov-N": "markov-2", "ranker": "ranker:max_trees=8"}


@functools.cache
def trial(name):
    return Trial(SETTINGS.get(name, name))


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", BUILT_IN)
def test_contract(name, check):
    check(trial(name))


@pytest.mark.parametrize("has_friends", [False, True])
def test_no_future_moves_a_community(has_friends):
    """Communities turn on how people and places are numbered, which shows only among many."""
    pairs = np.random.default_rng(5).integers(60, size=(150, 2)).astype(str)
    friends = pl.DataFrame(pairs, ["user", "friend"]) if has_friends else None
    visits = simulate_checkins(60, 1200, 150, seed=5).select("user", "place", "start", "lat", "lon")
    models = [
        replace(one.model, communities=True)
        for one in map(trial, BUILT_IN)
        if hasattr(one.model, "communities")
    ]
    entries, moved = moved_by_the_future(visits, models, friends=friends, min_people=2)
    assert entries > 10_000 and not moved


def test_later_steps_are_the_same_every_time():
    predictor = trial("markov-N").fitted("checkins")
    first, *others = (predictor.predict(top=20, steps=3) for _ in range(4))
    assert all(map(first.equals, others))


@dataclass
class Nearest(wn.Model):
    """A user's own model."""

    softening_km: float = 0.5

    @property
    def needs(self):
        return wn.Needs(("distance",))

    def score(self, batch):
        return 1 / (self.softening_km + np.nan_to_num(batch["km"]))


@dataclass
class Peeking(wn.Model):
    column: str = "place"

    def score(self, batch):
        peeked = getattr(batch.timeline, self.column).take(batch.queries.row, mode="clip")
        return batch["visits"] + np.nan_to_num(peeked)[batch.query] % 7


class LearningFromEveryRow(wn.Model):
    def fit(self, training):
        self.weights["place_visits"] = np.bincount(training.world.timeline.place)

    def score(self, batch):
        return self.weights["place_visits"].take(batch.place, mode="clip")


class Remembering(wn.MostFrequent):
    def fit(self, training):
        self.weights["names"] = np.array(training.world.context.users.ids)


class Guessing(wn.Model):
    def score(self, batch):
        return np.random.default_rng(len(batch.place)).random(len(batch.place))


def test_a_sound_model_of_ones_own_passes():
    assert wn.check_model(Nearest()) is None


@pytest.mark.parametrize(
    ("model", "check"),
    [
        *((Peeking(one), leaks.target_is_not_read) for one in ("start", "end", "lat", "category")),
        (LearningFromEveryRow(), leaks.later_visits_are_not_read),
        (LearningFromEveryRow(), leaks.later_fixes_are_not_read),
        (Guessing(), serving.served_equals_scored),
        (Guessing(), serving.updates_add_up),
        (Remembering(), serving.forgetting_leaves_nothing),
    ],
)
def test_a_broken_promise_is_caught(model, check):
    with pytest.raises(wn.ContractError):
        check(Trial(model))


def test_every_failure_is_listed():
    class Oracle(wn.Model):
        def score(self, batch):
            return 1.0 * batch.is_target()

    with pytest.raises(
        wn.ContractError, match="target_is_not_read: A prediction changes"
    ) as caught:
        wn.check_model(Oracle())
    assert "served_equals_scored: IndexError" in str(caught.value)
