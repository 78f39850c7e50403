"""The time that a trip under way still takes to a place, as a log-logistic distribution.

Its centre and its width are each linear in a few of the trip's signals. It runs from the trip's
latest point, and is cut off at the query: the person has not arrived yet.
"""

from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.localtime import HOUR_S
from wherenext.signals.needs import Batch
from wherenext.timing.travel import least_times_s

#: Each factor, with what it is assumed to add to the centre and to the log of the width.
FACTORS = {
    "constant": (6.1, -1.0),
    "log_km_left": (0.75, -0.05),
    "log_speed": (-0.25, 0.0),
    "log_speed_lately": (-0.15, 0.0),
    "log_km_so_far": (0.0, 0.0),
    "turn": (0.1, 0.1),
    "known_way": (0.0, -0.5),
    "earlier_trips": (1.0, 0.0),
}
PRIOR = np.array(list(FACTORS.values())).T

_UNIT_S, _TOWN_KM_H, _ENOUGH_VOTES = 60.0, 15.0, 0.3
_NEW_WAY_WIDTH = 0.15
_STEPS, _PRIOR_TRIPS, _SCALE_INFORMATION = 20, 10.0, 1.43


class Remaining(NamedTuple):
    """A distribution for each of some candidates."""

    centre: Floats
    width: Floats
    silent_s: Floats  # since the latest point
    least_s: Floats  # from now

    def _below(self, from_now_s: Floats | float) -> Floats:
        logs = np.log(self.silent_s + from_now_s + _UNIT_S)
        return np.asarray(0.5 + np.tanh((logs - self.centre) / self.width / 2) / 2)

    def chance_within(self, horizon_s: float) -> Floats:
        """Return the chance of having arrived so long from now."""
        gone = self._below(self.least_s).clip(max=1 - 1e-9)
        return np.asarray(((self._below(horizon_s) - gone) / (1 - gone)).clip(0, 1))

    def quantiles_s(self, levels: Floats) -> Floats:
        """Return the seconds from now, as candidate by level."""
        odds_gone = np.exp(
            (np.log(self.silent_s + self.least_s + _UNIT_S) - self.centre) / self.width
        )
        odds = (odds_gone[:, None] + levels) / (1 - levels)
        since_point_s = np.exp(self.centre[:, None] + self.width[:, None] * np.log(odds)) - _UNIT_S
        return np.asarray(since_point_s - self.silent_s[:, None])


def remaining(weights: Floats, batch: Batch, rows: Ints) -> Remaining:
    """Return the distribution for each of these rows of a batch, whose queries are under way."""
    known = factors(batch, rows)
    centre, log_width = weights @ known.T
    # Somebody who always goes the same way has taught nothing about any other.
    least_width = _NEW_WAY_WIDTH * (1 - known[:, list(FACTORS).index("known_way")])
    width = np.maximum(np.exp(log_width.clip(-3.5, -0.3)), least_width)
    silent_s = _signal(batch, rows, "trip_hours_silent") * HOUR_S
    least_s = least_times_s(_signal(batch, rows, "trip_km_left")) - silent_s
    return Remaining(centre, width, silent_s, least_s.clip(0))


def factors(batch: Batch, rows: Ints) -> Floats:
    """Return FACTORS for these rows. One that is unknown is 0."""

    def signal(name: str) -> Floats:
        return _signal(batch, rows, f"trip_{name}")

    speed = np.nan_to_num(np.log((signal("km_per_hour") + 1) / _TOWN_KM_H))
    lately = np.nan_to_num(np.log((signal("km_per_hour_lately") + 1) / _TOWN_KM_H))
    left = np.nan_to_num(np.log(signal("km_left") + 0.1))
    votes = signal("ended_share") * signal("ended")
    known = votes / (votes + _ENOUGH_VOTES)
    by_distance = PRIOR[0, :4] @ [np.ones(len(rows)), left, speed, lately]
    earlier = np.log(np.exp(signal("log_hours_to_go")) * HOUR_S - _UNIT_S) - by_distance
    so_far = np.log(signal("km") + 0.1)
    columns = (
        np.ones(len(rows)),
        left,
        speed,
        lately,
        so_far,
        signal("turn"),
        known,
        known * earlier,
    )
    return np.nan_to_num(np.column_stack(columns))


def examples(batch: Batch) -> tuple[Floats, Floats]:
    """Return the factors of each training query's real next place, and the time that it took."""
    rows = np.flatnonzero(batch.is_target())
    queries = batch.queries.take(batch.query[rows])
    silent_s = _signal(batch, rows, "trip_hours_silent") * HOUR_S
    return factors(batch, rows), batch.timeline.start[queries.row] - queries.now + silent_s


def fit(features: Floats, took_s: Floats) -> Floats:
    """Return the likeliest weights near the prior, by turns for the centre and for the width."""
    weights, logs = PRIOR.copy(), np.log(took_s + _UNIT_S)
    pull = _PRIOR_TRIPS * np.eye(len(FACTORS))
    for _ in range(_STEPS):
        centre, log_width = weights @ features.T
        width = np.exp(log_width.clip(-3.5))
        error = (logs - centre) / width + 1e-9
        slope = np.tanh(error / 2)
        for row, gradient, curvature in (
            (0, slope / width, slope / error / width**2),
            (1, (error * slope - 1).clip(max=10) / 2, np.full(len(logs), _SCALE_INFORMATION)),
        ):
            weights[row] += np.linalg.solve(
                (features.T * curvature) @ features + pull,
                features.T @ gradient - pull @ (weights[row] - PRIOR[row]),
            )
    return weights


def _signal(batch: Batch, rows: Ints, name: str) -> Floats:
    return np.asarray(batch.values[rows, batch.columns[name]], np.float64)
