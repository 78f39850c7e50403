"""Made-up people whose true places and visits are known, for demos, tests and benchmarks."""

import functools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wherenext import execution
from wherenext.arrays import Floats, Ints, offsets
from wherenext.errors import InputError
from wherenext.files import PathLike, replacing
from wherenext.geo import METRES_PER_DEGREE, in_space, metres_between
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.tables import FIXES, FRIENDS, INSTANT, VISITS, History, conform, seconds

#: The town lies where Reykjavik does, whose clocks show UTC all year. Day 0 is a Monday.
CENTRE_LAT, CENTRE_LON = 64.13, -21.88
FIRST_DAY = datetime(2025, 1, 6, tzinfo=UTC)
BLOCK_M = 300.0
TRAVEL_M_S = 6.0
NOISE_M = 12.0
SPIKE_SHARE = 0.002
#: The share of visits during which the logger is off, and of outings that try somewhere new.
SILENT_SHARE, EXPLORING_SHARE = 0.15, 0.1
#: How many people each venue of a category serves.
PEOPLE_PER_VENUE = {"Office": 5, "School": 15, "Cafe": 2, "Shop": 4, "Gym": 8, "Bar": 3, "Park": 5}
_FIXES_PER_SHARD = 1_000_000


class Score(NamedTuple):
    """The share of true visits that were found, and of found visits that are true."""

    recall: float
    precision: float


class Equipment(NamedTuple):
    """How everybody is tracked. The arguments of `simulate` say what each part means."""

    interval_s: float
    filter_m: float
    tablet_interval_s: float | None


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
        shards = [functools.partial(_log, group, self.seed, self.equipment) for group in groups]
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
    _require_positive(people=people, days=days, interval_s=interval_s)
    if tablet_interval_s is not None:
        _require_positive(tablet_interval_s=tablet_interval_s)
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
    visits = pl.concat(diaries).with_columns(_instant("start"), _instant("end"))
    visits = visits.hstack(places[visits["row"]]).sort("user", "start")

    members = pl.DataFrame({"user": np.arange(people), "circle": circle})
    pairs = members.join(members.rename({"user": "friend"}), on="circle")
    friends = conform(pairs.filter(pl.col("user") != pl.col("friend")), FRIENDS).sort(pl.all())
    equipment = Equipment(interval_s, filter_m, tablet_interval_s)
    return Town(conform(visits, VISITS), places.drop("east_m", "north_m"), friends, seed, equipment)


def _require_positive(**amounts: float) -> None:
    for name, amount in amounts.items():
        if not amount > 0:
            raise InputError(f"Cannot simulate with {name}={amount}. Give a number above 0.")


def _instant(column: str) -> pl.Expr:
    """Turn seconds since the first day into an instant, to the second."""
    since_1970_s = pl.col(column).round().cast(pl.Int64) + int(FIRST_DAY.timestamp())
    return (since_1970_s * 1_000_000).cast(INSTANT)


def _degrees(east_m: Floats, north_m: Floats) -> dict[str, Floats]:
    east_m_per_degree = METRES_PER_DEGREE * np.cos(np.radians(CENTRE_LAT))
    return {
        "lat": CENTRE_LAT + north_m / METRES_PER_DEGREE,
        "lon": CENTRE_LON + east_m / east_m_per_degree,
    }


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
    return places.with_columns(place=place, name=name, **_degrees(east_m, north_m))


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


def _log(people: list[pl.DataFrame], seed: int, equipment: Equipment) -> pl.DataFrame:
    return pl.concat(_log_one(visits, seed, equipment) for visits in people)


def _log_one(visits: pl.DataFrame, seed: int, equipment: Equipment) -> pl.DataFrame:
    """Return what devices record of one person's visits and the straight trips between them."""
    interval_s, filter_m, tablet_interval_s = equipment
    random = np.random.default_rng([seed, int(visits["user"][0])])
    turns_s = visits.select(seconds("start"), seconds("end")).to_numpy() - FIRST_DAY.timestamp()
    time_s = np.arange(0, turns_s[-1, -1], interval_s)
    if not filter_m:
        start_s, end_s = turns_s.T
        visit = np.searchsorted(start_s, time_s, side="right") - 1
        margin_s = 2 * interval_s
        indoors = (time_s > start_s[visit] + margin_s) & (time_s < end_s[visit] - margin_s)
        time_s = time_s[~(indoors & (random.random(visits.height) < SILENT_SHARE)[visit])]
    phone = _measured(visits, turns_s, time_s, random)
    if filter_m:
        phone = phone.filter(reported(phone, filter_m))
    if tablet_interval_s is None:
        return phone
    time_s = np.arange(random.integers(60), turns_s[-1, -1], tablet_interval_s)
    tablet = _measured(visits[:1], turns_s[:1], time_s, random)
    named = phone.with_columns(device=pl.lit("phone")), tablet.with_columns(device=pl.lit("tablet"))
    return pl.concat(named).sort("time", maintain_order=True)


