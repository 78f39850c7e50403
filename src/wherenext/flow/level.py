"""How busy everybody is against what is usual: lately, in this weather, and on holidays.

Each series here has a value for every hour before the forecast, the latest first, in whole days.
"""

import functools
import itertools

import numpy as np

from wherenext.arrays import Flags, Floats
from wherenext.flow.slots import fading

#: The level is a mixture, in sixths, of the recent rates with these half-lives in days.
_HALF_LIVES_DAYS = np.array([0.2, 1.0, 3.0, 10.0, 30.0])
_PARTS = 6
_REHEARSED_DAYS = 120
#: Days further ahead than this all get the same level.
FURTHEST_DAYS = 14
#: Weather and holidays are judged against the level of their own fortnight.
_FORTNIGHT_H = 14 * 24
_WEATHER_ROUNDS = 4
#: How much a holiday is like a working day, until holidays have been seen. It counts as one.
_WORKED_PRIOR = 0.35


@functools.cache
def _mixtures() -> Floats:
    rates = len(_HALF_LIVES_DAYS)
    picks = itertools.combinations_with_replacement(range(rates), _PARTS)
    return np.array([np.bincount(pick, minlength=rates) for pick in picks]) / _PARTS


class Level:
    """Forecasts the multiple of the usual rate, with the mixtures that would have done best."""

    def __init__(self, came: Floats, usual: Floats) -> None:
        by_day = np.stack([came, usual]).reshape(2, -1, 24)
        days = by_day.shape[1]
        self._came, self._usual = by_day.sum(axis=2)
        within_day = 0.5 ** ((np.arange(24)[:, None] + 0.5) / 24 / _HALF_LIVES_DAYS)
        lately = by_day @ within_day
        for day in range(days - 2, -1, -1):
            lately[:, day] += lately[:, day + 1] * 0.5 ** (1 / _HALF_LIVES_DAYS)
        self._rates = ((lately[0] + 0.5) / (lately[1] + 0.5))[:_REHEARSED_DAYS]

    def made(self, days_ahead: int) -> Floats:
        """Return the level for so many whole days on, as forecast now, a day ago, and so on."""
        lead = days_ahead + 1
        levels = self._rates @ _mixtures().T
        days = max(len(levels) - lead, 0)
        came, expected = self._came[:days, None], levels[lead:] * self._usual[:days, None] + 1e-9
        deviance = 2 * (came * np.log(came.clip(1e-9) / expected) - came + expected)
        weight = fading(np.arange(days, dtype=np.float64))
        loss = weight @ deviance
        noise = max(loss.min() / max(weight.sum(), 1), 1)  # days vary more than Poisson counts do
        belief = np.exp((loss.min() - loss) / (2 * noise))
        return np.asarray(levels @ belief / belief.sum())


def _locally(came: Floats, usual: Floats) -> Floats:
    """Return the ratio of two series over each hour's fortnight."""
    fortnight = np.arange(len(came)) // _FORTNIGHT_H
    return np.asarray(
        (np.bincount(fortnight, came) / (np.bincount(fortnight, usual) + 1e-9))[fortnight]
    )


def worked_share(came: Floats, off: Floats, working: Floats, is_holiday: Flags) -> float:
    """Return where holidays lie, from 0 like a weekend to 1 like a working day."""
    level = _locally(came * ~is_holiday, off * ~is_holiday)[is_holiday]
    gap, above = level * (working - off)[is_holiday], came[is_holiday] - level * off[is_holiday]
    seen = np.clip(above @ gap / (gap @ gap + 1e-9), 0, 1)
    holidays = np.count_nonzero(level) / 24
    return float((holidays * seen + _WORKED_PRIOR) / (holidays + 1))


def weather_effects(came: Floats, usual: Floats, weather: Floats) -> Floats:
    """Fit the log of the rate to the weather's columns, which are scaled to matter by about 0.1.

    This is Poisson regression with a level for each fortnight, so seasons do not pass for weather.
    """
    effects = np.zeros(weather.shape[1])
    for _ in range(_WEATHER_ROUNDS):
        expected = usual * np.exp(weather @ effects)
        expected *= _locally(came, expected)
        unusual = weather - np.column_stack(
            [_locally(expected * one, expected) for one in weather.T]
        )
        surprise, daily = (
            series.reshape(-1, 24).sum(axis=1) for series in (came - expected, expected)
        )
        prior = max(np.mean(surprise**2 / (daily + 1)), 1) / 0.1**2
        curvature = unusual.T @ (unusual * expected[:, None]) + prior * np.eye(len(effects))
        effects += np.linalg.solve(curvature, unusual.T @ (came - expected) - prior * effects)
    return effects
