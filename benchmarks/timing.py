"""Measure the forecasts of when: interval coverage, typical error, chances, and speed.

python benchmarks/timing.py PATH/TO/Geolife/Data PATH/TO/llm-mob PATH/TO/nyc.csv.gz [--chances]
"""

import argparse
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from measuring import show
from splits import llm_mob

import wherenext as wn
from wherenext import timing
from wherenext.arrays import Floats, Ints, hashed
from wherenext.signals.timeline import Queries
from wherenext.signals.world import Context, World
from wherenext.timing.forecasting import GRID

HORIZONS_S = {"30m": 1800, "3h": 3 * 3600, "24h": 24 * 3600}
CHANCE_QUERIES = 1500


class Trial:
    """One data set, with timing fitted on its training rows."""

    def __init__(self, visits: pl.DataFrame) -> None:
        self.model = wn.Ranker()
        is_training = (visits["role"] == "train").to_numpy()
        self.world = world = World(visits, Context(), self.model.needs, is_training)
        self.timeline, self.calendar = world.timeline, world.around.calendar
        self.training = np.flatnonzero(is_training)
        self.has_past = np.arange(visits.height) > world.first[world.user]
        self.test = np.flatnonzero((visits["role"] == "test").to_numpy() & self.has_past)
        self.weights = timing.fit(world, self.training)

    def forecast(self, queries: Queries, **changes: Floats) -> timing.Intervals:
        return timing.forecast(
            self.weights._replace(**changes), self.timeline, queries, self.calendar
        )

    def usual(self, rows: Ints, waits_s: Floats, level: float) -> Floats:
        """Return each person's quantile of these rows' waits, or else everybody's."""
        waits = pl.DataFrame({"user": self.world.user[rows], "s": waits_s}, nan_to_null=True)
        quantile = pl.col("s").clip(0).quantile(level, "linear")
        usual = np.full(len(self.world.first), waits.select(quantile.fill_null(0)).item())
        own = waits.drop_nulls().group_by("user").agg(quantile)
        usual[own["user"]] = own["s"]
        return usual

    def simple_error_s(self, queries: Queries, real: Floats, level: float) -> float:
        """Score the person's usual gap, from now or after their usual stay: the better one."""
        timeline, rows = self.timeline, self.training[self.has_past[self.training]]
        gap_s = self.usual(rows, timeline.start[rows] - timeline.last_known(rows - 1), level)
        stay_s = self.usual(rows, timeline.end[rows] - timeline.start[rows], level)
        last, now = queries.row - 1, queries.now
        leaving = np.maximum(timeline.start[last] + stay_s[queries.user], now)
        left = np.where(queries.ongoing, leaving, timeline.last_known(last))
        guesses = (np.maximum(since + gap_s[queries.user], now) for since in (now, left))
        return min(float(np.median(np.abs(guess - real))) for guess in guesses)

    def accuracy(self, mode: str) -> dict[str, float | None]:
        queries = self.world.ask(self.test, mode)
        real = np.maximum(self.timeline.start[self.test], queries.now)
        when = self.forecast(queries)
        halves = np.array([[np.interp(0.5, sooner, GRID)] for sooner in self.weights.sooner])
        half = self.forecast(queries, levels=halves).start[:, 0]
        error_s = np.median(np.abs(when.start[:, 1] - real))
        simple_s = self.simple_error_s(queries, real, 0.5)
        lower_s = min(self.simple_error_s(queries, real, level) for level in (0.3, 0.35, 0.4, 0.5))
        ended = self.timeline.end[self.test - 1]
        return {
            "targets": queries.size,
            "coverage": covered(when.start, real),
            "departure coverage": covered(when.departure[queries.ongoing], ended[queries.ongoing]),
            "error_min": error_s / 60,
            "median gap's error_min": simple_s / 60,
            "gain": 1 - error_s / simple_s,
            "gain of the 50% instant": 1 - np.median(np.abs(half - real)) / simple_s,
            "gain over the best quantile": 1 - error_s / lower_s,
        }

    def chances(self) -> Iterator[dict[str, float | str]]:
        """Ask, live, about the place of one of the person's last 50 visits, drawn at random."""
        training = wn.Training(self.world, self.training, ["live"])
        self.model.fit(training)
        queries = self.world.ask(training.sample(self.test, CHANCE_QUERIES), "live")
        batch = self.world.replay(queries)
        back = hashed(queries.now, salt=3) * np.minimum(queries.row - queries.first, 50)
        places = self.timeline.place[queries.row - 1 - back.astype(int)]
        is_wanted = batch.place == places[batch.query]
        is_next = np.bincount(batch.query, self.model.score(batch) * is_wanted, queries.size)
        took_s = np.array(list(map(self.arrival, queries.row, places))) - queries.now
        for name, horizon_s in HORIZONS_S.items():
            said = timing.chance_within(
                self.weights, batch, self.calendar, is_next, places, horizon_s
            )
            came = took_s <= horizon_s
            excess = np.bincount((said * 10).astype(int), said - came)
            yield {
                "within": name,
                "mean chance": said.mean(),
                "arrived": came.mean(),
                "calibration error": np.abs(excess).sum() / len(said),
                "Brier skill": 1 - np.mean((said - came) ** 2) / came.var(),
            }

    def arrival(self, row: int, place: int) -> float:
        rest = self.timeline.take(slice(row, self.world.stop[self.world.user[row]]))
        return float(rest.start[rest.place == place].min(initial=np.inf))

    def speed(self) -> dict[str, float]:
        queries = self.world.ask(self.test, "live")
        longest = queries.take([np.argmax(queries.row - queries.first)])

        def best_s(work: Callable[[], object], number: int) -> float:
            return (
                min(timeit.repeat(work, timer=time.thread_time, repeat=3, number=number)) / number
            )

        return {
            "training visits": len(self.training),
            "fit_s": best_s(lambda: timing.fit(self.world, self.training), 1),
            "one query_us": 1e6 * best_s(lambda: self.forecast(longest), 1000),
            "in a batch_us": 1e6 * best_s(lambda: self.forecast(queries), 1) / queries.size,
        }


