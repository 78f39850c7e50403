"""Where a person will be for the rest of the day, and all through the next."""

import itertools
from collections import Counter
from datetime import date, datetime, timedelta
from operator import itemgetter
from statistics import fmean
from typing import NamedTuple

import polars as pl

from wherenext.errors import InputError
from wherenext.prediction.predictor import Predictor
from wherenext.report.person import Person

_STEP, _HOUR = timedelta(minutes=15), timedelta(hours=1)
_PLACES_A_STEP = 4
#: A change of place must gain this much probability, summed over its steps. Near ties flicker.
_CHANGE_COST = 0.5


class Stretch(NamedTuple):
    """A time in which one place is the likeliest. None is elsewhere, or on the way."""

    start: datetime
    end: datetime
    place: str | None
    probability: float


class PlannedDay(NamedTuple):
    """A local day: each place's chance in each hour that is still to come, and the stretches."""

    day: date
    hours: dict[datetime, dict[str | None, float]]
    stretches: list[Stretch]


def plan_days(
    predictor: Predictor, person: Person, now: datetime | None, as_of: datetime
) -> list[PlannedDay]:
    """Return today, unless it is nearly over, and tomorrow. Without stays there is no plan."""
    tomorrow = person.day_after(as_of)
    reach_h = (person.hours_of(tomorrow)[-1] - as_of) // _HOUR + 2
    try:
        rows = predictor.whereabouts(
            person.user, now=now, hours=reach_h, every=_STEP, top=_PLACES_A_STEP
        )
    except InputError:  # check-ins, or a model that does not say when
        return []
    steps: dict[datetime, dict[str | None, float]] = {}
    quarters = rows.sort("time", "rank").select(
        pl.col("time").dt.truncate(_STEP), "place", "probability"
    )
    for start, place, probability in quarters.iter_rows():
        chances = steps.setdefault(start, {})
        key = place if place in person.titles else None
        chances[key] = chances.get(key, 0) + probability
    days = (_planned(person, day, steps) for day in (tomorrow - timedelta(days=1), tomorrow))
    return [day for day in days if sum(map(bool, day.hours.values())) > 1]


def _planned(
    person: Person, day: date, steps: dict[datetime, dict[str | None, float]]
) -> PlannedDay:
    hours, starts = {}, []
    for hour in person.hours_of(day):
        within = [start for start in steps if hour <= start < hour + _HOUR]
        sums = Counter[str | None]()
        for start in within:
            sums.update(steps[start])
        hours[hour] = {place: total / len(within) for place, total in sums.most_common()}
        starts += within
    stretches = []
    likeliest = dict(zip(starts, steadied([steps[start] for start in starts]), strict=True))
    for place, group in itertools.groupby(starts, likeliest.get):
        run = list(group)
        if place is not None or len(run) > 2:  # a short way between two places goes unsaid
            chance = fmean(steps[start].get(place, 0) for start in run)
            stretches.append(Stretch(run[0], run[-1] + _STEP, place, chance))
    return PlannedDay(day, hours, stretches)


def steadied(steps: list[dict[str | None, float]]) -> list[str | None]:
    """Return a place for each step, so that their chances less the cost of changes are greatest."""
    places = dict.fromkeys(place for step in steps for place in step)
    paths: dict[str | None, tuple[float, list[str | None]]] = dict.fromkeys(places, (0, []))
    best: tuple[float, list[str | None]] = (0, [])
    for step in steps:
        changing = best[0] - _CHANGE_COST, best[1]
        for place, staying in paths.items():
            total, path = max(staying, changing, key=itemgetter(0))
            paths[place] = total + step.get(place, 0), [*path, place]
        best = max(paths.values(), key=itemgetter(0))
    return best[1]
