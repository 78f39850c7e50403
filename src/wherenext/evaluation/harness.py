"""Fits models on the training rows, replays the held-out rows, and scores them alike."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wherenext import timing
from wherenext.arrays import NONE, Floats, Ints
from wherenext.calendars import Calendar, utc_day
from wherenext.errors import InputError
from wherenext.evaluation import metrics
from wherenext.evaluation.days_ahead import score_ahead
from wherenext.evaluation.en_route import logged_targets
from wherenext.evaluation.outside import identified, outside_lists
from wherenext.evaluation.result import Evaluation
from wherenext.evaluation.scoring import USUAL, Metric, Scoring, Targets
from wherenext.evaluation.splits import is_training
from wherenext.evaluation.ways import Way
from wherenext.models.base import Model, Training
from wherenext.models.creating import labels
from wherenext.models.ranking import rank
from wherenext.places import Diary
from wherenext.signals.needs import Batch, Needs
from wherenext.signals.world import Context, World
from wherenext.timing.arriving import MIXED

BASELINES = ("repeat-last", "most-frequent", "markov-1", "recent-markov", "usual-at-hour")
_PURPOSES = {
    "test": ("testing", "more data or another split"),
    "valid": ("validation", 'rows with the role valid, or two cuts as in `split="0.8,0.9"`'),
}


def check_role(on: str) -> None:
    if on not in tuple(_PURPOSES):
        raise InputError(f"`on=` takes test or valid, not {on!r}.")


class _Entry(NamedTuple):
    """One model's lists for all targets."""

    place: Ints
    probability: Floats
    details: dict[str, Any]


