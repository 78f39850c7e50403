"""Made-up check-ins, on the scale of a social network."""

import numpy as np
import polars as pl

from wherenext.arrays import Ints, offsets
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.simulate.ground import (
    instant,
    require_positive,
)
from wherenext.tables import VISITS, conform


def simulate_checkins(
    people: int, checkins: int, places: int, seed: int = 0, friends: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Simulate two years of check-ins by users "0" to `people - 1`, sorted by user and start.

    Activity and popularity are heavy-tailed. People live in cities, return to a few favourites,
    often at the same hour, repeat their last check-in, and sometimes travel. With `friends`, they
    also borrow each other's favourites.
    """
    require_positive(people=people, checkins=checkins, places=places)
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
    return conform(in_order.with_columns(instant("start")), VISITS)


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
