"""Learns the crowd's waits, what each trait is worth, and the levels that make intervals true."""

from statistics import NormalDist

import numpy as np

from wherenext import execution
from wherenext.arrays import Floats, Ints, hashed
from wherenext.calendars import read_clocks
from wherenext.localtime import HOUR_S
from wherenext.models.base import Training
from wherenext.signals.cutting import ask_on_the_way, seen_to_arrive
from wherenext.signals.timeline import Queries, Timeline
from wherenext.signals.world import World
from wherenext.timing import remaining
from wherenext.timing.forecasting import DEPARTURE, GRID, UNIT_S, forecast, tabulate
from wherenext.timing.precedents import (
    DAY_PARTS,
    GAP,
    QUANTILES,
    SITUATIONS,
    STAY,
    STAYING,
    Precedents,
    Trait,
    shares,
)
from wherenext.timing.weights import Weights

_MOST_POOLED, _MOST_LEARNED, _MOST_CALIBRATED = 50_000, 2_500, 5_000
_MOST_TRIPS, _CUTS = 3_000, 2
#: Calibration takes each person's training rows from this far on.
_LATE = 0.7
_STEPS, _BANDWIDTH = 8, 0.2
_LOW, _HALF, _HIGH, _EARLIEST_GUESS = 0.1, 0.5, 0.9, 0.3

#: What is assumed before any data, and how many observations the assumptions count for.
_USUAL_WAIT_S, _USUAL_SPREAD = {GAP: HOUR_S, STAY: 2 * HOUR_S}, 1.5
_TELLING = {Trait.place: 1.0, Trait.hour: 1.5, Trait.place_and_hour: 1.5, Trait.of_crowd: 1.0}
_USUAL_WORTH = np.array([_TELLING.get(trait, 0.0) for trait in Trait])
_WORTH_PRIOR, _LEVELS_PRIOR = 2.0, 30


@execution.one_blas_thread()
def fit(world: World, rows: Ints) -> Weights:
    """Learn from these training rows of a world."""
    rows = rows[rows > world.first[world.user[rows]]]
    training, timeline, calendar = Training(world, rows), world.timeline, world.around.calendar
    is_late = training.lateness() > _LATE
    uncalibrated = np.tile(GRID, (DEPARTURE + 1, 1))
    weights = Weights(
        crowd_s=_pool(world, training.sample(rows, _MOST_POOLED)),
        worth=np.tile(_USUAL_WORTH, (len(SITUATIONS), 1)),
        sooner=uncalibrated,
        levels=uncalibrated,
    )
    early = _by_situation(world, training.sample(rows[~is_late], _MOST_LEARNED))
    for situation, queries in zip(SITUATIONS, early, strict=True):
        found = tabulate(weights, timeline, queries, calendar)
        real_s = _wait_ended(timeline, queries) - queries.now
        weights.worth[situation] = _learn_worth(found, real_s)

    late, checks = _by_situation(world, training.sample(rows[is_late], _MOST_CALIBRATED)), {}
    for situation, queries in zip(SITUATIONS, late, strict=True):
        when = forecast(weights, timeline, queries, calendar)
        checks[situation] = _calibrate(
            when.start, np.maximum(timeline.start[queries.row], queries.now)
        )
        if situation == STAYING:
            checks[DEPARTURE] = _calibrate(when.departure, _wait_ended(timeline, queries))
    sooner, levels = map(np.array, zip(*checks.values(), strict=True))
    return weights._replace(sooner=sooner, levels=levels, trip=_learn_trips(training))


def _learn_trips(training: Training) -> Floats:
    world = training.world
    rows = training.sample(seen_to_arrive(world, training.rows, in_silence=0), _MOST_TRIPS)
    if "trip" not in world.needs.families or not len(rows):
        return remaining.PRIOR
    queries = ask_on_the_way(world, rows, _CUTS)
    parts = world.map(remaining.examples, queries, label="Timing trips")
    return remaining.fit(*map(np.concatenate, zip(*parts, strict=True)))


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


def _by_situation(world: World, rows: Ints) -> list[Queries]:
    """Ask for these visits in each of SITUATIONS.

    Mode "live" cuts every wait once, so it catches short ones more often than somebody does who
    asks at any moment. Queries cut blindly, after a time that owes nothing to the wait, join it.
    """
    timeline, live, hidden = world.timeline, world.ask(rows, "live"), world.ask(rows, "hidden")
    in_gaps = _cut_blindly(hidden, hidden.now, timeline.start[rows])
    staying = live.take(live.ongoing)
    in_stays = _cut_blindly(staying, timeline.start[staying.row - 1], timeline.end[staying.row - 1])
    return [hidden, _joined(live.take(~live.ongoing), in_gaps), _joined(staying, in_stays)]


def _joined(some: Queries, others: Queries) -> Queries:
    return Queries._make(map(np.concatenate, zip(some, others, strict=True)))


def _cut_blindly(queries: Queries, began: Floats, ended: Floats) -> Queries:
    """Ask after a part of another query's wait, and keep the queries that are still waiting."""
    other = np.argsort(hashed(ended, salt=1))
    now = began + hashed(began, salt=2) * (ended - began)[other]
    return queries._replace(now=now).take((began < now) & (now < ended))


def _wait_ended(timeline: Timeline, queries: Queries) -> Floats:
    ended = np.where(queries.ongoing, timeline.end[queries.row - 1], timeline.start[queries.row])
    return np.maximum(ended, queries.now)


def _learn_worth(found: Precedents, real_s: Floats) -> Floats:
    """Make the real waits likely under the precedents' kernel density, by Fisher scoring."""
    apart = np.log((found.wait_s + UNIT_S) / (real_s[:, None] + UNIT_S)) / _BANDWIDTH
    closeness = ((1 + apart**2 / 3) ** -2).astype(np.float32)  # Student's t, for its long tails
    worth = _USUAL_WORTH.copy()
    for _ in range(_STEPS):
        share = shares(found, worth)
        credit = share * closeness
        credit /= credit.sum(axis=1, keepdims=True)
        slopes = ((credit - share)[:, None] @ found.traits)[:, 0].astype(np.float64)
        curvature = slopes.T @ slopes + _WORTH_PRIOR * np.eye(len(Trait))
        step = np.linalg.solve(
            curvature, slopes.sum(axis=0) - _WORTH_PRIOR * (worth - _USUAL_WORTH)
        )
        worth += step / max(1, np.abs(step).max())
    return worth


def _calibrate(quantiles: Floats, real: Floats) -> tuple[Floats, Floats]:
    """Return how often the real instant came before each quantile, and the levels to report."""
    misses = (real[:, None] < quantiles).sum(axis=0)
    sooner = (misses + _LEVELS_PRIOR * GRID) / (len(real) + _LEVELS_PRIOR)
    guess = _HALF
    if len(real):
        error_s = np.median(np.abs(quantiles - real[:, None]), axis=0)
        best = np.clip(sooner[error_s.argmin()], _EARLIEST_GUESS, _HALF)
        guess += (best - _HALF) * len(real) / (len(real) + _LEVELS_PRIOR)
    return sooner, np.interp([_LOW, guess, _HIGH], sooner, GRID)
