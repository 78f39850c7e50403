"""The protocol of MDC-MCM's paper: one list for each person, against their later places."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import polars as pl
from measuring import RESULTS, show
from paper_plots import plot

import wherenext as wn
from wherenext.arrays import Floats, offsets
from wherenext.evaluation.metrics import paired_interval
from wherenext.localtime import DAY_S
from wherenext.models.mdc_mcm import CHAIN, CORRECTIONS
from wherenext.models.ranking import rank
from wherenext.models.rivals.sparse_rows import tally
from wherenext.signals.world import Context, World

LEAST_CHECK_INS, TRAINING_SHARE, LONGEST_LIST = 10, 0.8, 20
LENGTHS = np.arange(1, LONGEST_LIST + 1)
SHOWN = (1, 5, 10, 20)


class Protocol:
    """Asks once, at the end of training, for each person with check-ins on both sides of it.

    The paper has no privacy rule. With `is_private`, lists hold only own and open places.
    """

    def __init__(self, visits: pl.DataFrame, friends: pl.DataFrame, is_private: bool) -> None:
        visits = visits.filter(pl.len().over(by) >= LEAST_CHECK_INS for by in ("user", "place"))
        needs = wn.Needs((*wn.MdcMcm().needs.families, "moment"), order=1, new_places=True)
        self.world = world = World(visits, Context(friends), needs)
        start, place = world.timeline.start, world.timeline.place
        day = int(np.quantile(start, TRAINING_SHARE) // DAY_S)  # counts end at a UTC midnight
        is_training = start < day * DAY_S
        self.training = np.flatnonzero(is_training)
        shape = (len(world.first), len(world.context.places))
        earlier, later = (
            tally(world.user[rows], place[rows], shape).toarray()
            for rows in (is_training, ~is_training)
        )
        people = np.flatnonzero(earlier.any(axis=1) & later.any(axis=1))
        queries = world.ask(world.first[people] + earlier[people].sum(axis=1).astype(int))
        self.queries = queries._replace(day=np.full(len(people), day))
        self.visited, self.wanted = earlier[people], later[people] > 0
        self.places = np.flatnonzero(earlier.any(axis=0))
        is_open = world.around.openings.are_open(self.places, day)
        self.is_allowed = (self.visited[:, self.places] > 0) | is_open | (not is_private)
        print(f"{is_open.sum()} places are open")
        print(f"{visits.height:,} check-ins; {len(people)} people ranked {len(self.places)} places")

    def all_places(self, replayed: wn.Batch) -> wn.Batch:
        """Offer everybody every training place, with the signals that the rivals read."""
        people, places = self.queries.size, len(self.places)
        current = replayed.timeline.place[self.queries.row - 1]
        signals = {
            "visits": self.visited[:, self.places],
            "is_current": current[:, None] == self.places,
            "at_hour": np.repeat(replayed["at_hour"][replayed.starts[:-1]], places),
        }
        values = np.column_stack([signal.ravel() for signal in signals.values()])
        return dataclasses.replace(
            replayed,
            starts=offsets(self.is_allowed.sum(axis=1)),
            place=np.tile(self.places, people)[self.is_allowed.ravel()],
            values=values[self.is_allowed.ravel()].astype(np.float32),
            columns={name: column for column, name in enumerate(signals)},
        )

    def hits(self, model: wn.Model) -> Floats:
        """Return how many of each person's first 1, 2, 3... places they did visit."""
        world = self.world.narrowed(model.needs)
        model.fit(wn.Training(world, self.training, ["hidden"]))
        if model.needs.new_places:
            batch = self.all_places(self.world.replay(self.queries))
        else:
            batch = world.replay(self.queries)
        listed = rank(batch, model, LONGEST_LIST).place
        is_hit = np.take_along_axis(self.wanted, listed, axis=1) & (listed >= 0)
        return np.asarray(is_hit.cumsum(axis=1), np.float64)


def compare(name: str, protocol: Protocol, models: Mapping[str, wn.Model]) -> None:
    """Show precision and recall in percent, and the first model's lead in precision at 5."""
    hits = {label: 100 * protocol.hits(model) for label, model in models.items()}
    divisors = {"precision": LENGTHS, "recall": protocol.wanted.sum(axis=1, keepdims=True)}
    curves = {
        measure: {label: (found / divisor).mean(axis=0) for label, found in hits.items()}
        for measure, divisor in divisors.items()
    }
    first, people, lines = next(iter(hits.values())), protocol.queries.user, []
    for label, model in models.items():
        print(label, model.describe())
        line = {f"{by[0].upper()}@{k}": curves[by][label][k - 1] for by in curves for k in SHOWN}
        lead = paired_interval((first - hits[label])[:, 4] / 5, people, people)
        lines.append({"model": label, **line, "P@5 behind by": lead.pop("difference"), **lead})
    show(name, pl.DataFrame(lines))
    panels = {f"{by} (%)": pl.DataFrame({"k": LENGTHS, **curves[by]}) for by in curves}
    pl.concat(table.with_columns(measure=pl.lit(by)) for by, table in panels.items()).write_csv(
        RESULTS / f"{name}-curves.csv"
    )
    plot(name, panels)


def list_experiments(visits: pl.DataFrame, friends: pl.DataFrame) -> None:
    protocol = Protocol(visits, friends, is_private=False)
    tuned = {model.name: model for model in (wn.Sti(), wn.Usg(), wn.Fmc(), wn.Amc(), wn.Lore())}
    untuned = {name: type(model)(model.untuned) for name, model in tuned.items()}
    ours, usual = {"mdc-mcm": wn.MdcMcm()}, {"most-frequent": wn.MostFrequent()}
    compare("mdc-mcm-rivals", protocol, {**ours, **tuned, **usual})
    compare("mdc-mcm-rivals-private", Protocol(visits, friends, is_private=True), {**ours, **tuned})
    compare("mdc-mcm-rivals-untuned", protocol, {**ours, **untuned})

    # A correction that is fitted to zero cannot be missed, so each also leaves a plain sum.
    for name, base in {"fitted": {}, "unweighted": CHAIN | dict.fromkeys(CORRECTIONS, 1)}.items():
        variants = {"mdc-mcm": wn.MdcMcm(base)}
        variants |= {f"without {term}": wn.MdcMcm(base | {term: 0}) for term in CORRECTIONS}
        variants["chain alone"] = wn.MdcMcm(base | dict.fromkeys(CORRECTIONS, 0))
        compare(f"mdc-mcm-corrections-{name}", protocol, variants)
