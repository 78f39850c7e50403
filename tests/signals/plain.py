"""Messy visits as plain Python values, and what a query knows of them. No kernel runs here."""

import functools
import itertools
import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

import holidays
import numpy as np

HOUR, DAY = 3600, 86400
BEGINNING = datetime(2024, 2, 20, tzinfo=UTC).timestamp()  # summer time and Easter lie ahead
CITIES = {"Europe/Berlin": (52.52, 13.40), "America/New_York": (40.73, -73.99)}
HOLIDAYS = {"Europe/Berlin": holidays.DE(), "America/New_York": holidays.US()}
FRIENDSHIPS = [("0", "1"), ("0", "2"), ("1", "2"), ("3", "4"), ("0", "absent"), ("1", "absent")]


class Visit(NamedTuple):
    user: str
    place: str
    start: float
    end: float | None
    lat: float | None
    lon: float | None
    category: str | None
    zone: str | int  # without coordinates, an offset in minutes

    @property
    def left(self):
        return self.end or self.start

    @property
    def clock(self):
        return read_clock(self.zone, self.start)

    @property
    def is_shared(self):
        return not self.place.startswith(f"{self.user}:")


class Clock(NamedTuple):
    day: int
    hour: float
    weekday: int
    off: bool
    off_tomorrow: bool


@functools.cache
def read_clock(zone, instant):
    rules = ZoneInfo(zone) if zone in CITIES else timezone(timedelta(minutes=zone))
    local = datetime.fromtimestamp(instant, rules)
    days = local.date(), local.date() + timedelta(days=1)
    hour = local.hour + local.minute / 60 + (local.second + local.microsecond / 1e6) / HOUR
    off = [day.weekday() >= 5 or day in HOLIDAYS.get(zone, ()) for day in days]
    return Clock(local.toordinal(), hour, local.weekday(), *off)