def covered(interval: Floats, real: Floats) -> float | None:
    return (
        float(np.mean((interval[:, 0] <= real) & (real <= interval[:, 2]))) if len(real) else None
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("geolife", type=Path, help="Geolife's Data folder")
    parser.add_argument("llm_mob", type=Path, help="the folder of geolife_{train,valid,test}.csv")
    parser.add_argument("nyc", type=Path, help="Foursquare NYC with a role column")
    parser.add_argument("--chances", action="store_true", help="check `chance_within` instead")
    options = parser.parse_args()
    nyc = wn.find_visits(options.nyc)[0]
    trials = {
        "Geolife": Trial(wn.find_visits(options.geolife, split="per-user:0.8")[0]),
        "LLM-Mob": Trial(wn.find_visits(llm_mob(options.llm_mob))[0]),
        "NYC": Trial(nyc),
    }
    if options.chances:
        rows = [
            {"data": name} | row for name in ("Geolife", "NYC") for row in trials[name].chances()
        ]
        show("timing-chances", pl.DataFrame(rows))
        return
    show("timing-speed", pl.DataFrame({"data": name} | one.speed() for name, one in trials.items()))
    # NYC's test rows are chosen by the length of the gap before them, among other things.
    trials["NYC, all later rows"] = Trial(
        nyc.with_columns(pl.col("role").replace("history", "test"))
    )
    accuracy = [
        {"data": name, "mode": mode} | trial.accuracy(mode)
        for name, trial in trials.items()
        for mode in ("hidden", "live")
    ]
    show("timing-accuracy", pl.DataFrame(accuracy))


if __name__ == "__main__":
    main()
