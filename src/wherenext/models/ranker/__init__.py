"""The default model: a log-linear first stage, corrected by a network and boosted trees."""

from wherenext.models.ranker.model import Ranker

__all__ = ["Ranker"]
