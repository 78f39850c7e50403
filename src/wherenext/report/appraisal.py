"""The slow part of a page: how far to trust the model, and where the crowd goes."""

from dataclasses import dataclass
from datetime import date

from wherenext.prediction.predictor import Predictor
from wherenext.report.accuracy import Accuracy, assess
from wherenext.report.busy_sites import BusySites, busiest
from wherenext.report.person import Person
from wherenext.report.predictability import Predictability, measure


@dataclass(frozen=True)
class Appraisal:
    """Each part is None with too little data."""

    accuracy: Accuracy | None = None
    predictability: Predictability | None = None
    busy: BusySites | None = None
    has_failed: bool = False  # the live page goes on without it


def appraise(predictor: Predictor, person: Person, day: date) -> Appraisal:
    """Score a fresh fit, and forecast flow for a local day. This reads everybody's visits."""
    return Appraisal(
        assess(predictor, person.user),
        measure(person.visits["place"].to_list()),
        busiest(predictor, person, day),
    )
