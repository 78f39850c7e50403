"""The forecast: overall level x a site's share of it x the site's rhythm.

Rhythm is kept by slot: a local hour of a weekday that is a working day or a day off.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.flow.arrivals import Arrivals, Events
from wherenext.localtime import DAY_S, HOUR_S

_SLOT_SHAPE = (2, 7, 24)  # day off, weekday, hour
_SLOTS = int(np.prod(_SLOT_SHAPE))
_CHUNK = 20_000

#: The level is the mean of the recent rates with these half-lives, in days.
_LEVEL_DAYS = (0.2, 1.0, 10.0)
#: How quickly a person's activity is forgotten, and how slowly their haunts.
_ACTIVITY_DAYS, _HAUNT_DAYS = 7.0, 30.0
#: A person's activity counts as steady for so many visits.
_ACTIVITY_PRIOR = 4.0


class _Blur(NamedTuple):
    """How much neighbouring slots say about a slot."""

    spread_h: float
    other_weekday: float
    other_kind_of_day: float
    prior: float  # what the estimate that this one refines counts for, in arrivals or hours


_CROWD = _Blur(0.3, 0.15, 0.005, prior=0.02)
#: A site's rhythm starts as the crowd's, and gets as sharp as its own arrivals can bear.
_SHARPENING = (
    _Blur(1.2, 0.7, 0.1, prior=0.3),
    _Blur(0.3, 1.0, 0.0, prior=1.0),
    _Blur(0.7, 0.0, 0.0, prior=0.5),
)


def expected(arrivals: Arrivals, past: Events, sites: Ints, origin: float, known: float) -> Floats:
    """Return the arrivals expected at these sites in each bin from `origin`.

    `past` is complete up to the instant `known`: silence before it is taken as real.
    """
    settings = arrivals.settings
    counts = np.zeros((len(sites), settings.bins))
    if not len(sites):
        return counts
    age_days = (known - past.start) / DAY_S
    slot, memory = _slots(past.clock), _fading(age_days)
    crowd, level = _pace(arrivals, past, slot, memory, age_days, known)
    per_hour = level * _site_shares(past, memory, age_days)

    from scipy import sparse

    seen = sparse.csr_array((memory, (past.site, slot)), (len(arrivals.zone), _SLOTS))
    mix = seen.sum(axis=0) / memory.sum()
    midpoints = origin + (np.arange(settings.hours) + 0.5) * HOUR_S
    zones, zone = np.unique(arrivals.zone[sites], return_inverse=True)
    for number, ahead in enumerate(_slots(arrivals.clocks(zones, midpoints))):
        in_zone = np.flatnonzero(zone == number)
        for rows in np.array_split(in_zone, len(in_zone) // _CHUNK + 1):
            lift = _lift(seen[sites[rows]], mix, ahead)
            hourly = per_hour[sites[rows], None] * crowd[ahead] * lift
            counts[rows] = hourly.reshape(len(rows), settings.bins, -1).sum(axis=2)
    return counts


def _lift(seen: Any, mix: Floats, ahead: Ints) -> Floats:
    """Return how much busier some sites are in the slots ahead than the crowd's rhythm implies.

    `seen` is a sparse table of their arrivals by slot, and `mix` is each slot's share of all.
    """
    lift = np.ones((seen.shape[0], len(ahead)))
    for blur in _SHARPENING:
        near = _nearness(blur)[:, ahead]
        implied = lift * np.outer(seen.sum(axis=1), mix @ near)
        lift *= (seen @ near + blur.prior) / (implied + blur.prior)
    return lift


def _slots(clock: np.ndarray) -> Ints:
    parts = clock["day_off"], clock["weekday"], clock["hour"].astype(np.int64)
    return np.asarray(np.ravel_multi_index(parts, _SLOT_SHAPE, mode="clip"))


def _fading(age_days: Floats) -> Floats:
    """Weigh the past with a long tail, so that a quiet spell does not erase it."""
    return 1 / (1 + age_days / _HAUNT_DAYS)


@functools.cache
def _nearness(blur: _Blur) -> Floats:
    """Return how much each slot says about each other."""
    day_off, weekday, hour = (
        part[:, None] for part in np.unravel_index(range(_SLOTS), _SLOT_SHAPE)
    )
    apart_h = (hour - hour.T + 12) % 24 - 12
    same_kind = np.where(weekday == weekday.T, 1, blur.other_weekday)
    days = np.where(day_off == day_off.T, same_kind, blur.other_kind_of_day)
    return np.asarray(days * np.exp(-((apart_h / blur.spread_h) ** 2) / 2))


def _pace(
    arrivals: Arrivals, past: Events, slot: Ints, memory: Floats, age_days: Floats, known: float
) -> tuple[Floats, float]:
    """Return everybody's arrivals an hour in each slot, and the multiple of that seen lately."""
    hours_ago = np.arange(max(np.ceil(age_days[0] * 24), 24)) + 0.5
    in_zone = np.bincount(arrivals.zone[past.site]) / len(past.site)
    zones = np.flatnonzero(in_zone)
    passed = _slots(arrivals.clocks(zones, known - hours_ago * HOUR_S))

    weight = np.outer(in_zone[zones], _fading(hours_ago / 24))
    exposure = np.bincount(passed.ravel(), weight.ravel(), _SLOTS)
    near, prior_h = _nearness(_CROWD), _CROWD.prior
    # A moment at the overall rate joins every slot, so that none is impossible.
    assumed = prior_h * memory.sum() / exposure.sum()
    crowd = (np.bincount(slot, memory, _SLOTS) @ near + assumed) / (exposure @ near + prior_h)

    # Sites seen only once stand for the arrivals at sites not yet seen, which no row can hold.
    returning = np.bincount(past.site)[past.site] > 1
    usual = in_zone[zones] @ crowd[passed]
    levels = [
        (0.5 ** (age_days / days) @ returning + 0.5)
        / (0.5 ** (hours_ago / 24 / days) @ usual + 0.5)
        for days in _LEVEL_DAYS
    ]
    return crowd, float(np.mean(levels))


def _site_shares(past: Events, memory: Floats, age_days: Floats) -> Floats:
    """Spread each person's recent activity over their own haunts, and return each site's share."""
    lately = 0.5 ** (age_days / _ACTIVITY_DAYS)
    lately *= memory.sum() / lately.sum()
    activity = (np.bincount(past.user, lately) + _ACTIVITY_PRIOR) / (
        np.bincount(past.user, memory) + _ACTIVITY_PRIOR
    )
    weight = np.bincount(past.site, memory * activity[past.user])
    return np.asarray(weight / weight.sum())
