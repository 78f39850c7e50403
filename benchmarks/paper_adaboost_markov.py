"""Reproduce the prediction experiments of Wang et al. (2019): its Figures 15, 16 and 17.

python benchmarks/paper_adaboost_markov.py PATH/TO/Geolife/Data

The paper trains on a random 90% of trajectories, and so on the future. That is done here alone. A
trajectory is one person's day, and each tenth is held out in turn. Counts are frozen at the
training days, and a chain misses on a context that it has not seen.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from measuring import show
from paper_plots import plot

import wherenext as wn
from wherenext.arrays import NONE, Flags, Ints, offsets
from wherenext.calendars import read_clocks
from wherenext.evaluation.metrics import paired_interval
from wherenext.models.ranking import rank_scores
from wherenext.signals.timeline import Queries
from wherenext.signals.world import Context, World

FOLDS, LONGEST_PREFIX, PREFIX, FURTHEST_STEP = 10, 6, 3, 5
#: The eight people are drawn from those with at least so many visits.
PEOPLE, LEAST_VISITS = 8, 200
ADABOOST, EQUAL = "adaboost-markov", "equal-markov"
CHAINS = [f"markov-{order}" for order in range(1, PREFIX + 1)]

Prefix = tuple[int, ...]


class Fold:
    """The transitions of some training days, and the models that score them."""

    def __init__(self, visits: pl.DataFrame, world: World, is_training: Flags) -> None:
        self.world, self.place = world, world.timeline.place.tolist()
        self.training = visits.filter(is_training)
        self.after: defaultdict[tuple[int, Prefix], Counter[int]] = defaultdict(Counter)
        for row in np.flatnonzero(is_training).tolist():
            user, prefix = int(world.user[row]), self.prefix(row)
            for first in range(len(prefix) + 1):
                self.after[user, prefix[first:]][self.place[row]] += 1

    def prefix(self, row: int) -> Prefix:
        first = self.world.first[self.world.user[row]]
        return tuple(self.place[max(first, row - LONGEST_PREFIX) : row])

    def boosted(self, max_order: int) -> wn.AdaboostMarkov:
        model = wn.AdaboostMarkov(max_order)
        world = World(self.training, self.world.context, model.needs)
        model.fit(wn.Training(world, np.arange(self.training.height)))
        return model

    def batch(self, queries: Queries, prefixes: list[Prefix]) -> wn.Batch:
        """Offer what has followed each prefix's last place or, failing that, the usual place."""
        columns = ["visits", "is_current", *(f"share_{n + 1}" for n in range(LONGEST_PREFIX))]
        sizes, places, values = [], [], []
        for user, prefix in zip(queries.user.tolist(), prefixes, strict=True):
            visits = self.after[user, ()]
            chains = [self.after[user, prefix[-n - 1 :]] for n in range(LONGEST_PREFIX)]
            totals = [chain.total() or 1 for chain in chains]
            offered = list(chains[0]) or [max(visits, key=visits.__getitem__, default=NONE)]
            sizes.append(len(offered))
            places += offered
            for place in offered:
                shares = (chain.get(place, 0) / n for chain, n in zip(chains, totals, strict=True))
                values.append([visits[place], place == prefix[-1], *shares])
        return wn.Batch(
            self.world.timeline,
            queries,
            offsets(sizes),
            np.array(places),
            np.array(values, np.float32),
            {name: column for column, name in enumerate(columns)},
            self.world.around,
            self.world.census,
        )


def choose(batch: wn.Batch, model: wn.Model) -> Ints:
    """Return each query's first choice. The fused models fall back to frequency; a chain misses."""
    scores = model.score(batch)
    ranking = rank_scores(batch, scores, 1)
    has_match = scores[ranking.candidate[:, 0]] > 0
    return np.where(has_match | (not isinstance(model, wn.Markov)), ranking.place[:, 0], NONE)


class Outcome(NamedTuple):
    experiment: str
    setting: int
    model: str
    rows: Ints
    choice: Ints


