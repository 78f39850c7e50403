"""The benchmark data sets, each as a table of visits with roles."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

import wherenext as wn


class Benchmark(NamedTuple):
    load: Callable[[], pl.DataFrame]
    per_user: bool = False  # whether it is split per person
    timezone: str = "UTC"  # for the transformer, where the visits have no offset
    friends: Path | None = None


def cities(folder: Path) -> list[Path]:
    """List the check-in files of a SNAP folder."""
    return sorted(path for path in folder.glob("*.txt.gz") if "edges" not in path.name)


def with_roles(source, split=None) -> pl.DataFrame:
    """Read a data set. Its own validation rows join the training rows, as in NYC's files."""
    visits = wn.find_visits(source, split=wn.Split(split))[0]
    return visits.with_columns(pl.col("role").replace("valid", "train"))


def validation(visits: pl.DataFrame, per_user: bool) -> pl.DataFrame:
    """Drop all but the training rows, and make targets of their last part. Tune on this."""
    training = visits.filter(role="train").drop("role")
    return with_roles(training, "per-user:0.85" if per_user else 0.85)


def three_way(visits: pl.DataFrame, per_user: bool) -> pl.DataFrame:
    """Give the targets of `validation` the role `valid`, and keep the test rows."""
    held = validation(visits, per_user).filter(role="test")["visit"].implode()
    valid = pl.lit("valid", visits.schema["role"])
    return visits.with_columns(
        role=pl.when(pl.col("visit").is_in(held)).then(valid).otherwise("role")
    )


def benchmarks(data: Path, geolife: Path | None, llm_mob: Path | None) -> dict[str, Benchmark]:
    """Return the sets whose folders are given, unread."""

    def loader(source, split=None):
        return partial(with_roles, source, split)

    found, new_york = {}, "America/New_York"
    if llm_mob:
        found["llm-mob-geolife"] = Benchmark(loader(llm_mob / "geolife"), per_user=True)
        found["llm-mob-foursquare"] = Benchmark(loader(llm_mob / "fsq"), per_user=True)
    for name in ("nyc", "nyc-gnpr"):
        found[name] = Benchmark(loader(data / "foursquare" / f"{name}.csv.gz"), timezone=new_york)
    students = loader(data / "studentlife" / "fixes.csv.gz", "per-user:0.8")
    found["studentlife"] = Benchmark(students, per_user=True, timezone=new_york)
    friends = data / "brightkite" / "loc-brightkite_edges.txt.gz"
    found["brightkite"] = Benchmark(loader(cities(data / "brightkite")), friends=friends)
    found["gowalla"] = Benchmark(loader(cities(data / "gowalla")))
    if geolife:
        found["geolife"] = Benchmark(loader(geolife, "per-user:0.8"), per_user=True)
    return found
