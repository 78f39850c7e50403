"""Made-up people whose true places and visits are known, for demos, tests and benchmarks."""

from wherenext.simulate.checkins import simulate_checkins
from wherenext.simulate.town import Score, Town, simulate
from wherenext.simulate.tracking import reported

__all__ = ["Score", "Town", "reported", "simulate", "simulate_checkins"]
