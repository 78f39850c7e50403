"""Fits models on the training rows, replays the test rows, and scores them alike."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wherenext import timing
from wherenext.arrays import NONE, Floats, Ints
from wherenext.calendars import Calendar, utc_day
from wherenext.errors import InputError
from wherenext.evaluation import metrics
from wherenext.evaluation.days_ahead import score_ahead
from wherenext.evaluation.en_route import ask_en_route, logged_targets
from wherenext.evaluation.outside import outside_lists
from wherenext.evaluation.result import Evaluation
from wherenext.evaluation.splits import is_training
from wherenext.models.base import Model, Training
from wherenext.models.ranking import rank
from wherenext.places import Diary
from wherenext.signals.needs import Batch, Needs
from wherenext.signals.world import Context, World
from wherenext.tables import with_visit_ids
from wherenext.timing.arriving import MIXED

BASELINES = ("repeat-last", "most-frequent", "markov-1", "recent-markov", "usual-at-hour")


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
    mode: str
    share: float = 0.0  # of each trip, in mode "en-route"
    horizons: Sequence[timedelta] = ()  # at which to score whereabouts as well

    def __post_init__(self) -> None:
        self.visits = self.diary.visits
        training = is_training(self.visits).to_numpy()
        self.training = np.flatnonzero(training)
        self.rows = np.flatnonzero(self.visits["role"].eq_missing("test").to_numpy())
        if not len(self.rows) or not len(self.training):
            raise InputError(
                f"Of {self.visits.height:,} visits, {len(self.training):,} are for training and "
                f"{len(self.rows):,} for testing. Both are needed: give more data or another split."
            )
        needs = [model.needs for model in self.models]
        union = Needs(
            tuple({family for need in needs for family in need.families}),
            new_places=any(need.new_places for need in needs),
            communities=any(need.communities for need in needs),
        )
        self.world = world = World(self.visits, self.context, union, training, self.diary.trips)
        if self.mode == "en-route":
            self.rows = logged_targets(world, self.rows)
        timeline, user = world.timeline, world.user[self.rows]
        current = np.where(self.rows > world.first[user], timeline.place[self.rows - 1], NONE)
        day = utc_day(timeline.start[self.rows])
        self.targets = metrics.Targets(user, day, timeline.place[self.rows], current)

    def run(self, outside: pl.DataFrame | None, settings: dict[str, Any]) -> Evaluation:
        entries, whereabouts = {}, None
        if outside is not None:
            lists = outside_lists(outside, self._described["visit"], self.context.places)
            taken = {model.name for model in self.models}
            entries = {
                f"{name} (file)" if name in taken else name: _Entry(place, probability, {})
                for name, place, probability in lists
            }
        for model in self.models:
            name, copies = model.name, 1
            while name in entries:
                name, copies = f"{model.name} #{copies + 1}", copies + 1
            entries[name] = self._run_model(model)
            if self.horizons and model.says_when and whereabouts is None:
                training = Training(self.world.narrowed(model.needs), self.training)
                whereabouts = score_ahead(training, self.rows, model, self.horizons)
        ranks = {name: metrics.ranks(entry.place, self.targets) for name, entry in entries.items()}
        bins = {
            name: metrics.calibration(entry.probability[:, 0], ranks[name]["all"] == 1)
            for name, entry in entries.items()
            if not np.isnan(entry.probability[:, 0]).any()
        }
        for name, table in bins.items():
            entries[name].details["calibration_error"] = metrics.calibration_error(table)
        return Evaluation(
            self._scores(ranks),
            self._comparisons(ranks),
            pl.concat(
                table.select(pl.lit(name).alias("model"), pl.all()) for name, table in bins.items()
            ),
            {name: entry.details for name, entry in entries.items()},
            self._describe_data(),
            settings,
            whereabouts,
            functools.partial(self._predictions, entries),
        )

    def _run_model(self, model: Model) -> _Entry:
        world = self.world.narrowed(model.needs)
        model.fit(Training(world, self.training, self._modes))
        says_when = model.says_when and self.mode != "given"
        waits = timing.fit(world, self.training) if says_when else None
        if self.mode == "en-route":
            queries = ask_en_route(world, self.rows, self.share)
        else:
            queries = world.ask(self.rows, self.mode, world.timeline.start[self.training].max())
        shared = model, waits, world.around.calendar
        parts = world.map(_list, queries, *shared, label=f"Scoring {model.name}")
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

    @property
    def _modes(self) -> list[str]:
        """The ways of asking that the queries will come in."""
        if self.share or self.horizons:
            return ["hidden", "en-route"]
        return ["hidden" if self.mode == "en-route" else self.mode]

    def _scores(self, ranks: dict[str, dict[str, Floats]]) -> pl.DataFrame:
        return pl.DataFrame(
            {"model": name, "targets": kind}
            | metrics.summary(ranks[name][kind][chosen], self.targets.user[chosen])
            for kind, chosen in self.targets.subsets().items()
            for name in ranks
        )

    def _comparisons(self, ranks: dict[str, dict[str, Floats]]) -> pl.DataFrame:
        rows = []
        for kind, chosen in self.targets.subsets().items():
            hits = {name: 1.0 * (ranks[name][kind][chosen] == 1) for name in ranks}
            user, day = self.targets.user[chosen], self.targets.day[chosen]
            rows += [
                {"model": name, "baseline": baseline, "targets": kind}
                | metrics.paired_interval(hits[name] - hits[baseline], user, day)
                for name in ranks
                for baseline in BASELINES
                if baseline != name
            ]
        return pl.DataFrame(rows)

    def _describe_data(self) -> dict[str, Any]:
        world = self.world
        is_new = pl.Series((world.user << 32) | world.timeline.place).is_first_distinct()
        trained = np.bincount(world.user[self.training], minlength=len(world.first)) > 0
        return {
            "visits": self.visits.height,
            "people": len(world.first),
            "training_visits": len(self.training),
            "targets": len(self.rows),
            "target_people": len(np.unique(self.targets.user)),
            "moves": int(self.targets.subsets()["moves"].sum()),
            "new_place_share": float(is_new.to_numpy()[self.rows].mean()),
            "untrained_share": float(1 - trained[self.targets.user].mean()),
        }

    @functools.cached_property
    def _described(self) -> pl.DataFrame:
        targets = with_visit_ids(self.visits)[self.rows]
        if targets["visit"].n_unique() < targets.height:
            raise InputError("Two targets share a visit id. Make ids unique, or drop that column.")
        return targets.select("visit", "user", "start", actual="place")

    def _predictions(self, entries: dict[str, _Entry]) -> pl.DataFrame:
        frames = []
        for name, entry in entries.items():
            target, position = np.nonzero((entry.place != NONE) | (np.arange(metrics.LISTED) == 0))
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
    batch: Batch, model: Model, waits: timing.Weights | None, calendar: Calendar
) -> tuple[np.ndarray, ...]:
    """Return a model's lists, how many targets were candidates, and the times that it gives.

    Those are the start of the next visit, and the arrival at the first choice.
    """
    ranking, start = rank(batch, model, metrics.LISTED), np.zeros(0)
    arrival = start
    if waits is not None:
        when = timing.schedule(waits, batch, calendar, ranking.first(MIXED))
        start, arrival = when.start, when.arrival[:, 0]
    return ranking.place, ranking.probability, batch.is_target().sum(keepdims=True), start, arrival
