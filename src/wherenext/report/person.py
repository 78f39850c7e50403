"""One person's visits, places and routes, and what the page calls each place."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from typing import Any, cast

import polars as pl

from wherenext.calendars import latest_zones
from wherenext.gazetteer import title
from wherenext.prediction.predictor import Predictor

_LONGEST_TEXT = 100
_WORDS = ("title", "phrase", "note")
#: A category and a way, which may be missing, and a habit, whose only comma follows "once".
_DESCRIPTION = re.compile(
    r"(?:(.+?), )??(?:((?:next to|[\d,.]+ k?m) .+?), )?((?:once, )?[^,]*)", re.DOTALL
)


@dataclass(frozen=True)
class Person:
    """A copy of what the predictor holds of one person. It costs nothing for the others.

    Attributes:
        visits: In time order. The place is null where they have hidden it.
        places: As `list_places` gives them, each with what it is `called`.
        routes: As `routes_of` gives them.
    """

    user: str
    visits: pl.DataFrame
    places: pl.DataFrame
    routes: pl.DataFrame
    last_fix: datetime | None

    @classmethod
    def of(cls, predictor: Predictor, user: str) -> "Person":
        places = predictor.list_places(user, one_offs=True)
        is_shown = pl.col("place").is_in(places["place"].implode())
        visits = predictor.visits_of(user).with_columns(pl.when(is_shown).then("place"))
        words = [called(place) for place in places.iter_rows(named=True)]
        places = places.hstack(pl.DataFrame(words, dict.fromkeys(_WORDS, pl.String)))
        return cls(user, visits, places, predictor.routes_of(user), predictor.presence(user)[1])

    @cached_property
    def titles(self) -> dict[str, str]:
        """What to call each place."""
        return dict(self.places.select("place", "title").iter_rows())

    def phrase(self, place: str) -> str:
        """What to call a place within a sentence."""
        return str(self.places.filter(place=place)["phrase"].item())

    @property
    def last_place(self) -> str | None:
        return cast(str | None, self.visits["place"][-1])

    @property
    def span(self) -> tuple[datetime, datetime]:
        """When the first and the last visit start."""
        return self.visits["start"][0], self.visits["start"][-1]

    @cached_property
    def days(self) -> int:
        """On how many local days a visit starts."""
        return len({start.astimezone(self.zone).date() for start in self.visits["start"]})

    @cached_property
    def position(self) -> tuple[float, float] | None:
        """The latitude and longitude of the latest place that has them."""
        located = self.places.drop_nulls("lat").sort("last_visit", "place")
        return cast(tuple[float, float], located["lat", "lon"].row(-1)) if located.height else None

    @cached_property
    def zone(self) -> tzinfo:
        """The time zone of the latest visit that tells one."""
        return latest_zones(self.visits).get(self.user, UTC)

    def day_after(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date() + timedelta(days=1)

    def hours_of(self, day: date) -> list[datetime]:
        """Return the start of each hour of a local day. A change of clocks makes 23 or 25."""
        first, stop = (
            datetime.combine(one, time(), self.zone).astimezone(UTC)
            for one in (day, day + timedelta(days=1))
        )
        hour = timedelta(hours=1)
        return [first + number * hour for number in range((stop - first) // hour)]


def called(place: Mapping[str, Any]) -> dict[str, str]:
    """Return a short `title` for a place, its `phrase` within a sentence, and a `note`.

    A place that has only a description is called after the first part of that.
    """
    heading, note = title(place), place["description"] or ""
    phrase = heading
    if heading[1:] == note[1:] and (parts := _DESCRIPTION.fullmatch(note)):
        category, way, habit = parts.groups()
        if category:
            heading, phrase, note = category, category, note.removeprefix(f"{category}, ")
        elif way:
            heading, phrase, note = heading[: len(way)], f"the place {way}", habit
        else:
            if habit.startswith("not "):
                phrase, note = f"a place {habit}", ""
            elif place["lat"] is None:
                phrase, note = f"the place visited {habit}", ""
            else:  # the others are told from this one
                phrase = "the most visited place"
            heading = phrase[0].upper() + phrase[1:]
    return dict(zip(_WORDS, map(shortened, (heading, phrase, note)), strict=True))


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
