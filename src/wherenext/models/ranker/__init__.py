"""The default model: a log-linear first stage, corrected by boosted trees, then calibrated."""

from wherenext.models.ranker.model import Ranker

__all__ = ["Ranker"]
