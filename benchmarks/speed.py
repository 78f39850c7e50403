"""Time every feature through each of its interfaces, on fresh simulated data, beside the peers.

python benchmarks/speed.py [PART...] [--geolife DIR] [--friends EDGES] [--seed N]

Parts: features, markov, startup, growth, scale, http, peers. Every figure comes from a process of
its own, so that its peak memory is its own. Run nothing else meanwhile.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from measuring import WHERENEXT, measure, show

HERE = Path(__file__).parent
TOWNS = {"small": (5, 28), "large": (150, 56)}  # people, days
BRIGHTKITE = (58_000, 4_700_000, 770_000)  # people, check-ins, places

#: Each feature's command, and the same work in Python. A town's files are in the current folder.
FEATURES = {
    "convert": ("convert fixes -o all.parquet", "wn.write(wn.read('fixes').fixes, 'all.parquet')"),
    "visits": ("visits fixes -o visits.parquet", "wn.find_visits('fixes')"),
    "fit": ("fit visits.parquet -o model", "wn.fit('visits.parquet')"),
    "evaluate": ("evaluate visits.parquet", "wn.evaluate('visits.parquet')"),
    "predict": ("predict model", "wn.load('model').predict()"),
    "explain": ("predict model --explain", "wn.load('model').predict(explain=True)"),
    "steps": ("predict model --steps 3", "wn.load('model').predict(steps=3)"),
    "within": (
        "predict model --user 0 --place 0:1 --within 1h",
        "wn.load('model').chance('0:1', datetime.timedelta(hours=1), '0')",
    ),
    "flow": ("flow model -o flow.csv", "flow.forecast(wn.load('model').visits)"),
    "report": ("report model -o report.html", None),
    "update": ("update model fixes", "wn.load('model').update('fixes')"),
    "forget": ("forget model 1", "wn.load('model').forget('2')"),
}

PRELUDE = """
import datetime, json, time, polars as pl, wherenext as wn, wherenext.api
from wherenext import flow
from wherenext.simulate import simulate, simulate_checkins
def best(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter(); work(); times.append(time.perf_counter() - began)
    return min(times)
"""


def python(code: str):
    """Run code in a fresh process, and return the JSON that it prints."""
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + code], check=True, stdout=subprocess.PIPE
    )
    return json.loads(done.stdout or "null")


def features(options):
    for size, (people, days) in TOWNS.items():
        os.chdir(tempfile.mkdtemp(dir=options.scratch))
        python(f"simulate({people}, {days}, {options.seed}).write_fixes('fixes')")
        for feature, (command, code) in FEATURES.items():
            if size == "small" and feature != "forget":
                measure(WHERENEXT, *command.split())  # compiles
            cost = measure(WHERENEXT, *command.split())
            in_python = code and python(f"print(best(lambda: {code}, {1 + (size == 'small')}))")
            yield {
                "size": size,
                "feature": feature,
                "command_s": cost.seconds,
                "peak_mb": cost.peak_mb,
                "python_s": in_python,
            }


def markov(options):
    for people in (500, 20_000):
        ours, theirs = python(f"""
from fastmob.models import NextLocationPredictor
visits = simulate_checkins({people}, {80 * people}, {13 * people}, {options.seed})
visits = visits.select("user", "place", "start")
ours = best(lambda: wn.fit(visits, "markov-2").predict(top=1), 4)
theirs = best(lambda: NextLocationPredictor(2).fit(visits, "place", "user", "start").predict(), 4)
print([ours, theirs])""")
        yield {"people": people, "markov-2_s": ours, "fastmob_s": theirs, "ratio": ours / theirs}


def startup(options):
    def quickest(*command):
        return min(measure(*command).seconds for _ in range(5))

    os.chdir(options.scratch)
    python(f"wn.write(simulate(5, 28, {options.seed}).fixes, 'town.parquet')")
    os.environ["NUMBA_CACHE_DIR"] = str(options.scratch / "cache")
    cold, warm = (measure(WHERENEXT, "predict", "town.parquet").seconds for _ in range(2))
    measure(WHERENEXT, "fit", "town.parquet", "-o", "model")
    predict = quickest(WHERENEXT, "predict", "model")
    del os.environ["NUMBA_CACHE_DIR"]
    imports = quickest(
        sys.executable, "-c", "import polars, numba, typer, pydantic.types, tzfpy, holidays"
    )
    yield {
        "compile_s": cold - warm,
        "help_s": quickest(WHERENEXT, "--help"),
        "predict_s": predict,
        "imports_s": imports,
        "ratio": predict / imports,
    }


def growth(options):
    """One person with ten times the visits."""
    small, large = (
        python(f"""
visits = simulate_checkins(1, {size}, {size // 5}, {options.seed})
print(best(lambda: wn.evaluate(visits), 2))""")
        for size in (2_000, 20_000)
    )
    yield {"2,000 visits_s": small, "20,000 visits_s": large, "ratio": large / small}


def scale(options):
    """Fit and evaluate at the size of the whole of Brightkite, and at a tenth of it."""
    friends = ["--friends", options.friends] if options.friends else []
    edges = f"wn.readers.read_friends({str(options.friends)!r})" if friends else None
    tenth = {}
    for fraction in (10, 1):
        path, sizes = (
            options.scratch / "checkins.parquet",
            [size // fraction for size in BRIGHTKITE],
        )
        python(f"wn.write(simulate_checkins(*{sizes}, {options.seed}, {edges}), {str(path)!r})")
        for model in ("mdc-mcm", "ranker"):
            cost = measure(WHERENEXT, "evaluate", path, "--model", model, *friends)
            yield {
                "check-ins": sizes[1],
                "model": model,
                "seconds": cost.seconds,
                "peak_mb": cost.peak_mb,
                "ratio to a tenth": cost.seconds / tenth.setdefault(model, cost.seconds),
            }


def http(options):
    subprocess.run([sys.executable, HERE / "service.py", "rates"], check=True)
    return []


def peers(options):
    if options.geolife:
        command = [sys.executable, HERE / "places.py", options.geolife, "--only", "speed"]
        subprocess.run(command, check=True)
    return []


def main() -> None:
    parts = {
        part.__name__: part for part in (features, markov, startup, growth, scale, http, peers)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--geolife", type=os.path.abspath, help="Geolife's Data folder")
    parser.add_argument("--friends", type=os.path.abspath, help="Brightkite's edge list")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"Seed {options.seed}")
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for name in options.parts or parts:
            if rows := list(parts[name](options)):
                show(f"speed-{name}", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
