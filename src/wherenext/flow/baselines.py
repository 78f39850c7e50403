"""The two simple forecasts that a backtest compares with. Both keep to local time."""

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.flow.arrivals import Arrivals, Events
from wherenext.localtime import DAY_S, HOUR_S, WEEK_S

_WEEK_H = WEEK_S // HOUR_S
_WEEKS, _LEVEL_HALF_LIFE_DAYS, _PROFILE_PRIOR = 26, 14.0, 20.0


def same_hour(arrivals: Arrivals, past: Events, streams: Ints, origin: float) -> Floats:
    """Return each stream's mean count in the same hours of the earlier weeks."""
    weeks = min(max((origin - past.start[0]) // WEEK_S, 1), _WEEKS)
    began = arrivals.clocks(np.arange(arrivals.time_zone.max() + 1), np.array([origin]))[:, 0]
    since_h = _local_hours(past.clock) - _local_hours(began)[arrivals.time_zone[past.stream]]
    in_bin = (since_h % _WEEK_H // arrivals.settings.bin_hours).astype(np.int64)
    in_bin[since_h < -weeks * _WEEK_H] = arrivals.settings.bins
    return np.asarray(arrivals.tally(past.stream, in_bin, streams, arrivals.settings.bins) / weeks)


def level_by_profile(arrivals: Arrivals, past: Events, streams: Ints, origin: float) -> Floats:
    """Return each stream's recent arrivals a day, spread as its own hours have been.

    Everybody's hours stand in for those of a stream with few arrivals.
    """
    settings, age_days = arrivals.settings, (origin - past.start) / DAY_S
    recent = np.bincount(past.stream, 0.5 ** (age_days / _LEVEL_HALF_LIFE_DAYS))[streams]
    days = np.sum(0.5 ** ((np.arange(np.ceil(age_days[0])) + 0.5) / _LEVEL_HALF_LIFE_DAYS))
    hour = past.clock["hour"].astype(np.int64)
    profile = arrivals.tally(past.stream, hour, streams, 24)
    profile += _PROFILE_PRIOR * np.bincount(hour, minlength=24) / len(hour)
    profile *= (recent / days / profile.sum(axis=1))[:, None]
    midpoints = origin + (np.arange(settings.hours) + 0.5) * HOUR_S
    ahead = arrivals.clocks(np.arange(arrivals.time_zone.max() + 1), midpoints)["hour"].astype(
        np.int64
    )
    hourly = np.take_along_axis(profile, ahead[arrivals.time_zone[streams]], axis=1)
    return np.asarray(hourly.reshape(len(streams), settings.bins, -1).sum(axis=2))


def _local_hours(clock: np.ndarray) -> Floats:
    return np.asarray(clock["day"] * 24 + clock["hour"])
