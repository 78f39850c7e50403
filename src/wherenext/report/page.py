"""Gathers what a page says about a person, for a file or for the service."""

import calendar
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

from wherenext.errors import UnknownUserError
from wherenext.files import PathLike, check_no_model, replacing
from wherenext.models.base import Model
from wherenext.prediction.predictor import Predictor
from wherenext.report import accuracy, busy_sites, layout, predictability, street_map, week
from wherenext.report.appraisal import Appraisal, appraise
from wherenext.report.next_places import NextPlaces, next_places
from wherenext.report.person import Person
from wherenext.report.plan import PlannedDay, plan_days
from wherenext.report.wording import TimeWords

#: With fewer visits, or visits on fewer days, the headline is that the history is thin.
ENOUGH_VISITS, ENOUGH_DAYS = 30, 7
#: A history that ended longer ago is old, and that is the headline.
OLD = timedelta(days=7)

_COLOURS = 7  # as many as page.css has
_LIMITS = {
    "min_targets": accuracy.MIN_TARGETS,
    "max_visits_each": accuracy.MAX_VISITS_EACH,
    "min_visits": predictability.MIN_VISITS,
    "nearby_km": busy_sites.NEARBY_M // 1000,
    "few_days": week.FEW_DAYS,
}


@dataclass(frozen=True, repr=False)
class Report:
    """What a page says.

    Attributes:
        age: How long before the page was made the history ended, if it is old.
        appraisal: None while the service is still working it out.
    """

    person: Person
    model: Model
    min_people: int
    ahead: NextPlaces
    days: list[PlannedDay]
    age: timedelta | None
    appraisal: Appraisal | None = None
    tiles: str = street_map.OPENSTREETMAP
    simulated: bool = False

    def __repr__(self) -> str:
        return f"Report({self.person.user!r}, {self.model.name})"

    @property
    def tomorrow(self) -> date:
        return self.person.day_after(self.ahead.as_of)

    def save(self, path: PathLike) -> None:
        """Write the page, readable by its owner only."""
        page = self.to_html()
        check_no_model(path)
        with replacing(path) as stream:
            stream.write(page.encode())

    def to_html(self) -> str:
        """Return the page, with its scripts, styles and data inside it."""
        title = f"Where next: {self.person.user}{' (simulated)' * self.simulated}"
        return layout.framed(self.content(is_live=False), title, self.tiles)

    def content(self, *, is_live: bool) -> str:
        """Return the parts of the page. The live page's have buttons to edit places."""
        person, usual = self.person, week.usual_week(self.person)
        colours = self._colours(usual)
        layers = street_map.layers(person, self.ahead, colours)
        if is_live:
            _add_names(layers["places"], person)
        tile_host = urlsplit(self.tiles).hostname or ""
        return layout.render(
            "content.html",
            **vars(self),
            is_live=is_live,
            is_thin=person.visits.height < ENOUGH_VISITS or person.days < ENOUGH_DAYS,
            has_map=any(place["at"] for place in layers["places"]),
            tomorrow=self.tomorrow,
            times=TimeWords(person.zone, self.ahead.as_of),
            week=usual,
            weekdays=list(calendar.day_name),
            colours=colours,
            layers=layers,
            tile_host=tile_host,
            is_openstreetmap=f".{tile_host}".endswith(".openstreetmap.org"),
            limits=_LIMITS,
        )

    def _colours(self, usual: week.Week) -> dict[str, int]:
        """Give a colour to home, work, and the places that fill most of the charts."""
        hours = Counter[str | None]()
        for block in usual.blocks.values():
            hours[block.place] += block.hours * min(block.days_there, week.FEW_DAYS)
        planned = [stretch.place for day in self.days for stretch in day.stretches]
        labelled = self.person.places.drop_nulls("label").sort("label")["place"]
        listed = [place["place"] for place in self.ahead.listed]
        wanted = [*labelled, *listed[:1], *planned, *dict(hours.most_common()), *listed]
        own = [place for place in dict.fromkeys(wanted) if place in self.person.titles]
        return {place: number for number, place in enumerate(own[:_COLOURS])}


def build(
    predictor: Predictor,
    user: str | None = None,
    *,
    tiles: str = street_map.OPENSTREETMAP,
    simulated: bool = False,
) -> Report:
    """Work out a report, as of when the person was last seen. The predictor is left as it is.

    Args:
        user: Whom to report on. By default, the person with the most visits.
        tiles: Where the street map comes from, if the reader asks for one.
        simulated: Say on the page that the data is made up.
    """
    street_map.tile_origin(tiles)  # a bad address is refused before the long work
    if not predictor.visit_count:
        raise UnknownUserError("The model holds no visits to report on. Add some, or refit.")
    chosen = predictor.diary.visits["user"].mode().min() if user is None else user
    page = sketch(predictor, str(chosen))
    return replace(
        page,
        appraisal=appraise(predictor, page.person, page.tomorrow),
        age=None if simulated else page.age,
        tiles=tiles,
        simulated=simulated,
    )


def sketch(predictor: Predictor, user: str, now: datetime | None = None) -> Report:
    """Work out all but the appraisal, in a time that follows this person's history alone.

    The page is as of `now`, unless the person was last seen too long before to say anything of it.
    """
    person, made, is_stale = Person.of(predictor, user), now or datetime.now(UTC), False
    ahead = next_places(predictor, person, now)
    if now is not None and ahead.answer["status"] in ("stale", "unknown"):
        now, is_stale = None, ahead.answer["status"] == "stale"
        ahead = next_places(predictor, person, None)
    age = made - ahead.as_of
    return Report(
        person=person,
        model=predictor.model,
        min_people=predictor.context.min_people,
        ahead=ahead,
        days=plan_days(predictor, person, now, ahead.as_of),
        age=age if is_stale or age > OLD else None,
    )


def _add_names(places: list[dict[str, Any]], person: Person) -> None:
    """Add what the form that edits a place starts from. Titles may have been shortened."""
    names = dict(person.places.select("place", "name").iter_rows())
    for place in places:
        place["name"] = names.get(place["id"])
