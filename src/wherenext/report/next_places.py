"""A person's next places, without giving away where a few other people go."""

import re
from typing import Any

import polars as pl

from wherenext.prediction.predictor import Predictor
from wherenext.report.busy_sites import MIN_PEOPLE
from wherenext.report.person import Person, title

LISTED = 5

#: Reasons that count other people's visits. A person's friends may be a single one.
_OF_FRIENDS, _OF_OTHERS = re.compile("friend"), re.compile("friend|everybody|others")
_WITHHELD = {
    "place": None,
    "title": "A place new to them",
    "lat": None,
    "lon": None,
    "reasons": [f"not named, as fewer than {MIN_PEOPLE} people have been there"],
}


def next_places(predictor: Predictor, visits: pl.DataFrame, person: Person) -> dict[str, Any]:
    """Return the predictor's answer, with a `title` for each place and the rare ones withheld."""
    answer = predictor.answer(person.user, top=LISTED, explain=True)
    listed = [entry for entry in answer["places"] if entry["probability"] > 0]
    at_listed = visits.filter(pl.col("place").is_in([entry["place"] for entry in listed]))
    visitors = dict(at_listed.group_by("place").agg(pl.col("user").n_unique()).iter_rows())

    def shown(entry: dict[str, Any]) -> dict[str, Any]:
        place = entry["place"]
        is_public = visitors.get(place, 0) >= MIN_PEOPLE
        if not is_public and place not in person.titles:
            return {"rank": entry["rank"], "probability": entry["probability"], **_WITHHELD}
        private = _OF_FRIENDS if is_public else _OF_OTHERS
        return entry | {
            "title": person.titles.get(place) or title(place, entry["name"]),
            "reasons": [reason for reason in entry["reasons"] if not private.search(reason)],
        }

    return answer | {"places": [shown(entry) for entry in listed]}
