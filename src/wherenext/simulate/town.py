"""A town of commuters, and the timetable of each."""

import functools
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wherenext import execution
from wherenext.arrays import Ints
from wherenext.errors import InputError
from wherenext.files import PathLike, replacing
from wherenext.geo import metres_between
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.simulate.ground import (
    degrees,
    instant,
    require_positive,
)
from wherenext.simulate.tracking import Equipment, tracked
from wherenext.tables import FRIENDS, VISITS, History, conform, seconds

BLOCK_M = 300.0
TRAVEL_M_S = 6.0
#: The share of outings that try somewhere new.
EXPLORING_SHARE = 0.1
#: How many people each venue of a category serves.
PEOPLE_PER_VENUE = {"Office": 5, "School": 15, "Cafe": 2, "Shop": 4, "Gym": 8, "Bar": 3, "Park": 5}
_FIXES_PER_SHARD = 1_000_000


class Score(NamedTuple):
    """The share of true visits that were found, and of found visits that are true."""

    recall: float
    precision: float


@dataclass(frozen=True)
class Town:
    """The true `visits`, `places` and `friends`, and the fixes that loggers would give."""

    visits: pl.DataFrame
    places: pl.DataFrame
    friends: pl.DataFrame
    seed: int
    equipment: Equipment

    @property
    def history(self) -> History:
        """The fixes alone, as shards that are made up when they are loaded."""
        people = self.visits.partition_by("user")
        span_s = np.ptp(self.visits.select(seconds("end")).to_numpy())
        size = max(1, int(_FIXES_PER_SHARD * self.equipment.interval_s / max(span_s, DAY_S)))
        groups = (people[first : first + size] for first in range(0, len(people), size))
        shards = [functools.partial(tracked, group, self.seed, self.equipment) for group in groups]
        return History(shards=shards)

    @functools.cached_property
    def fixes(self) -> pl.DataFrame:
        """Everybody's fixes, with noise, spikes and gaps."""
        return self.history.fixes

    def score(self, found: pl.DataFrame) -> Score:
        """Pair found and true visits within 100 m that share over half of the time they span."""
        start, end = pl.col("start", "start_true"), pl.col("end", "end_true")
        pairs = found.with_columns(
            middle=pl.col("start") + (pl.col("end") - pl.col("start")) / 2
        ).join_asof(
            self.visits.with_columns(middle="start"),
            on="middle",
            by="user",
            suffix="_true",
            check_sortedness=False,
        )
        shared = pl.min_horizontal(end) - pl.max_horizontal(start)
        spanned = pl.max_horizontal(end) - pl.min_horizontal(start)
        near = metres_between(pl.col("lat_true"), pl.col("lon_true")) <= 100
        hits = pairs.filter(near, shared * 2 > spanned).height
        return Score(hits / self.visits.height, hits / max(found.height, 1))

    def write_fixes(self, folder: PathLike) -> list[Path]:
        """Write the fixes as Parquet files of whole people, never holding more than a few."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        if any(Path(folder).glob("fixes-*.parquet")):
            raise InputError(f"{folder} holds files of fixes already. Choose another folder.")
        shards, paths = self.history.shards, []
        for number, fixes in enumerate(execution.run(operator.call, shards, label="Simulating")):
            paths.append(Path(folder, f"fixes-{number:05}.parquet"))
            with replacing(paths[-1]) as stream:
                fixes.write_parquet(stream)
        return paths


def simulate(
    people: int = 20,
    days: int = 56,
    seed: int = 0,
    interval_s: float = 60,
    *,
    filter_m: float = 0,
    tablet_interval_s: float | None = None,
) -> Town:
    """Simulate people who commute on weekdays, go out at weekends and share their friends' haunts.

    The same arguments always give the same town.

    Args:
        interval_s: How often each person's phone takes a fix.
        filter_m: If above 0, a phone is never off, but reports only this far from its last report.
        tablet_interval_s: If given, a second device lies at each home and reports this often.
    """
    require_positive(people=people, days=days, interval_s=interval_s)
    if tablet_interval_s is not None:
        require_positive(tablet_interval_s=tablet_interval_s)
    random = np.random.default_rng(seed)
    places = _lay_out(people, random)
    spots = places["east_m"].to_numpy() + 1j * places["north_m"].to_numpy()
    venues = {kind: np.flatnonzero(places["category"] == kind) for kind in PEOPLE_PER_VENUE}
    circle = random.integers(people // 4 + 1, size=people)
    haunts = [
        {kind: random.choice(venues[kind], 3) for kind in venues} for _ in range(people // 4 + 1)
    ]

    diaries = []
    for person in range(people):
        plans = _plans(person, haunts[circle[person]], venues, days, random)
        diary = pl.DataFrame(_timetable(plans, spots), ["row", "start", "end"], orient="row")
        diaries.append(diary.with_columns(user=pl.lit(str(person))))
    visits = pl.concat(diaries).with_columns(instant("start"), instant("end"))
    visits = visits.hstack(places[visits["row"]]).sort("user", "start")

    members = pl.DataFrame({"user": np.arange(people), "circle": circle})
    pairs = members.join(members.rename({"user": "friend"}), on="circle")
    friends = conform(pairs.filter(pl.col("user") != pl.col("friend")), FRIENDS).sort(pl.all())
    equipment = Equipment(interval_s, filter_m, tablet_interval_s)
    return Town(conform(visits, VISITS), places.drop("east_m", "north_m"), friends, seed, equipment)


def _lay_out(people: int, random: np.random.Generator) -> pl.DataFrame:
    """Put each person's home, and then the venues, on a block of its own."""
    counts = {"Home": people} | {kind: 3 + people // n for kind, n in PEOPLE_PER_VENUE.items()}
    categories = np.repeat(list(counts), list(counts.values()))
    side = int(np.sqrt(max(400, 1.5 * len(categories))))
    blocks = np.array(np.divmod(random.choice(side * side, len(categories), replace=False), side))
    east_m, north_m = (blocks - side / 2 + random.uniform(-0.1, 0.1, blocks.shape)) * BLOCK_M
    places = pl.DataFrame({"category": categories, "east_m": east_m, "north_m": north_m})
    name = pl.format("{} {}", "category", pl.int_range(pl.len()).over("category"))
    place = name.str.to_lowercase().str.replace(" ", "-")
    return places.with_columns(place=place, name=name, **degrees(east_m, north_m))


def _plans(
    home: int,
    haunts: dict[str, Ints],
    venues: dict[str, Ints],
    days: int,
    random: np.random.Generator,
) -> Iterator[tuple[int, float, float]]:
    """Yield each place that a person means to go to, the least time there, and when to leave."""
    office, school = haunts["Office"][random.integers(3)], haunts["School"][0]
    is_parent, gym_days = random.random() < 0.4, random.choice(5, 2, replace=False)
    rising_h = random.normal(7.7, 0.5)

    def outing(kind: str, minutes: float) -> tuple[int, float, float]:
        if random.random() < EXPLORING_SHARE:
            venue = venues[kind][random.integers(len(venues[kind]))]
        else:
            venue = haunts[kind][min(random.geometric(0.65), 3) - 1]
        return venue, 60 * minutes * random.uniform(0.7, 1.3), 0

    def until(place: int, day: int, hour: float) -> tuple[int, float, float]:
        return place, HOUR_S / 2, day * DAY_S + random.normal(hour, 0.25) * HOUR_S

    for day in range(days):
        weekday = day % 7
        if weekday < 5:
            yield until(home, day, rising_h)
            if is_parent:
                yield school, random.uniform(330, 480), 0
            if random.random() < 0.6:
                yield until(office, day, 12)
                yield outing("Cafe", 40)
            yield until(office, day, rising_h + 9)
            if weekday in gym_days and random.random() < 0.85:
                yield outing("Gym", 70)
            if random.random() < 0.25:
                yield outing("Shop", 20)
            if weekday == 4 and random.random() < 0.7:
                yield outing("Bar", 150)
        else:
            yield until(home, day, rising_h + 3)
            yield outing("Shop", 45) if weekday == 5 else outing("Park", 100)
            if random.random() < 0.5:
                yield outing("Cafe", 60)
            if weekday == 5 and random.random() < 0.5:
                yield until(home, day, 19.5)
                yield outing("Bar", 170)
    yield home, HOUR_S, days * DAY_S


def _timetable(
    plans: Iterator[tuple[int, float, float]], spots: NDArray[np.complex128]
) -> list[tuple[int, float, float]]:
    """Return the place, arrival and departure of each visit, leaving time to travel."""
    visits: list[tuple[int, float, float]] = []
    for place, least_s, leaving_s in plans:
        arrival_s = 0.0
        if visits:
            last_place, _, left_s = visits[-1]
            arrival_s = left_s + abs(spots[place] - spots[last_place]) / TRAVEL_M_S
        visits.append((int(place), float(arrival_s), float(max(arrival_s + least_s, leaving_s))))
    return visits
