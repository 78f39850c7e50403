"""A model under test, the simulated people that it is tried on, and the fits that checks share."""

import tempfile
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from wherenext import api
from wherenext.errors import ContractError
from wherenext.models.base import Model
from wherenext.models.creating import create
from wherenext.prediction.predictor import Predictor
from wherenext.simulate import simulate, simulate_checkins

_PEOPLE, _CHECKINS, _PLACES = 12, 2400, 120

FRIENDS = pl.DataFrame(
    [(str(user), str((user + step) % _PEOPLE)) for step in (1, 2) for user in range(_PEOPLE)],
    ["user", "friend"],
    orient="row",
)


class Sample:
    """Simulated fixes or visits, and an instant before which a model learns from them."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.rows, self.clock = rows, "time" if "time" in rows.columns else "start"
        self.split = self.instant(0.75)
        self.early = rows.filter(pl.col(self.clock) < self.split)
        self.late = rows.filter(pl.col(self.clock) >= self.split).sort(self.clock)

    def instant(self, share: float) -> datetime:
        """Return the time of the row that so many of them precede."""
        found: datetime = self.rows[self.clock].sort()[int(share * self.rows.height)]
        return found


@cache
def sample(kind: str) -> Sample:
    """Return the "checkins" of some friends, the "fixes" of a few people, or one's "stays"."""
    if kind == "checkins":
        return Sample(simulate_checkins(_PEOPLE, _CHECKINS, _PLACES, seed=1, friends=FRIENDS))
    town = simulate(people=3, days=14, seed=2, interval_s=120)
    return Sample(town.fixes if kind == "fixes" else town.visits.filter(user="1"))


class Trial:
    """One model, of which each fit is a copy."""

    def __init__(self, model: str | Model) -> None:
        self.model = create(model)
        self.fitted, self.usual_lists = cache(self._fitted), cache(self._usual_lists)

    def lists(self, rows: pl.DataFrame, split: datetime, **options: Any) -> pl.DataFrame:
        """Return the model's list for each target, without the right answer."""
        found = api.evaluate(rows, self.model, split=split, friends=FRIENDS, **options).predictions
        return found.filter(model=self.model.name).drop("model", "visit", "actual")

    def loaded(self, kind: str = "checkins") -> Predictor:
        """Return a predictor of the early rows that has been through a file, to change at will."""
        with tempfile.TemporaryDirectory() as folder:
            self.fitted(kind).save(path := Path(folder, "model"))
            return api.load(path, type(self.model))

    def _fitted(self, kind: str) -> Predictor:
        return api.fit(sample(kind).early, self.model, friends=FRIENDS)

    def _usual_lists(self, kind: str, time_given: bool) -> pl.DataFrame:
        return self.lists(sample(kind).rows, sample(kind).split, time_given=time_given)


def require(is_kept: object, fault: str) -> None:
    if not is_kept:
        raise ContractError(fault)


def require_same(one: pl.DataFrame, other: pl.DataFrame, fault: str, exact: bool = True) -> None:
    """Compare two tables, which must hold something."""
    from polars.testing import assert_frame_equal

    require(one.height, "The model gave no prediction to compare.")
    try:
        assert_frame_equal(one, other, check_exact=exact)
    except AssertionError as error:
        raise ContractError(fault) from error
