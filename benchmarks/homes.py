"""Count the people whose home is labelled, and those whose home is split between two places.

python benchmarks/homes.py PATH [--validate]

PATH is anything that wherenext reads, such as Geolife's Data folder. The script counts
nights in its own way, so that any two releases can be compared.
"""

import argparse
from pathlib import Path

import polars as pl
import splits

import wherenext as wn
from wherenext.geo import haversine_m
from wherenext.localtime import zones_at

#: A home is split if another place this near has this many nights, and this share of its own.
NEAR_M, NIGHTS, SHARE = 250, 3, 0.1


def nights(visits: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Count the stays of three hours or more that hold 03:00, local time, at each place."""
    stays = visits.filter(pl.col("end") - pl.col("start") >= pl.duration(hours=3))
    by_zone = stays.with_columns(zones_at(stays["lat"], stays["lon"])).drop_nulls("zone")
    overnight = []
    for (zone,), rows in by_zone.group_by("zone"):
        start, end = (
            (pl.col(edge).dt.convert_time_zone(zone) - pl.duration(hours=3)).dt.date()
            for edge in ("start", "end")
        )
        overnight.append(rows.filter(start < end))
    counts = pl.concat(overnight).group_by("user", "place").len("nights")
    return counts.join(places["place", "lat", "lon"], on="place")


def homes(visits: pl.DataFrame, places: pl.DataFrame) -> dict[str, float]:
    slept = nights(visits, places).filter(pl.col("nights") >= NIGHTS)
    main = slept.sort("nights", "place").unique("user", keep="last")
    split = main.join(slept, on="user", suffix="_other").filter(
        pl.col("place") != pl.col("place_other"),
        pl.col("nights_other") >= SHARE * pl.col("nights"),
    )
    ends = split["lat", "lon", "lat_other", "lon_other"].iter_rows()
    split = split.filter([haversine_m.py_func(*pair) <= NEAR_M for pair in ends])
    at_home = visits.join(places.filter(label="home"), on="place", how="semi")
    return {
        "people": visits["user"].n_unique(),
        "with three nights at one place": main.height,
        "with a home label": at_home["user"].n_unique(),
        "with a split home": split["user"].n_unique(),
        "places": places.height,
        "largest radius_m": round(places["radius_m"].max()),
    }


def validation_scores(path: Path) -> pl.DataFrame:
    """Score on the last of the training rows, at places found from the rows before them."""
    visits = splits.with_roles(path, "per-user:0.8").drop("place", "visit")
    scores = wn.evaluate(splits.validation(visits, per_user=True), "ranker").scores
    return scores.filter(pl.col("model").is_in(["ranker", "most-frequent"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path)
    parser.add_argument("--validate", action="store_true", help="also score the ranker")
    options = parser.parse_args()
    for measure, value in homes(*wn.find_visits(options.path)).items():
        print(f"{measure}: {value:,}")
    if options.validate:
        print(validation_scores(options.path).write_csv(float_precision=4))


if __name__ == "__main__":
    main()
