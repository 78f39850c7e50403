"""Backtest day-ahead flow on bikes and on NYC, and time a forecast from millions of check-ins.

python benchmarks/flow.py DATA [--only bikes|moves|weather|lightgbm|nyc|speed ...]

DATA holds bikes/visits.csv.gz, foursquare/nyc.csv.gz and weather/. Settings were chosen on bikes
before May and on NYC's rows marked `train`. The backtests cover the whole days after those.
"""

import argparse
import itertools
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
from flow_lightgbm import lightgbm_deviance
from measuring import show

import wherenext as wn
from wherenext import flow
from wherenext.readers import read_weather
from wherenext.simulate import simulate_checkins

QUESTIONS = {
    "1 km cells": {"cell_m": 1000},
    "1 km cells, none withheld": {"cell_m": 1000, "min_people": 1},
    "1 km cells, people": {"cell_m": 1000, "people": True},
    "places": {},
    "moves between 1 km cells": {"cell_m": 1000, "moves": True},
}
PACIFIC, EASTERN = "America/Los_Angeles", "America/New_York"
MONTHS = [
    datetime(2014 + month // 12, month % 12 + 1, 1, tzinfo=ZoneInfo(PACIFIC))
    for month in range(4, 13)
]
PARTS = ("bikes", "moves", "weather", "lightgbm", "nyc", "speed")
TIMED = {"places": {}, "places, none withheld": {"min_people": 1}, "1 km cells": {"cell_m": 1000}}


def midnight_before(instant: datetime) -> datetime:
    local = instant.astimezone(ZoneInfo(EASTERN))
    return local.replace(hour=0, minute=0, second=0, microsecond=0)


def summary(tested: flow.Backtest) -> dict[str, float | None]:
    ours, weekly, profile = tested.scores["deviance"]
    return {
        "covered": tested.covered,
        "expected / actual": tested.scores["ratio"][0],
        "deviance x 1000": 1000 * ours,
        "% under weekly": 100 * (1 - ours / weekly),
        "% under profile": 100 * (1 - ours / profile),
        "busy bins": tested.busy_bins,
        "in interval": tested.in_interval,
    }


def by_month(visits: pl.DataFrame, **question: object) -> pl.DataFrame:
    return pl.DataFrame(
        {"month": f"{start:%b}"}
        | summary(flow.backtest(visits, at=end, days=(end - start).days, **question))
        for start, end in itertools.pairwise(MONTHS)
    )


def on_nyc(data: Path) -> pl.DataFrame:
    visits = wn.find_visits(data / "foursquare" / "nyc.csv.gz")[0]
    weather = read_weather(data / "weather" / "new-york.csv", EASTERN)
    end = midnight_before(visits["start"].max())
    days = (end - visits.filter(role="train")["start"].max()).days
    questions = QUESTIONS | {"1 km cells, weather": {"cell_m": 1000, "weather": weather}}
    return pl.DataFrame(
        {"sites": name} | summary(flow.backtest(visits, at=end, days=days, bin_hours=3, **question))
        for name, question in questions.items()
    )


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
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    bikes = wn.find_visits(options.data / "bikes" / "visits.csv.gz")[0]
    weather = read_weather(options.data / "weather" / "san-francisco.csv", PACIFIC)
    parts = {
        "bikes": lambda: by_month(bikes),
        "moves": lambda: by_month(bikes, moves=True),
        "weather": lambda: by_month(bikes, weather=weather),
        "lightgbm": lambda: lightgbm_deviance(bikes, MONTHS),
        "nyc": lambda: on_nyc(options.data),
        "speed": speed,
    }
    for name in options.only:
        print(name)
        show(f"flow-{name}", parts[name]())


if __name__ == "__main__":
    main()
