"""The one rule for what a person may learn of a place from other people.

A place is *open* once enough different people have been there, unless it is anybody's home or
personal place. Only an open place is offered, or described, to somebody from others' visits.
The replay applies this where it proposes candidates, and flow before it counts.
"""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from wherenext.arrays import Flags, Ints, plain
from wherenext.calendars import local_calendar, read_clocks
from wherenext.compiled import inner, kernel
from wherenext.errors import InputError
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.personal import is_personal
from wherenext.tables import seconds

MIN_PEOPLE = 5

#: A night is a stay of so many hours that holds this local hour. So many make a place a home.
_NIGHT_H, _NIGHT_HOUR, _HOME_NIGHTS = 3, 3, 3
#: Where more people than this have spent a night is a hotel, a station or a depot.
_HOUSEHOLD = 20
#: But not if somebody came back there for the night so many times in so many days: it is a hall.
_RESIDENT_STAYS, _RESIDENT_DAYS = 10, 14
_CALLED_HOME = ["home", "home (private)"]
_NEVER = 2**40


class Openings(NamedTuple):
    """UTC days for each place: it is open from `first`, but for the time that it is a home."""

    first: Ints
    home_from: Ints
    home_until: Ints

    def are_open(self, places: Ints, day: int = _NEVER - 1) -> Flags:
        """Tell which of these places are open on a day or, by default, given all the visits."""
        return _are_open(self, plain(places, np.int64), int(day))

    def with_hindsight(self, known_homes: Ints) -> Self:
        """Close these and today's homes on every day, so that no query about the past shows one."""
        is_home = (self.home_from < _NEVER) & (self.home_until == _NEVER)
        is_home[known_homes] = True
        return self._replace(first=np.where(is_home, _NEVER, self.first))


ALL_CLOSED = Openings(*np.zeros((3, 0), np.int64))


@inner
def is_open(openings: Openings, place: int, day: int) -> bool:
    """Tell whether a place is open to a query on a UTC day, by the visits before that day."""
    if place >= len(openings.first) or day < openings.first[place]:
        return False
    return not openings.home_from[place] <= day < openings.home_until[place]


@kernel
def _are_open(openings: Openings, places: Ints, day: int) -> Flags:
    found = np.zeros(len(places), np.bool_)
    for number, place in enumerate(places):
        found[number] = is_open(openings, place, day)
    return found


def check_min_people(min_people: int) -> int:
    is_whole = isinstance(min_people, int | np.integer) and not isinstance(min_people, bool)
    if not is_whole or min_people < 1:
        raise InputError(f"`min_people=` takes a whole number from 1 up, not {min_people!r}.")
    return int(min_people)


def find_openings(visits: pl.DataFrame, user: Ints, place: Ints, min_people: int) -> Openings:
    """Return when each place opens, given the code of each visit's person and place."""
    openings = Openings(*np.full((3, place.max(initial=-1) + 1), _NEVER))
    coded = visits.with_columns(is_personal=is_personal(), user=user, place=place)
    shared = coded.filter(~pl.col("is_personal")) if coded["is_personal"].any() else coded
    newcomers = shared.group_by("place", "user").agg(day=_day_after(seconds("start").min()))
    opened = _nth_day(newcomers, min_people, "place")
    openings.first[opened["place"].to_numpy()] = opened["day"]
    homes = _homes(coded.filter(openings.first[place] < _NEVER), pl.col("is_personal"))
    openings.home_from[homes["place"].to_numpy()] = homes["home_from"]
    openings.home_until[homes["place"].to_numpy()] = homes["home_until"]
    return openings


def is_called_home(*columns: str) -> pl.Expr:
    """Tell whether any of these columns says that a row's place is a home."""
    return pl.any_horizontal(pl.col(columns).str.to_lowercase().is_in(_CALLED_HOME))


def homes_in(visits: pl.DataFrame) -> pl.Series:
    """Return the places that these visits show to be somebody's home."""
    return _homes(visits, pl.lit(False)).filter(pl.col("home_until") == _NEVER)["place"]


