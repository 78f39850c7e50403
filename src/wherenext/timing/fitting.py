"""Learns the crowd's waits, what each trait is worth, and the levels that make intervals true."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags, Floats, Ints
from wherenext.localtime import HOUR_S
from wherenext.models.base import Training
from wherenext.signals.calendar import read_clocks
from wherenext.signals.timeline import Queries
from wherenext.signals.world import World
from wherenext.timing.forecasting import DEPARTURE, LEVELS, START, START_AFTER_STAY, UNIT_S
from wherenext.timing.precedents import (
    DAY_PARTS,
    GAP,
    QUANTILES,
    STAY,
    Precedents,
    Trait,
    describe,
    shares,
    tabulate,
)

_MOST_POOLED, _MOST_LEARNED, _MOST_CALIBRATED = 50_000, 1_500, 2_500
_LATE = 0.75
_STEPS, _BANDWIDTH = 8, 0.2

#: What is assumed before any data, and how many observations the assumptions count for.
_USUAL_WAIT_S, _USUAL_SPREAD = {GAP: HOUR_S, STAY: 2 * HOUR_S}, 1.5
_USUAL_WORTH = {Trait.place: 1.0, Trait.hour: 1.0, Trait.place_and_hour: 1.0, Trait.overtime: -2.0}
_WORTH_PRIOR, _LEVELS_PRIOR = 2.0, 50


class _Examples(NamedTuple):
    """Queries' precedents, with what really happened."""

    found: Precedents
    wait_s: Floats
    start_s: Floats


def fit(world: World, rows: Ints) -> dict[str, Floats]:
    """Learn from these training rows of a world. Nothing in the result is any one person's."""
    rows = rows[rows > world.first[world.user[rows]]]
    training = Training(world, rows)
    is_late = training.lateness() > _LATE
    early = training.sample(rows[~is_late], _MOST_LEARNED)
    late = training.sample(rows[is_late], _MOST_CALIBRATED)
    crowd_s = _pool(world, training.sample(rows, _MOST_POOLED))

    worth, levels = np.empty((2, len(Trait))), np.empty((3, len(LEVELS)))
    for kind in (GAP, STAY):
        worth[kind] = _learn_worth(_examples(world, early, kind, crowd_s))
        found, wait_s, start_s = _examples(world, late, kind, crowd_s)
        share = shares(found, worth[kind])
        levels[START_AFTER_STAY if kind == STAY else START] = _levels(found.start_s, share, start_s)
        if kind == STAY:
            levels[DEPARTURE] = _levels(found.wait_s, share, wait_s)
    return {"crowd_s": crowd_s, "worth": worth, "levels": levels}


def _pool(world: World, rows: Ints) -> Floats:
    """Return quantiles of the gaps and stays before these visits, by the part of the day."""
    timeline, before = world.timeline, rows - 1
    left = timeline.last_known(before)
    spans = {
        GAP: (left, timeline.start[rows]),
        STAY: (timeline.start[before], timeline.end[before]),
    }
    middles = (np.arange(QUANTILES) + 0.5) / QUANTILES
    spread = np.exp([NormalDist(0, _USUAL_SPREAD).inv_cdf(level) for level in middles])
    crowd_s = np.empty((len(spans), DAY_PARTS, QUANTILES))
    for kind, (began, ended) in spans.items():
        hour = read_clocks(world.around.calendar, timeline.zone[before], began)["hour"]
        wait_s = np.maximum(ended - began, 0)
        overall = np.nanquantile(np.r_[wait_s, _USUAL_WAIT_S[kind] * spread], middles)
        for part in range(DAY_PARTS):
            within = wait_s[hour * DAY_PARTS // 24 == part]
            crowd_s[kind, part] = np.nanquantile(np.r_[within, overall], middles)
    return crowd_s


def _examples(world: World, rows: Ints, kind: int, crowd_s: Floats) -> _Examples:
    """Ask for these visits in every way that makes the wait one of this kind."""
    both = zip(world.ask(rows, "hidden"), world.ask(rows, "live"), strict=True)
    queries = Queries(*map(np.concatenate, both))
    wanted: Flags = queries.ongoing == (kind == STAY)
    queries, timeline = queries.take(wanted), world.timeline
    start_s = np.maximum(timeline.start[queries.row] - queries.now, 0)
    wait_s = timeline.end[queries.row - 1] - queries.now if kind == STAY else start_s
    setting = describe(crowd_s, timeline, queries, world.around.calendar)
    return _Examples(tabulate(timeline, setting), wait_s, start_s)


def _learn_worth(examples: _Examples) -> Floats:
    """Make the real waits likely under the precedents' kernel density, by Fisher scoring."""
    found = examples.found
    apart = np.log((found.wait_s + UNIT_S) / (examples.wait_s[:, None] + UNIT_S)) / _BANDWIDTH
    closeness = ((1 + apart**2 / 3) ** -2).astype(np.float32)  # Student's t, for its long tails
    usual = np.array([_USUAL_WORTH.get(trait, 0.0) for trait in Trait])
    worth = usual.copy()
    for _ in range(_STEPS):
        share = shares(found, worth)
        credit = share * closeness
        credit /= credit.sum(axis=1, keepdims=True)
        slopes = ((credit - share)[:, None] @ found.traits)[:, 0].astype(np.float64)
        curvature = slopes.T @ slopes + _WORTH_PRIOR * np.eye(len(Trait))
        step = np.linalg.solve(curvature, slopes.sum(axis=0) - _WORTH_PRIOR * (worth - usual))
        worth += step / max(1, np.abs(step).max())
    return worth


def _levels(precedent_s: Floats, share: Floats, real_s: Floats) -> Floats:
    """Return the levels of the precedents below which 10%, 50% and 90% of real waits fell."""
    below = (share * (precedent_s < real_s[:, None])).sum(axis=1)
    tied = (share * (precedent_s == real_s[:, None])).sum(axis=1)
    ranks = np.r_[below + tied / 2, np.linspace(0, 1, _LEVELS_PRIOR)]
    return np.asarray(np.quantile(ranks, LEVELS).clip(0.01, 0.99))
