"""Time every feature through each of its interfaces, beside an earlier release and the peers.

python benchmarks/speed.py [PART...] [--old SRC] [--fastmob PYTHON] [--geolife DIR] [--fit FILE...]

Parts: features, fit, geolife, markov, first, startup, growth, scale, http. `fit` and `geolife` need
their data; the others simulate theirs afresh. `--old` is the src folder of a checkout of release
0.1, which runs on this interpreter. Every figure comes from a process of its own, so that its peak
memory is its own. Run nothing else meanwhile.
"""

import argparse
import json
import os
import secrets
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import polars as pl
from measuring import Cost, measure, show

HERE = Path(__file__).resolve().parent
TOWNS = {"small": (5, 28), "large": (150, 56)}  # people, days
BRIGHTKITE = (58_000, 4_700_000, 770_000)  # people, check-ins, places

#: Each feature's command, and the same work in Python. A town's files are in the current folder.
FEATURES = {
    "convert": ("convert fixes -o all.parquet", "wn.write(wn.read('fixes').fixes, 'all.parquet')"),
    "visits": ("visits fixes -o visits.parquet", "wn.find_visits('fixes')"),
    "fit": ("fit fixes -o model --replace", "wn.fit('fixes')"),
    "evaluate": ("evaluate visits.parquet", "wn.evaluate('visits.parquet')"),
    "en-route": ("evaluate fixes --en-route 0.5", "wn.evaluate('fixes', en_route=0.5)"),
    "ahead": (
        "evaluate visits.parquet --ahead 1h,24h",
        "wn.evaluate('visits.parquet', ahead='1h,24h')",
    ),
    "candidates": ("candidates visits.parquet -o candidates.parquet", None),
    "predict": ("predict model", "wn.load('model').predict()"),
    "explain": ("predict model --explain", "wn.load('model').predict(explain=True)"),
    "steps": ("predict model --steps 3", "wn.load('model').predict(steps=3)"),
    "within": (
        "predict model --user 0 --place 0:1 --within 1h",
        "wn.load('model').chance('0:1', datetime.timedelta(hours=1), '0')",
    ),
    "whereabouts": ("whereabouts model", "wn.load('model').whereabouts()"),
    "places": ("places model", "wn.load('model').places"),
    "flow": ("flow model -o flow.csv", "flow.forecast(wn.load('model').visits)"),
    "moves": ("flow model --moves --cell 1000 -o moves.csv", None),
    "report": ("report model -o report.html", None),
    "update": ("update model fixes", "wn.load('model').update('fixes')"),
    "refit": ("refit model", "wn.load('model').refit()"),
    "token": ("token model 0", None),
    "forget": ("forget model 1", "wn.load('model').forget('2')"),
}
NOT_IN_OLD = {"en-route", "ahead", "candidates", "whereabouts", "places", "moves", "refit", "token"}

BEST = """
import time, polars as pl
def best(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter(); work(); times.append(time.perf_counter() - began)
    return min(times)
"""
PRELUDE = """
import datetime, wherenext as wn, wherenext.api
from wherenext import flow
from wherenext.simulate import simulate, simulate_checkins
"""
FASTMOB_PLACES = """
import sys, fastmob
fixes = fastmob.io.load_geolife_trajectories(sys.argv[1])
stays = fastmob.stay_locations(fixes, minutes_for_a_stop=20, spatial_radius_km=0.2)
fastmob.cluster(stays)
"""


class Release(NamedTuple):
    """The installed wherenext, or the one in a folder."""

    name: str
    source: str | None = None

    def interpreter(self, *settings: str) -> list[str]:
        path = [f"PYTHONPATH={self.source}"] if self.source else []
        return ["env", *path, *settings, sys.executable]

    def command(self, *arguments: object, cache: str = "") -> Cost:
        """Time a command, with the kernels in another cache if one is given."""
        interpreter = self.interpreter(*[f"NUMBA_CACHE_DIR={cache}"] * bool(cache))
        words = [word for word in arguments if not (self.source and word == "--replace")]
        return measure(*interpreter, "-m", "wherenext", *words)

    def python(self, code: str):
        return printed(*self.interpreter(), "-c", BEST + PRELUDE + code)


NOW = Release("now")


def printed(*command: str):
    """Run a command, and return the JSON that it prints."""
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout or "null")


