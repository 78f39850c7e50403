"""Time `wherenext visits` beside its peers on ten people of Geolife, and judge the places of all.

python benchmarks/places.py PATH/TO/Geolife/Data [--only speed|quality]

Each timed run is a process of its own, from start-up to result, on files that are in the page
cache and with our kernels already compiled. speed.py times all of Geolife beside fastmob.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
from measuring import WHERENEXT, Cost, measure, show

FIRST_USERS = [f"{number:03}" for number in range(10)]

MOVINGPANDAS = """
import datetime, signal, sys, movingpandas, trackintel
signal.alarm(60)
fixes, _ = trackintel.io.read_geolife(sys.argv[1])
tracks = movingpandas.TrajectoryCollection(fixes, "user_id", t="tracked_at")
stops = movingpandas.TrajectoryStopDetector(tracks)
stops.get_stop_points(max_diameter=400, min_duration=datetime.timedelta(minutes=20))
"""
TRACKINTEL = """
import sys, trackintel
fixes, _ = trackintel.io.read_geolife(sys.argv[1])
_, stays = fixes.generate_staypoints(dist_threshold=200, time_threshold=20, gap_threshold=24 * 60)
stays.generate_locations(epsilon=100, num_samples=1)
table = stays[["user_id"]].assign(lat=stays.geometry.y, lon=stays.geometry.x)
table.to_csv(sys.argv[2], index=False)
"""


def speed(sample: Path, scratch: Path, trackintel: Cost) -> pl.DataFrame:
    command = (WHERENEXT, "visits", sample, "-o", scratch / "visits.parquet")
    measure(*command)  # compiles
    runs = {
        "MovingPandas": measure(sys.executable, "-c", MOVINGPANDAS, sample),
        "trackintel": trackintel,
        "wherenext": measure(*command),
    }
    return pl.DataFrame({"tool": tool, **cost._asdict()} for tool, cost in runs.items())


def quality(geolife: Path, their_stays: pl.DataFrame) -> pl.DataFrame:
    from wherenext.geo import metres_between
    from wherenext.places import PlaceSettings, observe, settle, summarise
    from wherenext.readers import read
    from wherenext.simulate import simulate

    town, rows = simulate(people=40, days=56, seed=1), []
    for method in ("stays", "tdado"):
        settings = PlaceSettings(method)
        diary = settle(observe(read(geolife), settings), settings)
        places = summarise(diary)
        owners = diary.visits.select("place", user_id=pl.col("user").cast(pl.Int64)).unique()
        pairs = their_stays.with_row_index().join(places.join(owners, on="place"), on="user_id")
        near = pairs.filter(metres_between(pl.col("lat_right"), pl.col("lon_right")) <= 200)
        score = town.score(settle(observe(town.history, settings), settings).visits)
        rows.append(
            {
                "method": method,
                "visits": diary.visits.height,
                "places": places.height,
                "largest radius_m": places["radius_m"].max(),
                "trackintel's stays": their_stays.height,
                "within 200 m": near["index"].n_unique() / their_stays.height,
                "simulated: found": score.recall,
                "simulated: true": score.precision,
            }
        )
    return pl.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("geolife", type=Path, help="Geolife's Data folder")
    parser.add_argument("--only", choices=["speed", "quality"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, sample = Path(folder), Path(folder, "Data")
        for user in FIRST_USERS:
            shutil.copytree(options.geolife / user, sample / user)
        trackintel = measure(sys.executable, "-c", TRACKINTEL, sample, scratch / "stays.csv")
        # Speed comes first: a child's peak memory starts from that of its parent.
        if options.only != "quality":
            show("places-speed", speed(sample, scratch, trackintel))
        if options.only != "speed":
            show("places-quality", quality(options.geolife, pl.read_csv(scratch / "stays.csv")))


if __name__ == "__main__":
    main()