def _measured(
    visits: pl.DataFrame, turns_s: Floats, time_s: Floats, random: np.random.Generator
) -> pl.DataFrame:
    """Return noisy fixes, at some times, of a device that is taken to some visits."""
    accuracy_m = NOISE_M * random.lognormal(0, 0.4, len(time_s))
    # A spike is a fix that is kilometres out and does not know it.
    error_m = np.where(random.random(len(time_s)) < SPIKE_SHARE, 5000, accuracy_m)
    error = _degrees(*random.normal(0, error_m, (2, len(time_s))))
    position = {
        axis: np.interp(time_s, turns_s.ravel(), visits[axis].to_numpy().repeat(2))
        - centre
        + error[axis]
        for axis, centre in (("lat", CENTRE_LAT), ("lon", CENTRE_LON))
    }
    fixes = pl.DataFrame({"time": time_s, **position, "accuracy": accuracy_m.round(1)})
    fixes = conform(fixes.with_columns(_instant("time"), user=pl.lit(visits["user"][0])), FIXES)
    return fixes.drop("track", "device")


def reported(fixes: pl.DataFrame, filter_m: float) -> pl.Series:
    """Mark which of one device's sorted fixes lie `filter_m` or more from the last one marked."""
    marks, last = [], (math.inf,) * 3
    for point in in_space(fixes["lat"], fixes["lon"]).tolist():
        marks.append(math.dist(point, last) >= filter_m)
        last = point if marks[-1] else last
    return pl.Series(marks, dtype=pl.Boolean)


def simulate_checkins(
    people: int, checkins: int, places: int, seed: int = 0, friends: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Simulate two years of check-ins by users "0" to `people - 1`, sorted by user and start.

    Activity and popularity are heavy-tailed. People live in cities, return to a few favourites,
    often at the same hour, repeat their last check-in, and sometimes travel. With `friends`, they
    also borrow each other's favourites.
    """
    _require_positive(people=people, checkins=checkins, places=places)
    random = np.random.default_rng(seed)
    cities = int(np.sqrt(places) / 3) + 1
    city_of = np.sort(_skewed(cities, places, random))
    bounds = offsets(np.bincount(city_of))
    home = city_of[random.integers(places, size=people)]

    def venues_in(city: Ints) -> Ints:
        return bounds[city] + _skewed(np.diff(bounds)[city], len(city), random)

    activity = random.lognormal(0, 1.4, people)
    counts = random.multinomial(checkins, activity / activity.sum())
    user = np.repeat(np.arange(people), counts)
    # Everybody has a list of favourites, longer if they are active, and prefers those at its top.
    lengths = 3 + counts // 2
    travels = random.random(lengths.sum()) < 0.1
    away = city_of[random.integers(places, size=len(travels))]
    favourites = venues_in(np.where(travels, away, np.repeat(home, lengths)))
    owner = user if friends is None else _sometimes_a_friend(user, friends, people, random)
    choice = offsets(lengths)[owner] + _skewed(lengths[owner], checkins, random)
    repeats = (random.random(checkins) < 0.25) & (np.diff(user, prepend=-1) == 0)
    choice = choice[np.maximum.accumulate(np.where(repeats, 0, np.arange(checkins)))]
    place = favourites[choice]

    city_lat, city_lon = random.uniform(30, 55, cities), random.uniform(-120, 25, cities)
    lat, lon = np.array([city_lat, city_lon])[:, city_of] + random.normal(0, 0.05, (2, places))
    day = np.sort(user * 730 + random.integers(730, size=checkins)) % 730
    local_h = random.uniform(8, 22, places)[place] + random.normal(0, 1.5, checkins)
    start_s = day * DAY_S + (local_h - lon[place] / 15) * HOUR_S
    visits = pl.DataFrame(
        {"user": user, "place": place, "start": start_s, "lat": lat[place], "lon": lon[place]}
    )
    rank = np.argsort(np.argsort(np.arange(people).astype(str)))
    in_order = visits[np.argsort(rank[user] * 1e8 + start_s, kind="stable")]
    return conform(in_order.with_columns(_instant("start")), VISITS)


def _skewed(limits: Ints | int, size: int, random: np.random.Generator) -> Ints:
    """Draw whole numbers below their limits, n about as often as 1 / (n + 1)."""
    return np.asarray((limits + 1) ** random.random(size) - 1, np.int64)


def _sometimes_a_friend(
    user: Ints, friends: pl.DataFrame, people: int, random: np.random.Generator
) -> Ints:
    """Replace one user in ten by one of their friends."""
    edges = friends.select(pl.col("user", "friend").cast(pl.Int64, strict=False))
    edges = edges.filter(pl.all_horizontal(pl.all().is_between(0, people - 1))).sort(
        "user", "friend"
    )
    degree = np.bincount(edges["user"].to_numpy(), minlength=people)
    rows = np.flatnonzero((random.random(len(user)) < 0.1) & (degree[user] > 0))
    edge = offsets(degree)[user[rows]] + random.integers(degree[user[rows]])
    owner = user.copy()
    owner[rows] = edges["friend"].to_numpy()[edge]
    return owner
