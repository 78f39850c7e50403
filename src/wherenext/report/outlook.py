"""A person's next places, without giving away where a few other people go."""

from typing import Any

import polars as pl

from wherenext.prediction.predictor import Predictor
from wherenext.report.crowd import MIN_PEOPLE
from wherenext.report.person import Person

LISTED = 5

_WITHHELD = {
    "place": None,
    "title": "A place new to them",
    "lat": None,
    "lon": None,
    "reasons": [f"not named, as fewer than {MIN_PEOPLE} people have been there"],
}


def outlook(predictor: Predictor, visits: pl.DataFrame, person: Person) -> dict[str, Any]:
    """Return the predictor's answer, with a `title` for each place and the rare ones withheld."""
    answer = predictor.answer(person.user, top=LISTED, explain=True)
    listed = [entry for entry in answer["places"] if entry["probability"] > 0]
    at_listed = visits.filter(pl.col("place").is_in([entry["place"] for entry in listed]))
    visitors = dict(at_listed.group_by("place").agg(pl.col("user").n_unique()).iter_rows())

    def shown(entry: dict[str, Any]) -> dict[str, Any]:
        place = entry["place"]
        if place in person.titles or visitors.get(place, 0) >= MIN_PEOPLE:
            return entry | {"title": person.titles.get(place) or entry["name"] or place}
        return {"rank": entry["rank"], "probability": entry["probability"], **_WITHHELD}

    return answer | {"places": [shown(entry) for entry in listed]}
