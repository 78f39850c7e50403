"""A person's next places, each with a title."""

from typing import Any

from wherenext.gazetteer import title
from wherenext.prediction.predictor import Predictor
from wherenext.query import NextQuery
from wherenext.report.person import Person

LISTED = 5


def next_places(predictor: Predictor, person: Person) -> dict[str, Any]:
    """Return the predictor's answer. A page gets passed on, so it says nothing of friends."""
    answer = predictor.reasoned_answer(person.user, NextQuery(top=LISTED, explain=True))
    listed = [
        entry
        | {
            "title": title(entry),
            "reasons": [str(reason) for reason in entry["reasons"] if reason.whose != "friends"],
        }
        for entry in answer["places"]
        if entry["probability"] > 0
    ]
    return answer | {"places": listed}
