"""Measure how well stays are found from phones that fall silent, and beside a second device.

python benchmarks/phones.py PATH/TO/studentlife/fixes.csv.gz

The file has user, time, lat, lon and accuracy. Settings were chosen on every other phone of it.
"""

import argparse
from datetime import timedelta
from pathlib import Path

import polars as pl
from measuring import show

import wherenext as wn
from wherenext.geo import metres_between
from wherenext.simulate import reported, simulate

IS_LONG = pl.col("end") - pl.col("start") >= timedelta(minutes=30)


def visits_in(source: object) -> pl.DataFrame:
    return wn.find_visits(source)[0].drop_nulls("end")


def overlaps(true: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """Pair true and found visits that share some time, with the hours and the metres between."""
    columns = ["user", "place", "start", "end", "lat", "lon"]
    pairs = true[columns].with_row_index().join(found[columns], on="user", suffix="_found")
    shared = pl.min_horizontal("end", "end_found") - pl.max_horizontal("start", "start_found")
    return pairs.filter(shared > timedelta(0)).with_columns(
        share=shared / (pl.col("end") - pl.col("start")),
        hours=shared / timedelta(hours=1),
        apart_m=metres_between(pl.col("lat_found"), pl.col("lon_found")),
    )


def thinned_phones(path: Path) -> pl.DataFrame:
    fixes = wn.read(path).fixes.sort("user", "time")
    phones, rows = fixes.partition_by("user"), []
    for name, some in (("tuning", phones[::2]), ("held out", phones[1::2]), ("all", phones)):
        true = visits_in(pl.concat(some)).filter(IS_LONG)
        hours = (true["end"] - true["start"]).sum() / timedelta(hours=1)
        for filter_m in (100, 200):
            found = visits_in(pl.concat(phone.filter(reported(phone, filter_m)) for phone in some))
            pairs = overlaps(true, found)
            near = pairs.filter(pl.col("apart_m") <= 250)["hours"].sum()
            rows.append(
                {
                    "phones": name,
                    "filter_m": filter_m,
                    "hours within 250 m, %": 100 * near / hours,
                    "further off, %": 100 * (pairs["hours"].sum() - near) / hours,
                }
            )
    return pl.DataFrame(rows)


def filtered_town(seed: int) -> pl.DataFrame:
    rows = []
    for filter_m, interval_s in ((100, 60), (500, 10), (500, 60), (500, 300)):
        town = simulate(20, 56, seed, interval_s, filter_m=filter_m)
        true = town.visits.filter(IS_LONG)
        visits, places = wn.find_visits(town.history)
        at_centres = visits.drop("lat", "lon").join(places["place", "lat", "lon"], on="place")
        pairs = overlaps(true, at_centres.drop_nulls("end"))
        row = {"filter_m": filter_m, "interval_s": interval_s}
        for within_m in (100, 250, 500):
            shares = (
                pairs.filter(pl.col("apart_m") <= within_m).group_by("index").agg(pl.sum("share"))
            )
            row[f"at a place within {within_m} m, %"] = (
                100 * (shares["share"] > 0.5).sum() / true.height
            )
        rows.append(row)
    return pl.DataFrame(rows)


def second_device(seed: int) -> pl.DataFrame:
    shifts = ((pl.col(edge) - pl.col(f"{edge}_found")).abs() for edge in ("start", "end"))
    is_same = (pl.max_horizontal(shifts) <= timedelta(minutes=1)) & (pl.col("apart_m") <= 50)
    rows = []
    for filter_m in (0, 500):
        alone = visits_in(simulate(10, 28, seed, filter_m=filter_m).history)
        for interval_s in (5, 900, 6 * 3600):
            town = simulate(10, 28, seed, filter_m=filter_m, tablet_interval_s=interval_s)
            beside = visits_in(town.history)
            same = overlaps(alone, beside).filter(is_same).height
            changed = 100 * (1 - same / max(alone.height, beside.height))
            rows.append({"filter_m": filter_m, "tablet_s": interval_s, "changed, %": changed})
    return pl.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("phones", type=Path, help="fixes from phones that report day and night")
    parser.add_argument("--seed", type=int, default=1, help="of the simulated towns")
    options = parser.parse_args()
    show("phones-thinned", thinned_phones(options.phones))
    show("phones-simulated", filtered_town(options.seed))
    show("phones-second-device", second_device(options.seed))


if __name__ == "__main__":
    main()
