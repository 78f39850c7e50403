"""The forecast: overall level x a site's share of it x the site's rhythm.

Rhythm is kept by slot: a local hour of a weekday that is a working day or a day off.
"""

import functools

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
#: A site's rhythm counts the crowd's as so many arrivals near each slot.
_RHYTHM_PRIOR = 0.2
_SITE_SPREAD_H, _CROWD_SPREAD_H = 1.0, 0.4
#: What other days say about a day: those of the same kind, and the rest.
_SAME_KIND, _OTHER_KIND = 0.5, 0.1


def expected(arrivals: Arrivals, past: Events, sites: Ints, origin: float, known: float) -> Floats:
    """Return the arrivals expected at these sites in each bin from `origin`.

    `past` is complete up to the instant `known`: silence before it is taken as real.
    """
    question = arrivals.question
    counts = np.zeros((len(sites), question.bins))
    if not len(sites):
        return counts
    age_days = (known - past.start) / DAY_S
    slot, memory = _slots(past.clock), _fading(age_days, _HAUNT_DAYS)
    crowd, level = _pace(arrivals, past, slot, memory, age_days, known)
    per_hour = level * _site_shares(past, memory, age_days)

    from scipy import sparse

    seen = sparse.csr_array((memory, (past.site, slot)), (len(arrivals.zone), _SLOTS))
    mix = seen.sum(axis=0) / memory.sum()
    midpoints = origin + (np.arange(question.hours) + 0.5) * HOUR_S
    zones, zone = np.unique(arrivals.zone[sites], return_inverse=True)
    for number, ahead in enumerate(_slots(arrivals.clocks(zones, midpoints))):
        near, in_zone = _nearness(_SITE_SPREAD_H)[:, ahead], np.flatnonzero(zone == number)
        for rows in np.array_split(in_zone, len(in_zone) // _CHUNK + 1):
            theirs = seen[sites[rows]]
            usual = np.outer(theirs.sum(axis=1), mix @ near)
            lift = (theirs @ near + _RHYTHM_PRIOR) / (usual + _RHYTHM_PRIOR)
            hourly = per_hour[sites[rows], None] * crowd[ahead] * lift
            counts[rows] = hourly.reshape(len(rows), question.bins, -1).sum(axis=2)
    return counts


def _slots(clock: np.ndarray) -> Ints:
    parts = clock["day_off"], clock["weekday"], clock["hour"].astype(np.int64)
    return np.asarray(np.ravel_multi_index(parts, _SLOT_SHAPE, mode="clip"))


def _fading(age_days: Floats, half_life_days: float) -> Floats:
    """Weigh the past with a long tail, so that a quiet spell does not erase it."""
    return 1 / (1 + age_days / half_life_days)


@functools.cache
def _nearness(spread_h: float) -> Floats:
    """Return how much each slot says about each other."""
    day_off, weekday, hour = (
        part[:, None] for part in np.unravel_index(range(_SLOTS), _SLOT_SHAPE)
    )
    apart_h = (hour - hour.T + 12) % 24 - 12
    same_kind = np.where(weekday == weekday.T, 1, _SAME_KIND)
    days = np.where(day_off == day_off.T, same_kind, _OTHER_KIND)
    return np.asarray(days * np.exp(-((apart_h / spread_h) ** 2) / 2))


def _pace(
    arrivals: Arrivals, past: Events, slot: Ints, memory: Floats, age_days: Floats, known: float
) -> tuple[Floats, float]:
    """Return everybody's arrivals an hour in each slot, and the multiple of that seen lately."""
    hours_ago = np.arange(max(np.ceil(age_days[0] * 24), 24)) + 0.5
    in_zone = np.bincount(arrivals.zone[past.site]) / len(past.site)
    zones = np.flatnonzero(in_zone)
    passed = _slots(arrivals.clocks(zones, known - hours_ago * HOUR_S))

    weight = np.outer(in_zone[zones], _fading(hours_ago / 24, _HAUNT_DAYS))
    exposure = np.bincount(passed.ravel(), weight.ravel(), _SLOTS)
    near = _nearness(_CROWD_SPREAD_H)
    # One hour at the overall rate joins every slot, so that none is impossible.
    overall = memory.sum() / exposure.sum()
    crowd = (np.bincount(slot, memory, _SLOTS) @ near + 0.1 * overall) / (exposure @ near + 0.1)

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
