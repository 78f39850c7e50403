"""Time `wherenext visits` against its peers on Geolife, and measure how good the places are.

python benchmarks/places.py PATH/TO/Geolife/Data [--only speed|quality]

Each timed run is a process of its own, from start-up to result, on files that are in the page
cache and with our kernels already compiled.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
from measuring import WHERENEXT, Cost, measure, show

FIRST_USERS = [f"{number:03}" for number in range(10)]

FASTMOB = """
import sys, fastmob
fixes = fastmob.io.load_geolife_trajectories(sys.argv[1])
stays = fastmob.stay_locations(fixes, minutes_for_a_stop=20, spatial_radius_km=0.2)
fastmob.cluster(stays)
"""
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


def ours(folder: Path, scratch: Path, method: str = "stays") -> Cost:
    return measure(
        WHERENEXT, "visits", folder, "-o", scratch / "visits.parquet", "--method", method
    )


def predicting(folder: Path, scratch: Path, model: str) -> Cost:
    return measure(WHERENEXT, "predict", folder, "--model", model, "-o", scratch / "next.parquet")


def speed(geolife: Path, sample: Path, scratch: Path, trackintel: Cost) -> pl.DataFrame:
    ours(geolife, scratch, "tdado")  # Compiles every kernel, and fills the page cache.
    predicting(sample, scratch, "ranker")
    movingpandas = measure(sys.executable, "-c", MOVINGPANDAS, sample)
    fastmob = measure(sys.executable, "-c", FASTMOB, geolife)
    runs = [
        ("all", "fastmob", fastmob, fastmob),
        ("all", "wherenext", ours(geolife, scratch), fastmob),
        ("all", "wherenext, tdado", ours(geolife, scratch, "tdado"), fastmob),
        (
            "all",
            "to predictions, adaboost-markov",
            predicting(geolife, scratch, "adaboost-markov"),
            fastmob,
        ),
        ("all", "to predictions, ranker", predicting(geolife, scratch, "ranker"), fastmob),
        ("000-009", "MovingPandas", movingpandas, movingpandas),
        ("000-009", "trackintel", trackintel, trackintel),
        ("000-009", "wherenext", ours(sample, scratch), trackintel),
    ]
    return pl.DataFrame(
        {
            "users": users,
            "tool": tool,
            "seconds": cost.seconds,
            "finished": cost.finished,
            "cpu_s": cost.cpu_s,
            "peak_mb": cost.peak_mb,
            "time / peer's": cost.seconds / peer.seconds,
            "memory / peer's": cost.peak_mb / peer.peak_mb,
        }
        for users, tool, cost, peer in runs
    )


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
            show("places-speed", speed(options.geolife, sample, scratch, trackintel))
        if options.only != "speed":
            show("places-quality", quality(options.geolife, pl.read_csv(scratch / "stays.csv")))


if __name__ == "__main__":
    main()
