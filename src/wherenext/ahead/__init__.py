"""Whereabouts: where a person will be at given instants, up to a week ahead.

The replay proposes the places and says which is next. Earlier days then vote on each instant, and
a log-linear blend whose weights vary with the horizon turns the votes into probabilities,
which trees correct.
"""

from wherenext.ahead.blending import Blend, Chances, fit, locate

__all__ = ["Blend", "Chances", "fit", "locate"]
