"""Score predictions from the trip under way, their arrival times, and whereabouts.

python benchmarks/on_the_way.py [--geolife DIR] [--studentlife FILE] [--validation]

Both are split per-user:0.8. With --validation, the last part of the training rows is scored.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from measuring import show

import wherenext as wn
from wherenext import timing
from wherenext.evaluation import metrics
from wherenext.evaluation.days_ahead import check_horizons, score_ahead
from wherenext.evaluation.en_route import ask_en_route, logged_targets
from wherenext.finding import find_diary
from wherenext.geo import km_between
from wherenext.models.ranking import rank
from wherenext.signals.world import Context, World
from wherenext.timing.arriving import km_to

SHARES, HORIZONS = (0, 0.25, 0.5, 0.75), "1h,3h,6h,12h,24h"


def fitted(source: Path, validation: bool) -> tuple[wn.Ranker, wn.Training, np.ndarray]:
    """Return a ranker, what it learned from, and the rows to score."""
    diary, ranker = find_diary(source, wn.PlaceSettings(), "per-user:0.8"), wn.Ranker()
    if validation:
        is_early = pl.int_range(pl.len()).over("user") < 0.82 * pl.len().over("user")
        role = pl.when(is_early).then(pl.lit("train")).otherwise(pl.lit("test"))
        diary = replace(diary, visits=diary.visits.filter(role="train").with_columns(role=role))
    is_training, is_test = ((diary.visits["role"] == role).to_numpy() for role in ("train", "test"))
    world = World(diary.visits, Context(), ranker.needs, is_training, diary.trips)
    training = wn.Training(world, np.flatnonzero(is_training), ["hidden", "en-route"])
    ranker.fit(training)
    return ranker, training, np.flatnonzero(is_test)


def usual_km_per_s(training: wn.Training) -> np.ndarray:
    """Return each person's median of straight distance over time, on their logged trips."""
    world, rows = training.world, logged_targets(training.world, training.rows)
    before, after = world.timeline.take(rows - 1), world.timeline.take(rows)
    speed = km_between(before.lat, before.lon, after.lat, after.lon) / (after.start - before.end)
    own = (speed[world.user[rows] == user] for user in range(len(world.first)))
    return np.array([np.median(speeds if len(speeds) else speed) for speeds in own])


def en_route(ranker: wn.Ranker, training: wn.Training, test: np.ndarray):
    world, rows = training.world, logged_targets(training.world, test)
    waits, speed = timing.fit(world, training.rows), usual_km_per_s(training)[world.user[rows]]
    actual = world.timeline.start[rows]
    for share in SHARES:
        batch = world.replay(ask_en_route(world, rows, share))
        ranking = rank(batch, ranker, 5)
        when = timing.schedule(waits, batch, world.around.calendar, ranking)
        is_right = ranking.place[:, 0] == world.timeline.place[rows]
        if_right = metrics.timeliness(when.arrival[is_right, 0], actual[is_right])
        simple = batch.queries.now + km_to(batch, ranking.candidate[:, 0]) / speed
        bins = metrics.calibration(ranking.probability[:, 0], is_right)
        yield {
            "share": share,
            "trips": len(rows),
            "acc1": 100 * is_right.mean(),
            "calibration error": metrics.calibration_error(bins),
            "arrival covered": if_right["interval_coverage"],
            "arrival error_min": if_right["median_error_min"],
            "by usual speed": np.median(np.abs(simple - actual)[is_right]) / 60,
            "start covered": metrics.timeliness(when.start, actual)["interval_coverage"],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--geolife", type=Path, help="Geolife's Data folder")
    parser.add_argument("--studentlife", type=Path, help="fixes.csv.gz")
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()
    if options.studentlife:
        ranker, training, test = fitted(options.studentlife, options.validation)
        scores = score_ahead(training, test, ranker, check_horizons(HORIZONS))
        show("whereabouts", scores.with_columns(pl.col("ahead").dt.total_hours()))
    if options.geolife:
        show("en-route", pl.DataFrame(en_route(*fitted(options.geolife, options.validation))))


if __name__ == "__main__":
    main()
