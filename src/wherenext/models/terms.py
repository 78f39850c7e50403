"""What the terms of MDC-MCM and its rivals share: scalings, steps and the distance law."""

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.geo import km_between
from wherenext.models.base import Training
from wherenext.signals.needs import Batch


def min_max(batch: Batch, values: Floats) -> Floats:
    """Scale each query's values from 0 to 1. NaN gives 0, as do values that are all equal."""
    return over_maximum(batch, values - batch.extreme(np.fmin, values))


def over_maximum(batch: Batch, values: Floats) -> Floats:
    """Divide each query's values by the largest. NaN gives 0."""
    scaled = np.zeros(len(values))
    return np.divide(values, batch.extreme(np.fmax, values), out=scaled, where=values > 0)


def from_logs(batch: Batch, logs: Floats) -> Floats:
    """Undo a logarithm, with each query's largest value as 1. NaN gives 0."""
    return np.asarray(np.fmax(np.exp(logs - batch.extreme(np.fmax, logs)), 0))


def arrivals(training: Training) -> Ints:
    """Return the training rows that directly follow a training row of the same person."""
    rows, user = training.rows, training.world.user[training.rows]
    return np.asarray(rows[1:][(np.diff(rows) == 1) & (np.diff(user) == 0)])


def lacking(training: Training) -> list[str]:
    """Return "distance" if there are no coordinates, and "friends" if there are no friends."""
    world, graph = training.world, training.world.around.graph
    is_trained = np.bincount(world.user[training.rows], minlength=len(world.first)) > 0
    befriending = np.repeat(is_trained[: len(graph.starts) - 1], np.diff(graph.starts))
    lacks = {
        "distance": np.isnan(world.timeline.lat[training.rows]).all(),
        "friends": not (befriending & is_trained[graph.friend]).any(),
    }
    return [name for name, is_lacking in lacks.items() if is_lacking]


def steps_km(training: Training) -> Floats:
    """Return the distances between consecutive training visits that have coordinates."""
    rows, lat, lon = arrivals(training), training.world.timeline.lat, training.world.timeline.lon
    km = km_between(lat[rows - 1], lon[rows - 1], lat[rows], lon[rows])
    return np.asarray(km[~np.isnan(km)])


def distance_exponent(km: Floats) -> float:
    """Return the likeliest `a` of the density (a - 1)(km + 1)^-a, or 0 if nobody moved."""
    spread = float(np.log1p(km).sum())
    return 1 + len(km) / spread if spread else 0.0