@dataclass
class Harness:
    """A table of visits with roles, on which models are run and compared."""

    diary: Diary
    context: Context
    models: Sequence[Model]
    way: Way
    on: str  # the role of the targets
    metrics: Sequence[Metric]

    def __post_init__(self) -> None:
        self.visits = self.diary.visits
        if self.on == "valid":  # nothing that is chosen on these rows may rest on a test row
            self.visits = self.visits.filter(pl.col("role").ne_missing("test"))
        training = is_training(self.visits).to_numpy()
        self.training = np.flatnonzero(training)
        self.rows = np.flatnonzero(self.visits["role"].eq_missing(self.on).to_numpy())
        if not len(self.rows) or not len(self.training):
            purpose, cure = _PURPOSES[self.on]
            raise InputError(
                f"Of {self.diary.visits.height:,} visits, {len(self.training):,} are for training "
                f"and {len(self.rows):,} for {purpose}. Both are needed: give {cure}."
            )
        needs = [model.needs for model in self.models]
        union = Needs(
            tuple({family for need in needs for family in need.families}),
            new_places=any(need.new_places for need in needs),
            communities=any(need.communities for need in needs),
        )
        self.world = world = World(self.visits, self.context, union, training, self.diary.trips)
        world.window = self.way.window
        if self.way.mode == "en-route":
            self.rows = logged_targets(world, self.rows)
        timeline, user = world.timeline, world.user[self.rows]
        current = np.where(self.rows > world.first[user], timeline.place[self.rows - 1], NONE)
        is_new = pl.Series((world.user << 32) | timeline.place).is_first_distinct().to_numpy()
        day = utc_day(timeline.start[self.rows])
        self.targets = Targets(user, day, timeline.place[self.rows], current, is_new[self.rows])
        self.depth = max(metric.depth for metric in self.metrics)

    def run(self, outside: pl.DataFrame | None, settings: dict[str, Any]) -> Evaluation:
        models = dict(zip(labels(self.models), self.models, strict=True))
        entries, whereabouts, places = {}, None, self.diary.visits["place"]
        width = min(self.depth, max(len(self.context.places), metrics.LISTED))
        if outside is not None:
            ids = self._described["visit"]
            listed = outside_lists(outside, ids, places, self.context.places, width)
            for name, place, chance in listed:
                entries[f"{name} (file)" if name in models else name] = _Entry(place, chance, {})
        for name, model in models.items():
            entries[name] = self._run_model(name, model, width)
            if self.way.horizons and model.says_when and whereabouts is None:
                training = Training(self.world.narrowed(model.needs), self.training)
                whereabouts = score_ahead(training, self.rows, model, self.way.horizons)
        lists = {name: entry.place for name, entry in entries.items()}
        scoring = Scoring(self.targets, lists, self.depth)
        baselines = [name for name, model in models.items() if model.name in BASELINES]
        pairs = [(name, baseline) for name in entries for baseline in baselines if baseline != name]
        actual = self.targets.place
        bins = {
            name: metrics.calibration(entry.probability[:, 0], entry.place[:, 0] == actual)
            for name, entry in entries.items()
            if not np.isnan(entry.probability[:, 0]).any()
        }
        for name, table in bins.items():
            entries[name].details["calibration_error"] = metrics.calibration_error(table)
        return Evaluation(
            scoring.table(list(dict.fromkeys([*USUAL, *self.metrics]))),
            scoring.compare(pairs, Metric("acc", 1)),
            pl.concat(
                table.select(pl.lit(name).alias("model"), pl.all()) for name, table in bins.items()
            ),
            {name: entry.details for name, entry in entries.items()},
            self._describe_data(scoring),
            settings,
            whereabouts,
            functools.partial(self._predictions, entries),
            scoring,
        )

    def _run_model(self, name: str, model: Model, width: int) -> _Entry:
        world = self.world.narrowed(model.needs)
        model.fit(Training(world, self.training, self.way.modes))
        says_when = model.says_when and self.way.mode != "given"
        waits = timing.fit(world, self.training) if says_when else None
        queries = self.way.ask(world, self.rows, self.training)
        shared = model, width, waits, world.around.calendar
        parts = world.map(_list, queries, *shared, label=f"Scoring {name}")
        place, probability, offered, start, arrival = map(np.concatenate, zip(*parts, strict=True))
        details = {
            "among_candidates": float(offered.sum() / queries.size),
            "fitted": model.describe(),
        }
        if says_when:
            actual, is_right = world.timeline.start[self.rows], place[:, 0] == self.targets.place
            details |= metrics.timeliness(start, actual)
            if_right = metrics.timeliness(arrival[is_right], actual[is_right])
            details |= {f"arrival_{name}": value for name, value in if_right.items()}
        return _Entry(place, probability, details)

    def _describe_data(self, scoring: Scoring) -> dict[str, Any]:
        world = self.world
        trained = np.bincount(world.user[self.training], minlength=len(world.first)) > 0
        return {
            "visits": self.visits.height,
            "people": len(world.first),
            "training_visits": len(self.training),
            "targets": len(self.rows),
            "target_people": len(np.unique(self.targets.user)),
            "moves": len(scoring.subsets["moves"]),
            "new_place_share": float(self.targets.is_new.mean()),
            "untrained_share": float(1 - trained[self.targets.user].mean()),
        }

    @functools.cached_property
    def _described(self) -> pl.DataFrame:
        return identified(self.visits, self.rows).select("visit", "user", "start", actual="place")

    def _predictions(self, entries: dict[str, _Entry]) -> pl.DataFrame:
        frames = []
        for name, entry in entries.items():
            is_first = np.arange(entry.place.shape[1]) == 0
            target, position = np.nonzero((entry.place != NONE) | is_first)
            frames.append(
                self._described[target].select(
                    pl.lit(name).alias("model"),
                    pl.all(),
                    rank=pl.Series(position + 1),
                    place=self.context.places.decode(entry.place[target, position]),
                    probability=pl.Series(entry.probability[target, position], nan_to_null=True),
                )
            )
        return pl.concat(frames)


def _list(
    batch: Batch, model: Model, width: int, waits: timing.Weights | None, calendar: Calendar
) -> tuple[np.ndarray, ...]:
    """Return a model's lists, how many targets were candidates, and the times that it gives.

    Those are the start of the next visit, and the arrival at the first choice.
    """
    ranking, start = rank(batch, model, width), np.zeros(0)
    arrival = start
    if waits is not None:
        when = timing.schedule(waits, batch, calendar, ranking.first(MIXED))
        start, arrival = when.start, when.arrival[:, 0]
    return ranking.place, ranking.probability, batch.is_target().sum(keepdims=True), start, arrival