def in_turn(runs, rounds: int) -> dict[str, Cost]:
    """Return each run's median cost. They take turns, so that a slow spell is fair to all."""
    costs = [[run() for run in runs.values()] for _ in range(rounds)]
    return {
        name: Cost(*map(statistics.median, zip(*theirs, strict=True)))
        for name, theirs in zip(runs, zip(*costs, strict=True), strict=True)
    }


def compared(costs: dict[str, Cost], yardstick: str, **columns):
    """Yield a row for each cost, with its time as a share of the yardstick's if that was run."""
    for name, (seconds, cpu_s, peak_mb, _) in costs.items():
        row = {**columns, "run": name, "seconds": seconds, "cpu_s": cpu_s, "peak_mb": peak_mb}
        yield row | ({"share": seconds / costs[yardstick].seconds} if yardstick in costs else {})


def features(options):
    for size in options.towns:
        town = Path(f"town-{size}").resolve()
        NOW.python(f"simulate(*{TOWNS[size]}, {options.seed}).write_fixes({str(town)!r})")
        rows = {feature: {"size": size, "feature": feature} for feature in FEATURES}
        for release in options.releases:
            with chdir(tempfile.mkdtemp(dir=".")):
                Path("fixes").symlink_to(town)
                for feature, (command, code) in FEATURES.items():
                    if release is not NOW and feature in NOT_IN_OLD:
                        continue
                    if size == "small" and feature != "forget":
                        release.command(*command.split())  # compiles
                    cost, row = release.command(*command.split()), rows[feature]
                    if release is not NOW:
                        row[f"{release.name}: command_s"] = cost.seconds
                        continue
                    timing = f"print(best(lambda: {code}, {1 + (size == 'small')}))"
                    row |= {"command_s": cost.seconds, "peak_mb": cost.peak_mb}
                    row["python_s"] = code and release.python(timing)
        yield from rows.values()


def fit(options):
    for path in options.fit:
        runs = {
            one.name: lambda one=one, path=path: one.command(
                "fit", path, "-o", one.name, "--replace"
            )
            for one in _compiled(options)
        }
        yield from compared(in_turn(runs, options.rounds), "0.1", data=Path(path).name)


def geolife(options):
    def ours(release, *arguments):
        return lambda: release.command(*arguments, options.geolife, "-o", "out.parquet")

    if not options.geolife:
        return
    runs = {"fastmob": lambda: measure(options.fastmob, "-c", FASTMOB_PLACES, options.geolife)}
    for release in _compiled(options):
        runs[f"{release.name}: visits"] = ours(release, "visits")
        runs[f"{release.name}: predict"] = ours(release, "predict")
        ours(release, "visits", "--method", "tdado")()  # compiles, and fills the page cache
    runs["now: visits --method tdado"] = ours(NOW, "visits", "--method", "tdado")
    runs["now: predict, adaboost-markov"] = ours(NOW, "predict", "--model", "adaboost-markov")
    yield from compared(in_turn(runs, options.rounds), "fastmob")


def markov(options):
    reading = "visits = pl.read_parquet('visits.parquet')\n"
    ours = "print(best(lambda: wn.fit(visits, 'markov-2').predict(top=1), 6))"
    peer = f"""import sys; sys.path.append({sysconfig.get_path("purelib")!r})  # for Polars
{BEST}{reading}from fastmob.models import NextLocationPredictor as Predictor
print(best(lambda: Predictor(2).fit(visits, "place", "user", "start").predict(), 6))"""
    for people in (500, 20_000):
        NOW.python(f"""
visits = simulate_checkins({people}, {80 * people}, {13 * people}, {options.seed})
visits.select("user", "place", "start").write_parquet("visits.parquet")""")
        row = {f"{one.name}_s": one.python(reading + ours) for one in options.releases}
        theirs = printed(options.fastmob, "-c", peer)
        yield {"check-ins": 80 * people, **row, "fastmob_s": theirs, "ratio": row["now_s"] / theirs}