def run_fold(fold: Fold, rows: Ints) -> Iterator[Outcome]:
    world, queries = fold.world, fold.world.ask(rows)
    prefixes = [fold.prefix(row) for row in rows]
    first_step = fold.batch(queries, prefixes)
    boosted = {length: fold.boosted(length) for length in range(1, LONGEST_PREFIX + 1)}
    for length, adaboost in boosted.items():
        models = {ADABOOST: adaboost, EQUAL: wn.EqualMarkov(length), "markov": wn.Markov(length)}
        for name, model in models.items():
            yield Outcome("prefix", length, name, rows, choose(first_step, model))

    has_future = rows + FURTHEST_STEP <= world.stop[queries.user]
    for model in (boosted[PREFIX], *(wn.Markov(order + 1) for order in range(PREFIX))):
        choice, paths = choose(first_step, model), prefixes
        yield Outcome("user", 1, model.name, rows, choice)
        for step in range(FURTHEST_STEP):
            if step:
                paths = [(*path, place) for path, place in zip(paths, choice.tolist(), strict=True)]
                choice = choose(fold.batch(queries, paths), model)
            yield Outcome(
                "steps", step + 1, model.name, rows[has_future] + step, choice[has_future]
            )


def cross_validate(visits: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Return a row for each prediction, of every visit that has the longest prefix before it."""
    world = World(visits, Context(), wn.Needs(("moment",)))
    day = read_clocks(world.around.calendar, world.timeline.zone, world.timeline.start)["day"]
    days, trajectory = np.unique((world.user << 32) + day, return_inverse=True)
    fold_of = (random.permutation(len(days)) % FOLDS)[trajectory]
    has_prefix = np.arange(visits.height) >= world.first[world.user] + LONGEST_PREFIX
    return pl.concat(
        pl.DataFrame(
            {
                "experiment": outcome.experiment,
                "setting": outcome.setting,
                "model": outcome.model,
                "user": visits["user"].gather(outcome.rows),
                "person": world.user[outcome.rows],
                "day": day[outcome.rows],
                "hit": 100.0 * (outcome.choice == world.timeline.place[outcome.rows]),
            }
        )
        for number in range(FOLDS)
        for outcome in run_fold(
            Fold(visits, world, fold_of != number), np.flatnonzero(has_prefix & (fold_of == number))
        )
    )


def accuracy(outcomes: pl.DataFrame, by: str, rival: str) -> pl.DataFrame:
    """Tabulate accuracy in percent, and Adaboost-Markov's lead over a rival with a 95% interval."""
    lines = []
    for (key,), group in outcomes.group_by(by):
        hits = {name: own["hit"] for (name,), own in group.group_by("model", maintain_order=True)}
        ours = group.filter(model=ADABOOST)
        lead = (hits[ADABOOST] - hits[rival]).to_numpy()
        interval = paired_interval(lead, ours["person"].to_numpy(), ours["day"].to_numpy())
        interval = {f"lead over {rival}": interval.pop("difference"), **interval}
        means = {name: column.mean() for name, column in hits.items()}
        lines.append({by: key, "targets": ours.height, **means, **interval})
    return pl.DataFrame(lines).sort(by)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("geolife", type=Path, help="Geolife's Data folder")
    visits, _ = wn.find_visits(parser.parse_args().geolife, places=wn.PlaceSettings("tdado"))
    print(f"{visits.height:,} visits by {visits['user'].n_unique()} people")
    random = np.random.default_rng(0)
    outcomes = cross_validate(visits, random)
    active = visits.filter(pl.len().over("user") >= LEAST_VISITS)["user"].unique().sort()
    eight = random.permutation(active.to_numpy())[:PEOPLE].tolist()

    by_prefix = outcomes.filter(experiment="prefix").rename({"setting": "prefix"})
    by_user = outcomes.filter(pl.col("user").is_in(eight), experiment="user")
    by_steps = outcomes.filter(experiment="steps").rename({"setting": "steps"})
    panels = {}
    for by, chosen, rival in [
        ("prefix", by_prefix, EQUAL),
        ("user", by_user, CHAINS[0]),
        ("steps", by_steps, CHAINS[0]),
    ]:
        table = accuracy(chosen, by, rival)
        show(f"adaboost-markov-{by}", table)
        panels[f"Accuracy (%) by {by}"] = table.select(by, *chosen["model"].unique().sort())
    plot("adaboost-markov", panels)


if __name__ == "__main__":
    main()
