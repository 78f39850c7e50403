"""Time `wherenext visits` against its peers on Geolife, and measure how good the places are.

python benchmarks/places.py PATH/TO/Geolife/Data [--only speed|quality]

Each timed run is a process of its own, from start-up to result, on files that are in the page
cache and with our kernels already compiled.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import polars as pl

RESULTS = Path(__file__).parent / "results"
FIRST_USERS = [f"{number:03}" for number in range(10)]

FASTMOB = """
import sys, fastmob
fixes = fastmob.io.load_geolife_trajectories(sys.argv[1])
stays = fastmob.stay_locations(fixes, minutes_for_a_stop=20, spatial_radius_km=0.2)
fastmob.cluster(stays)
"""
TRACKINTEL = """
import sys, trackintel
fixes, _ = trackintel.io.read_geolife(sys.argv[1])
_, stays = fixes.generate_staypoints(dist_threshold=200, time_threshold=20, gap_threshold=24 * 60)
stays.generate_locations(epsilon=100, num_samples=1)
table = stays[["user_id"]].assign(lat=stays.geometry.y, lon=stays.geometry.x)
table.to_csv(sys.argv[2], index=False)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_s: float
    peak_mb: float
    finished: bool


def measure(*command: object) -> Cost:
    """Run a command, and return its times and peak resident memory. It may set itself an alarm."""
    with tempfile.TemporaryFile() as notes:
        began = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdout=notes, stderr=notes)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        timed_out = os.waitstatus_to_exitcode(status) == -signal.SIGALRM
        if status and not timed_out:
            notes.seek(0)
            sys.exit(notes.read().decode())
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_mb, not timed_out)


def ours(folder: Path, scratch: Path, method: str = "stays") -> Cost:
    command = Path(sys.executable).with_name("wherenext")
    return measure(command, "visits", folder, "-o", scratch / "visits.parquet", "--method", method)


def speed(geolife: Path, sample: Path, scratch: Path, trackintel: Cost) -> pl.DataFrame:
    ours(geolife, scratch, "tdado")  # Compiles every kernel, and fills the page cache.
    fastmob = measure(sys.executable, "-c", FASTMOB, geolife)
    runs = [
        ("all", "fastmob", fastmob, fastmob),
        ("all", "wherenext", ours(geolife, scratch), fastmob),
        ("all", "wherenext, tdado", ours(geolife, scratch, "tdado"), fastmob),
        ("000-009", "trackintel", trackintel, trackintel),
        ("000-009", "wherenext", ours(sample, scratch), trackintel),
    ]
    return pl.DataFrame(
        {
            "users": users,
            "tool": tool,
            "seconds": cost.seconds,
            "cpu_s": cost.cpu_s,
            "peak_mb": cost.peak_mb,
            "time / peer's": cost.seconds / peer.seconds,
            "memory / peer's": cost.peak_mb / peer.peak_mb,
        }
        for users, tool, cost, peer in runs
    )


def quality(geolife: Path, their_stays: pl.DataFrame) -> pl.DataFrame:
    from wherenext.places import PlaceSettings, observe, settle, summarise
    from wherenext.places.given import metres_between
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


def show(name: str, table: pl.DataFrame) -> None:
    RESULTS.mkdir(exist_ok=True)
    table.write_csv(RESULTS / f"{name}.csv")
    with pl.Config(
        tbl_formatting="MARKDOWN", tbl_cols=-1, tbl_rows=-1, tbl_width_chars=200, float_precision=3
    ):
        print(table, flush=True)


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