def first(options):
    """A newcomer's first answer, from three GPX files of a week each, with nothing compiled."""
    NOW.python(f"simulate(1, 21, {options.seed}, 120).fixes.write_parquet('weeks.parquet')")
    fixes = pl.read_parquet("weeks.parquet")
    point = '<trkpt lat="{}" lon="{}"><time>{}</time></trkpt>'
    points = fixes.select(pl.format(point, "lat", "lon", pl.col("time").dt.strftime("%FT%TZ")))
    files = [Path(f"week-{number}.gpx") for number in range(3)]
    for file, week in zip(files, points.iter_slices(points.height // 3 + 1), strict=True):
        file.write_text(f"<gpx><trk><trkseg>{''.join(week.to_series())}</trkseg></trk></gpx>")
    runs = {
        one.name: lambda one=one: one.command("predict", *files, cache=tempfile.mkdtemp(dir="."))
        for one in options.releases
    }
    yield from compared(in_turn(runs, options.rounds), "0.1")


def startup(options):
    def quickest(run, *command):
        return min(run(*command).seconds for _ in range(5))

    libraries = "import polars, numba, typer, pydantic.types, tzfpy, holidays"
    for release in _compiled(options):
        release.command("fit", "town.parquet", "-o", release.name, "--replace")
        yield {
            "release": release.name,
            "help_s": quickest(release.command, "--help"),
            "predict_s": quickest(release.command, "predict", release.name),
            "imports_s": quickest(measure, sys.executable, "-c", libraries),
        }


def growth(options):
    """One person with ten times the visits."""
    for release in options.releases:
        small, large = (
            release.python(f"""
visits = simulate_checkins(1, {size}, {size // 5}, {options.seed})
print(best(lambda: wn.evaluate(visits), 2))""")
            for size in (2_000, 20_000)
        )
        yield {"release": release.name, "2,000_s": small, "20,000_s": large, "ratio": large / small}


def scale(options):
    """Fit and evaluate at a tenth of the size of the whole of Brightkite, and at all of it."""
    friends = ["--friends", options.friends] if options.friends else []
    edges = f"wn.readers.read_friends({options.friends!r})" if friends else None
    releases = _compiled(options)
    for fraction in (10, 1):
        sizes = [size // fraction for size in BRIGHTKITE]
        NOW.python(f"wn.write(simulate_checkins(*{sizes}, {options.seed}, {edges}), 'in.parquet')")
        for model in ("mdc-mcm", "ranker"):
            command = ("evaluate", "in.parquet", "--model", model, *friends)
            costs = {release.name: release.command(*command) for release in releases}
            yield from compared(costs, "0.1", checkins=sizes[1], model=model)


def http(options):
    subprocess.run([sys.executable, HERE / "service.py", "rates"], check=True)
    return []


def _compiled(options) -> list[Release]:
    """Return the releases, once they have compiled their kernels on town.parquet."""
    if not Path("town.parquet").exists():
        NOW.python(f"wn.write(simulate(5, 28, {options.seed}).fixes, 'town.parquet')")
        for release in options.releases:
            release.python("""
wn.fit("town.parquet").predict()
wn.evaluate(simulate_checkins(30, 2000, 200), ["ranker", "mdc-mcm", "adaboost-markov"])""")
    return options.releases


def main() -> None:
    every = (features, fit, geolife, markov, first, startup, growth, scale, http)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add, path = parser.add_argument, os.path.abspath
    add("parts", nargs="*", metavar="PART")
    add("--old", type=path, metavar="SRC", help="the src folder of release 0.1")
    add("--fastmob", type=path, default=sys.executable, metavar="PYTHON", help="one that has it")
    add("--geolife", type=path, metavar="DIR", help="Geolife's Data folder")
    add("--fit", type=path, nargs="+", default=[], metavar="FILE", help="histories to fit on")
    add("--friends", type=path, metavar="EDGES", help="Brightkite's edge list")
    add("--towns", nargs="+", choices=list(TOWNS), default=list(TOWNS), help="of `features`")
    add("--rounds", type=int, default=3, help="of `fit`, `geolife` and `first`")
    add("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}. Choose from {', '.join(parts)}.")
    options.releases = [NOW, *[Release("0.1", options.old)] * bool(options.old)]
    for release in options.releases:  # as an installation does
        release.python("import compileall; compileall.compile_dir(wn.__path__[0], quiet=2)")
    print(f"Seed {options.seed}")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in options.parts or parts:
            if rows := list(parts[name](options)):
                show(f"speed-{name}", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