def messy_visits(seed):
    """Stays and check-ins, repeats, ties, overlaps, journeys and missing values, by person."""
    random = np.random.default_rng(seed)
    zones = [list(CITIES)[number % 7 == 6] for number in range(140)]
    spots = [CITIES[zone] + random.normal(0, 0.004, 2) for zone in zones]
    visits = []
    for user, count in enumerate([330, 60, 60, 40, 40, 2]):
        start, number = BEGINNING + int(random.integers(9 * DAY)), 0
        for _ in range(count):
            if random.random() > 0.15:
                favourite = random.choice(4, p=[0.6, 0.2, 0.1, 0.1]) + 3 * (user > 2)
                number = int(favourite if random.random() < 0.6 else random.integers(len(spots)))
            place = f"{user}:own" if number == 1 else f"place-{number}"
            where = *map(float, spots[number] + random.normal(0, 1e-4, 2)), zones[number]
            if random.random() < 0.1 or number == 3:
                where = None, None, int(random.choice([0, 330]))
            lasts = int(random.lognormal(8.5, 1.2)) + 1 if random.random() < 0.7 else 0
            end = start + lasts if lasts else None
            category = f"kind-{number % 4}" if random.random() < 0.7 else None
            visits.append(Visit(str(user), place, start, end, *where[:2], category, where[2]))
            wait = random.choice([0, -lasts // 2, random.lognormal(8, 1.5)], p=[0.04, 0.04, 0.92])
            start += lasts + int(wait * (330 / count if wait > 0 else 1))
    return visits


def messy_weather(seed):
    """Temperature and rain for most days since 1970 that have visits."""
    random, first = np.random.default_rng(seed), int(BEGINNING // DAY)
    return {
        day: (random.choice([2.0, 14.0, 25.0, math.nan]), random.choice([0.0, 0.5, math.nan]))
        for day in range(first, first + 120)
        if random.random() < 0.9
    }


def log_hours(seconds):
    return math.nan if seconds is None else math.log(max(seconds, 0) / HOUR + 2 / 60)


def apart(hour, other):
    return min((hour - other) % 24, (other - hour) % 24)


def bell(distance, width):
    return (1 + (distance / width) ** 2 / 8) ** -4


def running_mean(values, least_rate, start=0.0):
    """The mean of the first few values, and then one that forgets at a steady rate."""
    for number, value in enumerate(values, start=1):
        start += max(least_rate, 1 / number) * (value - start)
    return start


def km(one, other):
    if None in (*one, *other):
        return math.nan
    (lat, lon), (other_lat, other_lon) = np.radians([one, other])
    chord = math.sin((lat - other_lat) / 2) ** 2
    chord += math.cos(lat) * math.cos(other_lat) * math.sin((lon - other_lon) / 2) ** 2
    return 2 * 6371.0088 * math.asin(math.sqrt(chord))


def latest(visits, place, *fields):
    """Return what the latest visit to a place that gave these fields said."""
    said = (tuple(getattr(one, name) for name in fields) for one in visits if one.place == place)
    return [(None,) * len(fields), *(values for values in said if None not in values)][-1]


@dataclass
class Leaving:
    """Setting out from a visit at an instant, for a next one whose start may be known."""

    visit: Visit
    instant: float
    at: float | None
    arrival: Clock
    dwell: float | None

    def __post_init__(self):
        self.clock = read_clock(self.visit.zone, self.instant)
        self.arrived_hour = (self.clock.hour - (self.instant - self.visit.start) / HOUR) % 24
        self.log_dwell = log_hours(self.dwell)
        self.left = self.visit.start + (self.dwell or 0)
        self.log_gap = log_hours(self.at and self.at - self.left)


@dataclass
class Asked:
    """One query: a person's `past`, the moment, and the places that it is asked about."""

    user: str
    past: list[Visit]
    now: float
    at: float | None
    is_ongoing: bool
    day: int
    candidates: list[str]
    everybody: list[Visit]
    weather: dict
    community: set[str]

    @cached_property
    def moves(self):
        """Each time that the person set out, and the visit that followed."""
        return [
            (Leaving(one, one.left, to.start, to.clock, one.end and one.end - one.start), to)
            for one, to in itertools.pairwise(self.past)
        ]

    @cached_property
    def hours_to_go(self):
        """The weighted median of what the last 24 stays here had left, to a 64th of a day."""
        last, votes = self.past[-1], []
        clock = read_clock(last.zone, self.now)
        for stay in [one for one, _ in self.moves if one.visit.place == last.place][-24:]:
            lasted = math.exp(stay.log_dwell)
            spent = (self.now - last.start) / HOUR
            left = (stay.clock.hour - clock.hour) % 24 if lasted > 3 else lasted - spent
            if 0 <= left <= lasted:
                off = clock.off_tomorrow if clock.hour + left >= 24 else clock.off
                votes.append((left, 100 if off == stay.clock.off else 15))
        steps = np.arange(1, 64) * 24 / 64
        beyond = sum(sum(w if left > step else -w for left, w in votes) > 0 for step in steps)
        return (beyond + 0.5) * 24 / 64

    @cached_property
    def leaving(self):
        """The query's own moment. During a stay, that is its expected end."""
        last, instant = self.past[-1], self.now
        dwell = last.end and last.end - last.start
        if self.is_ongoing:
            instant = min(self.now + self.hours_to_go * HOUR, self.at or math.inf)
            dwell = instant - last.start
        return Leaving(last, instant, self.at, read_clock(last.zone, self.at or instant), dwell)

    @cached_property
    def crowd(self):
        """The visits to shared places before the query's UTC day, each with the one before it."""
        pairs = zip([None, *self.everybody], self.everybody, strict=False)
        known = [
            (before if before and before.user == visit.user else None, visit)
            for before, visit in pairs
            if visit.is_shared and visit.start // DAY < self.day
        ]
        return sorted(known, key=lambda pair: pair[1].start)

    @cached_property
    def first_visits(self):
        return {visit.place: visit for _, visit in reversed(self.crowd)}

    @cached_property
    def recent_places(self):
        return list(dict.fromkeys(visit.place for visit in reversed(self.past)))

    def visits_to(self, place):
        return [visit for visit in self.past if visit.place == place]

    def known(self, place, *fields):
        """Return what the person last saw of a place or, for a new one, its first visitor did."""
        visits = self.past if place in self.recent_places else [self.first_visits[place]]
        return latest(visits, place, *fields)

    def weather_at(self, instant):
        return self.weather.get(instant // DAY, (math.nan, math.nan))
