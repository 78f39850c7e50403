"""Backtest day-ahead flow on Foursquare NYC, and time a forecast from millions of check-ins.

python benchmarks/flow.py PATH/TO/nyc.csv.gz

The settings of the forecast and of the baselines were chosen on the rows marked `train`. The
backtest covers the whole days after them, from midnight to midnight in New York.
"""

import argparse
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
from measuring import show

import wherenext as wn
from wherenext import flow
from wherenext.simulate import simulate_checkins

QUESTIONS = {
    "1 km cells": {"cell_m": 1000},
    "1 km cells, none withheld": {"cell_m": 1000, "min_people": 1},
    "1 km cells, people": {"cell_m": 1000, "people": True},
    "places": {},
}
TIMED = {"places": {}, "places, none withheld": {"min_people": 1}, "1 km cells": {"cell_m": 1000}}


def midnight_before(instant: datetime) -> datetime:
    local = instant.astimezone(ZoneInfo("America/New_York"))
    return local.replace(hour=0, minute=0, second=0, microsecond=0)


def accuracy(visits: pl.DataFrame) -> pl.DataFrame:
    end = midnight_before(visits["start"].max())
    days = (end - visits.filter(role="train")["start"].max()).days
    tables = []
    for name, question in QUESTIONS.items():
        tested = flow.backtest(visits, at=end, days=days, bin_hours=3, **question)
        gain = 1 - pl.col("deviance").first() / pl.col("deviance")
        tables.append(
            tested.scores.select(
                pl.lit(name).alias("sites"), pl.all(), our_gain=gain, covered=tested.covered
            )
        )
    print(f"{days} days, from {tested.start} to {tested.end}")
    return pl.concat(tables)


def speed() -> pl.DataFrame:
    visits = simulate_checkins(people=58_000, checkins=4_700_000, places=770_000)
    rows = []
    for name, question in TIMED.items():
        began, cpu_began = time.perf_counter(), time.process_time()
        table = flow.forecast(visits, **question).table
        seconds, cpu_s = time.perf_counter() - began, time.process_time() - cpu_began
        rows.append({"sites": name, "rows": table.height, "seconds": seconds, "cpu_s": cpu_s})
    return pl.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("nyc", type=Path, help="Foursquare NYC with a role column")
    show("flow-accuracy", accuracy(wn.find_visits(parser.parse_args().nyc)[0]))
    show("flow-speed", speed())


if __name__ == "__main__":
    main()
