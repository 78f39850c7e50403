"""Everybody's arrivals together: their rhythm, and their level in each hour past and ahead."""

import math

import numpy as np
import polars as pl

from wherenext.arrays import Floats
from wherenext.flow import level
from wherenext.flow.arrivals import Arrivals, Events
from wherenext.flow.slots import SLOTS, Blur, Slotted, fading, nearness
from wherenext.localtime import HOUR_S
from wherenext.tables import seconds

_CROWD = Blur(0.3, 0.15, 0.005)
#: So many hours at the overall rate join every slot, so that none is impossible.
_PRIOR_H = 0.02
#: Weather that the table lacks is taken to be as it has lately been, by this half-life.
_WEATHER_DAYS = 10.0


class Pace:
    """What the arrivals up to the instant `known` say of the crowd.

    Attributes:
        rhythm: The usual arrivals an hour in each slot.
        worked: How much a holiday is like a working day.
        ahead: The multiple of the usual to expect in each hour from the origin.
        passed: The same for the hours before `known`, the latest first, as forecast at the time.
    """

    def __init__(
        self, arrivals: Arrivals, past: Events, by_slot: Floats, origin: float, known: float
    ) -> None:
        """`by_slot` sums the arrivals by their `fading` and the weight of their times."""
        self._arrivals, self._until = arrivals, math.ceil(known / HOUR_S) * HOUR_S
        came, usual = self._learn_usual(past, by_slot)
        if known < self._until:  # part of an hour says little, above all if times are rounded
            came[0] = usual[0] = 0
        self._forecast_level(came, usual, max(origin - self._until, 0) / HOUR_S)

    def _learn_usual(self, past: Events, by_slot: Floats) -> tuple[Floats, Floats]:
        """Return the arrivals in each past hour and the usual number, both weighted."""
        arrivals, age_h = self._arrivals, np.ceil((self._until - past.start) / HOUR_S)
        hours_ago = np.arange(24 * math.ceil(age_h[0] / 24)) + 0.5
        share = np.bincount(arrivals.time_zone[past.stream]) / len(past.stream)
        time_zones = np.flatnonzero(share)
        clocks = arrivals.clocks(time_zones, self._until - hours_ago * HOUR_S)
        times = arrivals.times(time_zones[:, None], clocks)
        share = np.outer(share[time_zones], hours_ago < max(age_h[0], 24))
        self.rhythm = _rhythm(by_slot, times, share * fading(hours_ago / 24))

        def pooled(by_time_zone: np.ndarray) -> Floats:
            return np.asarray((share * by_time_zone).sum(axis=0))

        # Streams seen only once stand for the arrivals in those not yet seen, which no row holds.
        returning = np.bincount(past.stream)[past.stream] > 1
        came = np.bincount(age_h.astype(np.int64) - 1, returning, len(hours_ago)).astype(np.float64)
        off, working = pooled(self.rhythm[times.slot]), pooled(self.rhythm[times.if_working])
        self.worked = level.worked_share(came, off, working, pooled(times.is_holiday) > 0.5)
        weight = pooled(times.weight)
        return came * weight, (off + self.worked * (working - off)) * weight

    def _forecast_level(self, came: Floats, usual: Floats, wait_h: float) -> None:
        hours, table = len(came), self._arrivals.weather
        hours_ahead = wait_h + np.arange(self._arrivals.settings.hours) + 0.5
        lifts = np.ones(hours + len(hours_ahead))
        if table.height:
            hours_on = np.concatenate([-0.5 - np.arange(hours), hours_ahead])
            weather = _weather(table, self._until, hours_on)
            lifts = np.exp(weather @ level.weather_effects(came, usual, weather[:hours]))
        forecaster = level.Level(came, usual * lifts[:hours])
        leads, lead = np.unique(hours_ahead // 24, return_inverse=True)
        leads = leads.astype(np.int64).clip(max=level.FURTHEST_DAYS)
        levels = np.array([forecaster.made(days) for days in leads])
        self.ahead = levels[lead, 0] * lifts[hours:]
        middle = len(leads) // 2
        then = np.repeat(levels[middle, leads[middle] + 1 :], 24)
        self.passed = then * lifts[: len(then)]


def _rhythm(by_slot: Floats, passed: Slotted, weight: Floats) -> Floats:
    exposure = np.bincount(passed.slot.ravel(), (weight * passed.weight).ravel(), SLOTS)
    near, assumed = nearness(_CROWD), _PRIOR_H * by_slot.sum() / exposure.sum()
    return np.asarray((by_slot @ near + assumed) / (exposure @ near + _PRIOR_H))


def _weather(table: pl.DataFrame, until: float, hours: Floats) -> Floats:
    """Return the rain and the warmth so many hours after an instant, against those of late."""
    rain = 3 * (24 * pl.col("rain_mm_h").clip(0)).log1p()
    readings = table.select(seconds("start"), seconds("end"), rain, pl.col("temperature_c") / 5)
    rows, instants = readings.to_numpy(), until + hours * HOUR_S
    rows = rows[(np.searchsorted(rows[:, 0], instants, "right") - 1).clip(0)]
    is_known = (
        np.isfinite(rows[:, 2:]) & ((rows[:, 0] <= instants) & (instants < rows[:, 1]))[:, None]
    )
    values = np.where(is_known, rows[:, 2:], 0)
    weight = is_known * np.where(hours < 0, 0.5 ** (np.abs(hours) / 24 / _WEATHER_DAYS), 0)[:, None]
    lately = (values * weight).sum(axis=0) / (weight.sum(axis=0) + 1e-300)
    return np.where(is_known, values - lately, 0)