def signs_of_homes(visits: pl.DataFrame) -> pl.DataFrame:
    """Return those of these visits that `homes_in` could take as evidence."""
    if not any(visits[name].count() for name in ("end", "name", "category")):
        return visits.clear()
    return visits.filter(is_called_home("name", "category") | _lasts_a_night())


def countable(visits: pl.DataFrame, known_homes: Collection[str], by_place: bool) -> pl.Expr:
    """Tell which visits a forecast of crowds may count, at sites that have enough visitors.

    Visits to personal places count only towards a map cell. A table of one person's visits has
    nobody else in it, so all of them count.
    """
    if visits["user"].n_unique() == 1:
        return pl.lit(True)
    closed = [homes_in(visits), pl.Series(list(known_homes), dtype=pl.String)]
    if by_place:
        closed.append(visits.filter(is_personal())["place"].unique())
    return ~pl.col("place").is_in(pl.concat(closed).implode())


def crowded(row: Ints, user: Ints, min_people: int) -> Ints:
    """Return the rows of a table of crowds that may be shown, given each event's row and person.

    A row is whatever is shown as one: a site, or a move between two. Open sites do not make a move
    open, since one person's way from a clinic to an office tells who goes to that clinic.
    """
    different = pl.Series((row << 32) | user).unique().to_numpy()
    return np.flatnonzero(np.bincount(different >> 32) >= min_people)


def _homes(visits: pl.DataFrame, is_private: pl.Expr) -> pl.DataFrame:
    """Return place, home_from and home_until for each place that has been a home or is private."""
    declared = (
        visits.filter(is_called_home("name", "category") | is_private)
        .group_by("place")
        .agg(day=_day_after(seconds("start").min()))
    )
    nights = _nights(visits)
    lived_in = _nth_day(nights, _HOME_NIGHTS, "place", "user").select("place", "day")
    sleepers = nights.group_by("place", "user").agg(pl.min("day"))
    lodgings = _nth_day(sleepers, _HOUSEHOLD + 1, "place")
    lived_in = lived_in.join(lodgings, on="place", how="left", suffix="_of_lodging")
    run_began = pl.col("day").shift(_RESIDENT_STAYS - 1).over("place", "user")
    resided_in = nights.filter("is_first").filter(pl.col("day") - run_began < _RESIDENT_DAYS)
    until = pl.col("day_of_lodging")
    return (
        pl.concat([declared, lived_in, resided_in["place", "day"]], how="diagonal")
        .group_by("place")
        .agg(home_from=pl.min("day"), home_until=until.fill_null(_NEVER).max())
    )


def _nights(visits: pl.DataFrame) -> pl.DataFrame:
    """Return the first few nights of each stay: place, user, the UTC day after, and is_first."""
    stays = visits.filter(_lasts_a_night())
    hour = np.zeros(0)
    if stays.height:
        first, last = stays.select(first=pl.min("start"), last=pl.max("start")).row(0)
        start = plain(stays.select(seconds("start")).to_series(), np.float64)
        hour = read_clocks(*local_calendar(stays, first, last), start)["hour"]
    stays = stays.with_columns(to_go_h=(_NIGHT_HOUR - hour) % 24)
    nights = []
    for night in range(_HOME_NIGHTS):
        known = seconds("start") + (pl.col("to_go_h") + 24 * night).clip(_NIGHT_H) * HOUR_S
        slept = stays.filter(known <= seconds("end"))
        nights.append(slept.select("place", "user", day=_day_after(known), is_first=night == 0))
    return pl.concat(nights)


def _lasts_a_night() -> pl.Expr:
    return pl.col("end") - pl.col("start") >= timedelta(hours=_NIGHT_H)


def _day_after(instant_s: pl.Expr) -> pl.Expr:
    return (instant_s // DAY_S + 1).cast(pl.Int64)


def _nth_day(events: pl.DataFrame, nth: int, *keys: str) -> pl.DataFrame:
    """Return the keys that have so many events, each with the `day` of the one that made it so."""
    enough = events.filter(pl.len().over(keys) >= nth)
    return enough.group_by(keys).agg(pl.col("day").bottom_k(nth).max())
