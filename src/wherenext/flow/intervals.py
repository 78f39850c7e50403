"""80% intervals, from a negative binomial whose variance is mean + dispersion x mean squared."""

import functools

import numpy as np

from wherenext.arrays import Floats, Ints

_TAIL = 0.1
_DISPERSIONS = 2.0 ** np.arange(-9, 1.1, 0.5)
#: With little to go by, the dispersion stays within a few doublings of this.
_USUAL_DISPERSION = 0.125
#: Quieter bins say next to nothing of the dispersion.
_LEAST_TELLING_MEAN = 0.5
#: Bounds are tabulated for means from the least up, at so many steps for each factor of e.
_LEAST_MEAN, _STEPS = 0.05, 400


def find_dispersion(expected: Floats, came: Floats) -> float:
    """Return the likeliest dispersion of some counts."""
    from scipy.special import gammaln

    is_telling = expected >= _LEAST_TELLING_MEAN
    mean, count, size = expected[is_telling], came[is_telling], 1 / _DISPERSIONS[:, None]
    counts, times = np.unique(count, return_counts=True)
    likelihood = (gammaln(counts + size) - gammaln(size) - counts * np.log(size)) @ times
    likelihood -= ((size + count) * np.log1p(mean / size)).sum(axis=1)
    likelihood -= np.log(_DISPERSIONS / _USUAL_DISPERSION) ** 2 / 2
    return float(_DISPERSIONS[likelihood.argmax()])


def bounds(expected: Floats, dispersion: float) -> tuple[Ints, Ints]:
    """Return the least and the most to expect, both included."""
    step = np.rint(_STEPS * np.log(np.maximum(expected / _LEAST_MEAN, 1))).astype(np.int64)
    low, high = _table(dispersion, int(step.max(initial=0)) // _STEPS + 1)
    return low[step], high[step]


@functools.lru_cache(maxsize=64)
def _table(dispersion: float, factors_of_e: int) -> tuple[Ints, Ints]:
    """A count is inside if the middle of its own probability is, so that 80% holds on average.

    Plain quantiles of whole numbers would cover about 90% of the counts around 5.
    """
    from scipy.special import betainc

    mean = _LEAST_MEAN * np.exp(np.arange(factors_of_e * _STEPS) / _STEPS)
    size, chance = 1 / dispersion, 1 / (1 + dispersion * mean)

    def first_beyond(share: float) -> Ints:
        low, high = np.zeros(len(mean), np.int64), np.ceil(4 * mean + 4).astype(np.int64)
        while (low < high).any():
            count = (low + high) // 2
            below = np.where(count > 0, betainc(size, count.clip(1), chance), 0)
            is_beyond = (below + betainc(size, count + 1, chance)) / 2 > share
            low, high = np.where(is_beyond, low, count + 1), np.where(is_beyond, count, high)
        return low

    return first_beyond(_TAIL), first_beyond(1 - _TAIL) - 1
