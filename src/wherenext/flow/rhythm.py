"""A stream's rhythm starts as the crowd's, and gets as sharp as its own arrivals can bear."""

from typing import Any

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.flow.slots import SLOTS, Blur, nearness

#: Each stage refines the one before, which counts for a prior number of arrivals.
_STAGES = (Blur(1.2, 0.7, 0.1), Blur(0.3, 1.0, 0.0), Blur(0.7, 0.0, 0.0))
_USUAL_PRIORS, _OTHER_PRIORS = (0.3, 1.0, 3.0), (0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
#: The gain in log likelihood that another prior needs.
_EVIDENCE = 3.0


def lift(seen: Any, mix: Floats, slots: Ints, priors: Floats) -> Floats:
    """Return how much busier some streams are in these slots than the crowd's rhythm implies.

    `seen` is a table of their arrivals by slot, and `mix` is each slot's share of all.
    """
    lifts = np.ones((seen.shape[0], len(slots)))
    for blur, prior in zip(_STAGES, priors, strict=True):
        near = nearness(blur)[:, slots]
        implied = lifts * np.outer(seen.sum(axis=1), mix @ near)
        lifts *= (seen @ near + prior) / (implied + prior)
    return lifts


def choose_priors(earlier: Floats, later: Floats, mix: Floats, later_mix: Floats) -> Floats:
    """Return the priors by which some streams' earlier arrivals best foretell their later slots.

    Regulars make a quiet venue's rhythm sharp, where a busy station's peaks are mostly noise.
    """
    lifts, priors, came = np.ones((len(earlier), SLOTS)), [], np.nonzero(later)
    for blur, usual in zip(_STAGES, _USUAL_PRIORS, strict=True):
        near = nearness(blur)
        seen, implied = earlier @ near, lifts * np.outer(earlier.sum(axis=1), mix @ near)
        tried = {prior: lifts * (seen + prior) / (implied + prior) for prior in _OTHER_PRIORS}
        likelihood = {
            prior: later[came] @ np.log(trial[came])
            - later.sum(axis=1) @ np.log(trial @ later_mix + 1e-9)
            + _EVIDENCE * (prior == usual)
            for prior, trial in tried.items()
        }
        priors.append(max(likelihood, key=likelihood.__getitem__))
        lifts = tried[priors[-1]]
    return np.array(priors)
