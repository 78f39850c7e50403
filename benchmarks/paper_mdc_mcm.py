"""Reproduce the experiments of MDC-MCM's paper (its Figures 2 to 6), and score the next visit.

python benchmarks/paper_mdc_mcm.py CHECKINS... [--friends EDGES] [--only habits|lists|next]

Each file of check-ins is a city. The paper's experiments pool them; `next` takes them one by one.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from measuring import show
from paper_mdc_mcm_lists import list_experiments
from paper_plots import plot

import wherenext as wn
from wherenext.calendars import read_clocks
from wherenext.evaluation.metrics import LISTED
from wherenext.models.mdc_mcm import CORRECTIONS
from wherenext.models.ranking import rank
from wherenext.models.terms import distance_exponent, steps_km
from wherenext.readers import read_friends
from wherenext.signals.social import mutual
from wherenext.signals.world import Context, World
from wherenext.tables import FRIENDS

WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
VARIANTS = {
    "halving chain": wn.MdcMcm(wn.MdcMcm().untuned),
    "fitted chain": wn.MdcMcm(dict.fromkeys(CORRECTIONS, 0)),
    "mdc-mcm": wn.MdcMcm(),
    "new places only": wn.MdcMcm({"community": 0}, communities=True),
    "communities": wn.MdcMcm(communities=True),
}
TIMINGS = 3


def rhythms(visits: pl.DataFrame, world: World) -> None:
    """Count check-ins by weekday and by hour, in percent."""
    local = read_clocks(world.around.calendar, world.timeline.zone, world.timeline.start)
    utc = {"weekday": visits["start"].dt.weekday() - 1, "hour": visits["start"].dt.hour()}
    panels = {}
    for unit, labels in {"weekday": WEEKDAYS, "hour": [f"{hour:02}" for hour in range(24)]}.items():
        shares = {
            clock: 100 * np.bincount(values.astype(int), minlength=len(labels)) / visits.height
            for clock, values in {"local": local[unit], "UTC": utc[unit].to_numpy()}.items()
        }
        panels[f"Check-ins (%) by {unit}"] = table = pl.DataFrame({unit: labels, **shares})
        show(f"mdc-mcm-{unit}", table)
    plot("mdc-mcm-rhythms", panels)


def distance_law(world: World) -> None:
    """Compare the share of steps of at least some distance with that under the fitted law."""
    km = steps_km(wn.Training(world, np.arange(len(world.user))))
    least, panels = np.array([0.1, 0.3, 1, 3, 10, 30, 100]), {}
    for name, steps in {"steps": km, "moves": km[km > 0]}.items():
        exponent = distance_exponent(steps)
        title = f"Share of {len(steps):,} {name} at least so long; exponent {exponent:.2f}"
        observed, law = (steps[:, None] >= least).mean(axis=0), (least + 1) ** (1 - exponent)
        panels[title] = pl.DataFrame({"km + 1": least + 1, "observed": observed, "law": law})
        print(title)
        show(f"mdc-mcm-law-{name}", panels[title])
    plot("mdc-mcm-law", panels, log=True)


def costs(visits: pl.DataFrame, friends: pl.DataFrame, model: wn.Model) -> dict[str, float]:
    """Time indexing, fitting, and ranking the test rows: the least processor time of a few runs."""
    is_training, runs = (visits["role"] == "train").to_numpy(), []
    for _ in range(TIMINGS):
        marks = [time.process_time()]
        world = World(visits, Context(friends), model.needs, is_training)
        marks.append(time.process_time())
        model.fit(wn.Training(world, np.flatnonzero(is_training), ["hidden"]))
        marks.append(time.process_time())
        list(world.map(rank, world.ask(np.flatnonzero(~is_training)), model, LISTED, label=""))
        runs.append(np.diff([*marks, time.process_time()]))
    return dict(zip(["index ms", "fit ms", "score ms"], 1000 * np.min(runs, axis=0), strict=True))


def next_visit(cities: list[Path], friends: pl.DataFrame) -> Iterator[dict[str, object]]:
    """Score MDC-MCM, its chain and its communities by our own protocol, not the paper's."""
    for city in cities:
        visits, _ = wn.find_visits(city, split=0.8)
        result = wn.evaluate(
            visits, list(VARIANTS.values()), friends=friends if friends.height else None
        )
        names = [name for name in result.details if name.startswith("mdc-mcm")]
        for (variant, model), name in zip(VARIANTS.items(), names, strict=True):
            line: dict[str, object] = {"city": city.name.partition(".")[0], "model": variant}
            for row in result.scores.filter(model=name).head(2).iter_rows(named=True):  # all, moves
                kind = row["targets"]
                line |= {kind: row["count"], f"{kind} @1": 100 * row["acc1"]}
                line[f"{kind} @10"] = 100 * row["acc10"]
            print(line["city"], variant, result.details[name]["fitted"])
            yield line | (costs(visits, friends, model) if not model.coefficients else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkins", type=Path, nargs="+", help="SNAP check-ins, a file a city")
    parser.add_argument("--friends", type=Path, help="SNAP's edge list")
    parser.add_argument("--only", choices=["habits", "lists", "next"])
    options = parser.parse_args()
    visits, _ = wn.find_visits(options.checkins)
    friends = mutual(read_friends(options.friends)) if options.friends else FRIENDS.to_frame()
    if options.only in (None, "habits"):
        print(f"{visits.height:,} check-ins by {visits['user'].n_unique():,} people")
        world = World(visits, Context(), wn.Needs(("moment",)))
        rhythms(visits, world)
        distance_law(world)
    if options.only in (None, "lists"):
        list_experiments(visits, friends)
    if options.only in (None, "next"):
        show("mdc-mcm-next", pl.DataFrame(list(next_visit(options.checkins, friends))))


if __name__ == "__main__":
    main()
