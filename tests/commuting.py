"""A made-up commuter in Berlin: work on weekdays, the gym on Tuesdays, a shop on Saturdays."""

import copy
import functools
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import wherenext as wn

#: Local midnight on a Monday. The clocks do not change in the ten weeks that follow.
FIRST_DAY = datetime(2025, 1, 5, 23, tzinfo=UTC)
DAYS = 70
HOME, WORK, GYM, SHOP = (52.45, 13.30), (52.52, 13.405), (52.55, 13.33), (52.458, 13.32)


def at(day, hour=0.0):
    return FIRST_DAY + timedelta(days=day, hours=hour)


def fixes_along(turns, user="me", every_min=2):
    """Return noisy fixes along straight lines between (hours since the first day, spot) pairs."""
    hours, spots = zip(*turns, strict=True)
    taken = np.arange(hours[0], hours[-1] + 1e-9, every_min / 60)
    noise = np.random.default_rng(len(taken)).normal(0, 1e-4, (2, len(taken)))
    lat, lon = noise + [np.interp(taken, hours, axis) for axis in np.transpose(spots)]
    times = [at(0, hour).replace(microsecond=0) for hour in taken]
    return pl.DataFrame({"user": user, "time": times, "lat": lat, "lon": lon})


@functools.cache
def commute(user="me", seed=0, leaves_h=7.75):
    """Return ten weeks of fixes, which end at work on a Monday at 16:00."""
    random, turns = np.random.default_rng(seed), [(0, HOME)]
    for day in range(DAYS):
        legs = [(leaves_h, HOME, WORK), (17, WORK, HOME)] if day % 7 < 5 else []
        if day % 7 == 1:
            legs[1:] = [(17, WORK, GYM), (19, GYM, HOME)]
        if day % 7 == 5:
            legs = [(10, HOME, SHOP), (11.5, SHOP, HOME)]
        for hour, origin, end in legs:
            left = 24 * day + hour + random.normal(0, 0.1)
            takes = 0.15 if SHOP in (origin, end) else 0.55
            turns += [(left, origin), (left + takes * random.uniform(0.85, 1.2), end)]
    last = 24 * DAYS
    turns += [(last + leaves_h, HOME), (last + leaves_h + 0.55, WORK), (last + 16, WORK)]
    return fixes_along(turns, user)


def from_work(*turns):
    """Return more fixes, given the hours after the commute's last and the spots reached."""
    began = 24 * DAYS + 16
    return fixes_along([(began + 0.05, WORK), *((began + hours, spot) for hours, spot in turns)])


@functools.cache
def _fitted():
    return wn.fit(commute())


def commuter(*more):
    """Return a predictor of its own for the commuter, updated with some fixes."""
    predictor = copy.deepcopy(_fitted())
    for fixes in more:
        predictor.update(fixes)
    return predictor
