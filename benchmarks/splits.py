"""The benchmark data sets, each as a table of visits with roles."""

from datetime import UTC, datetime
from pathlib import Path

import polars as pl

import wherenext as wn

_A_MONDAY = datetime(2007, 1, 1, tzinfo=UTC)
_BEIJING_MIN = 480


def llm_mob(folder: Path) -> pl.DataFrame:
    """Read LLM-Mob's Geolife split. Its people share no clock, so they share no place either."""
    rows = pl.concat(
        pl.read_csv(folder / f"geolife_{part}.csv").with_columns(part=pl.lit(part))
        for part in ("train", "valid", "test")
    )
    day = pl.col("start_day")
    shift = (pl.col("weekday") - day).first().over("user_id") % 7
    start = _A_MONDAY + pl.duration(days=day + shift, minutes="start_min")
    # A target starts a week or more into the test period, after 3 test rows within the last week.
    week_ago = day.search_sorted(day - 7, "left")
    is_target = (day >= day.min() + 7) & (pl.int_range(pl.len()) - week_ago >= 3)
    role = (
        pl.when(pl.col("part") != "test")
        .then(pl.lit("train"))
        .when(is_target.over("user_id", "part"))
        .then(pl.lit("test"))
        .otherwise(pl.lit("history"))
    )
    return rows.select(
        user=pl.col("user_id").cast(pl.String),
        place=pl.format("{}:{}", "user_id", "location_id"),
        start=start,
        end=start + pl.duration(minutes=pl.col("duration").round().cast(pl.Int64)),
        utc_offset_min=pl.lit(_BEIJING_MIN),
        role=role,
    )


def cities(folder: Path) -> list[Path]:
    """List the check-in files of a SNAP folder."""
    return sorted(path for path in folder.glob("*.txt.gz") if "edges" not in path.name)


def with_roles(source, split=0.8) -> pl.DataFrame:
    return wn.find_visits(source, split=split)[0]


def validation(visits: pl.DataFrame, per_user: bool) -> pl.DataFrame:
    """Drop all but the training rows, and make targets of their last part. Tune on this."""
    training = visits.filter(role="train").drop("role")
    return with_roles(training, "per-user:0.85" if per_user else 0.85)


def load(data: Path, geolife: Path | None, split_folder: Path | None):
    """Yield each benchmark's name, visits, friends file and whether it is split per person."""
    if split_folder:
        yield "llm-mob", with_roles(llm_mob(split_folder)), None, True
    yield "nyc", with_roles(data / "foursquare" / "nyc.csv.gz"), None, False
    friends = data / "brightkite" / "loc-brightkite_edges.txt.gz"
    yield "brightkite", with_roles(cities(data / "brightkite")), friends, False
    yield "gowalla", with_roles(cities(data / "gowalla")), None, False
    if geolife:
        yield "geolife", with_roles(geolife, "per-user:0.8"), None, True
