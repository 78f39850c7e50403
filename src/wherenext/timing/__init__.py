"""When the next visit starts, and when the current one ends.

A wait is forecast from its precedents: the person's earlier waits that lasted at least as long as
this one has, weighted by how alike the circumstances were. `fit` learns what "alike" is worth.
"""

from wherenext.timing.arriving import schedule
from wherenext.timing.fitting import fit
from wherenext.timing.forecasting import Intervals, forecast
from wherenext.timing.reaching import chance_within
from wherenext.timing.weights import Weights

__all__ = ["Intervals", "Weights", "chance_within", "fit", "forecast", "schedule"]
