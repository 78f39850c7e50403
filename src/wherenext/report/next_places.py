"""Where a person goes next, as a list that adds up to 100%."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from wherenext.prediction.predictor import Predictor
from wherenext.query import NextQuery
from wherenext.report.person import Person, called

LISTED = 5
#: A less likely place is left to the rest, unless it is the first.
_WORTH_LISTING = 0.01


class Share(NamedTuple):
    """A probability, and the whole percent that stands for it in a list."""

    probability: float
    percent: int

    def __str__(self) -> str:
        if 0 < self.probability < 1 and self.percent in (0, 100):
            return ">99%" if self.percent else "<1%"
        return f"{self.percent}%"


@dataclass(frozen=True)
class NextPlaces:
    """A predictor's answer, in parts that do not overlap.

    Attributes:
        listed: The answer's places, each with what it is `called`, its `share` and `is_new`.
        new: Any place that is not listed, and that the person has never visited.
        known: Any other place that is not listed.
    """

    answer: dict[str, Any]
    listed: list[dict[str, Any]]
    new: Share
    known: Share

    @property
    def as_of(self) -> datetime:
        moment: datetime = self.answer["as_of"]
        return moment

    @property
    def is_new_likeliest(self) -> bool:
        rival = self.listed[0]["share"] if self.listed else self.known
        return bool(self.new.probability > rival.probability)


def next_places(predictor: Predictor, person: Person, now: datetime | None) -> NextPlaces:
    """Ask the predictor. A page gets passed on, so it says nothing of friends."""
    answer = predictor.reasoned_answer(person.user, NextQuery(top=LISTED, explain=True, now=now))
    places = [
        place | called(place) | {"is_new": place["place"] not in person.titles}
        for place in answer["places"]
        if place["probability"] >= _WORTH_LISTING or (place["rank"] == 1 and place["probability"])
    ]
    chances = [place["probability"] for place in places]
    rest = max(1 - sum(chances), 0)
    listed_new = sum(place["probability"] for place in places if place["is_new"])
    new = min(max(answer["somewhere_new"] - listed_new, 0), rest)
    *shares, new_share, known_share = in_whole_percents([*chances, new, rest - new])
    for place, share in zip(places, shares, strict=True):
        reasons = [str(reason) for reason in place["reasons"] if reason.whose != "friends"]
        place |= {"share": share, "reasons": reasons}
    return NextPlaces(answer, places, new_share, known_share)


def in_whole_percents(probabilities: Sequence[float]) -> list[Share]:
    """Round parts of 1 so that they add up to 100: the largest remainders are rounded up."""
    exact = np.round(probabilities, 9)
    percents, remainders = np.divmod(100 * exact, 1)
    percents[np.argsort(-remainders, kind="stable")[: 100 - int(percents.sum())]] += 1
    return list(map(Share, exact.tolist(), percents.astype(int).tolist()))
