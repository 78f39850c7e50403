"""The facts behind reasons, counted afresh from the visits that a query knows.

Signals are smoothed and weighted, so they choose the reasons and are not quoted in them.
"""

import math
from functools import cached_property

import numpy as np

from wherenext.arrays import NONE, Flags
from wherenext.calendars import read_clocks
from wherenext.localtime import HOUR_S
from wherenext.prediction.reasons import Reason
from wherenext.signals.needs import Batch
from wherenext.signals.trip import trips_alike
from wherenext.signals.weather import WET_MM_H
from wherenext.signals.world import World

_WEEKS, _HOURS = 8, 3
_AHEAD = 0.5  # as `trip_turn`: within 60 degrees of the heading
#: A weekday is worth naming if the place is visited this much more often then than on other days.
_WEEKDAY_LIFT = 2


class Facts:
    """One query's past. Each method gives a reason for a row of the batch, if there is one."""

    def __init__(self, batch: Batch, world: World, query: int) -> None:
        self._batch, self._world, self._query = batch, world, batch.queries.take(query)
        self._number = query
        self._past = batch.timeline.take(slice(self._query.first, self._query.row))

    def frequency(self, row: int) -> Reason | None:
        count = int(self._is_there(row).sum())
        return Reason("frequency", {"count": count}) if count else None

    def recency(self, row: int) -> Reason | None:
        visits = np.flatnonzero(self._is_there(row))
        if not len(visits):
            return None
        if visits[-1] == len(self._past.place) - 1:
            return Reason("current", {})
        left = self._past.last_known(visits[-1:])[0]
        return Reason("recency", {"seconds": max(float(self._query.now - left), 0.0)})

    def sequence(self, row: int) -> Reason | None:
        left_here = self._past.place[:-1] == self._past.place[-1:]
        return _share("sequence", self._is_there(row)[1:], left_here, least_total=1)

    def weekday(self, row: int) -> Reason | None:
        if not self._is_there(row).any():
            return None
        clocks, then = self._clocks
        days_ago = then["day"] - np.unique(clocks["day"][self._is_there(row)])
        weeks = min(int(then["day"] - clocks["day"][0]) // 7, _WEEKS)
        days_ago = days_ago[(days_ago > 0) & (days_ago <= 7 * weeks)]
        count = int((days_ago % 7 == 0).sum())
        if count >= max(2, weeks / 2) and 6 * count >= _WEEKDAY_LIFT * (len(days_ago) - count):
            figures = {"count": count, "total": weeks, "weekday": int(then["weekday"])}
            return Reason("weekday", figures)
        return None

    def hours(self, row: int) -> Reason | None:
        if not self._is_there(row).any():
            return None
        clocks, then = self._clocks
        first_hour = int(then["hour"] - (not math.isnan(self._query.at))) % 24
        is_then = (clocks["hour"] - first_hour) % 24 < _HOURS
        return _share(
            "hours",
            self._is_there(row),
            is_then & (clocks["day_off"] == then["day_off"]),
            first_hour=first_hour,
            last_hour=(first_hour + _HOURS) % 24,
            day_off=bool(then["day_off"]),
        )

    def trip(self, row: int) -> Reason | None:
        """Count the earlier trips that came by here this way, or else say how near the place is."""
        timeline, last, now = self._batch.timeline, int(self._query.row) - 1, float(self._query.now)
        if not self._signal(row, "trip_km"):
            return None
        came_by = trips_alike(timeline, int(self._query.first), last, now)
        metres = 1000 * self._signal(row, "trip_km_left")
        is_ahead = self._signal(row, "trip_turn") < _AHEAD
        ahead = Reason("ahead", {"metres": metres}) if is_ahead else None
        return _share("route", self._is_there(row)[1:], came_by) or ahead

    def distance(self, row: int) -> Reason | None:
        metres = 1000 * self._signal(row, "km") * (not self._signal(row, "trip_km") > 0)
        return Reason("distance", {"metres": metres}) if metres >= 5 else None

    def category(self, row: int) -> Reason | None:
        kinds = self._past.category[self._is_there(row)]
        if not len(kinds):
            kinds = self._world.around.crowd.category[self._batch.place[[row]]]
        kinds = kinds[kinds != NONE]
        if not len(kinds):
            return None
        return _share("category", self._past.category == kinds[-1], self._past.place != NONE)

    def weather(self, row: int) -> Reason | None:
        calendar, rain_now = self._world.around.calendar, self._signal(row, "rain_mm_h")
        if math.isnan(rain_now) or not len(calendar.rain_mm_h):
            return None
        reading = np.searchsorted(calendar.weather_start, self._past.start, side="right") - 1
        is_covered = (reading >= 0) & (self._past.start < calendar.weather_end[reading])
        rain, is_wet = calendar.rain_mm_h[reading], rain_now >= WET_MM_H
        is_alike = rain >= WET_MM_H if is_wet else rain < WET_MM_H
        return _share("weather", self._is_there(row), is_covered & is_alike, is_wet=is_wet)

    def crowd(self, row: int) -> Reason | None:
        count, people = (int(self._signal(row, name)) for name in ("crowd_visits", "crowd_people"))
        if people < 2 or not self._is_open(row):
            return None
        return Reason("crowd", {"count": count, "people": people}, "everybody")

    def friends(self, row: int) -> Reason | None:
        count = int(self._signal(row, "friend_visits"))
        if not count or not self._is_open(row):
            return None
        return Reason("friends", {"count": count}, "friends")

    def _is_there(self, row: int) -> Flags:
        return np.asarray(self._past.place == self._batch.place[row])

    def _is_open(self, row: int) -> bool:
        openings = self._world.around.openings
        return bool(openings.are_open(self._batch.place[[row]], int(self._query.day))[0])

    def _signal(self, row: int, name: str) -> float:
        column = self._batch.columns.get(name)
        return math.nan if column is None else float(self._batch.values[row, column])

    @cached_property
    def _clocks(self) -> tuple[np.ndarray, np.void]:
        """The local time of each visit, and that of the next one or of setting out for it."""
        first_row = int(self._batch.starts[self._number])
        to_go_s = np.nan_to_num(self._signal(first_row, "hours_to_go")) * HOUR_S
        then = self._query.now + to_go_s if math.isnan(self._query.at) else self._query.at
        zones = np.append(self._past.zone, self._past.zone[-1])
        clocks = read_clocks(self._world.around.calendar, zones, np.append(self._past.start, then))
        return clocks[:-1], clocks[-1]


def _share(
    kind: str, is_hit: Flags, among: Flags, least_total: int = 2, **figures: object
) -> Reason | None:
    """Count the hits among some visits. With none, or too few to compare, there is no reason."""
    count, total = int((is_hit & among).sum()), int(among.sum())
    if count == 0 or total < least_total:
        return None
    return Reason(kind, {"count": count, "total": total, **figures})
