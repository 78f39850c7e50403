"""Runs everything on a simulated town, and keeps the results in a folder."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from wherenext.api import fit
from wherenext.errors import InputError
from wherenext.files import PathLike, replacing, scratch
from wherenext.models.ranker import Ranker
from wherenext.prediction.predictor import Predictor
from wherenext.report.busy_sites import forecast_day
from wherenext.report.page import Report, build
from wherenext.simulate import Score, Town, simulate
from wherenext.simulate.ground import COUNTRY
from wherenext.writers import write

PEOPLE, DAYS, INTERVAL_S = 16, 45, 120
#: Growing trees is most of the wait, and a small town gains little from more.
TREES = 40
#: Fitting for trips and whereabouts too would treble the wait. Both are answered without it.
MODES = ("hidden", "live", "given")
FIXES, MODEL, REPORT = "fixes.parquet", "town.wherenext", "report.html"
FILES = (
    FIXES,
    "friends.csv",
    "visits.csv",
    "places.csv",
    MODEL,
    "predictions.csv",
    "evaluation.json",
    "flow.csv",
    REPORT,
)
#: The digest of each file that the demo wrote. Only a file that still has it is ever replaced.
RECEIPT = ".wherenext-demo.json"


class Demo(NamedTuple):
    town: Town
    predictor: Predictor
    found: Score
    report: Report


def run(folder: PathLike) -> Demo:
    """Simulate a town, find its visits, fit, predict, evaluate and forecast flow, into `FILES`."""
    with _filling(Path(folder)) as draft:
        town = simulate(PEOPLE, DAYS, interval_s=INTERVAL_S)
        ranker = Ranker(max_trees=TREES)
        predictor = fit(town.fixes, ranker, friends=town.friends, country=COUNTRY, modes=MODES)
        predictor.inform(names=town.places["name", "lat", "lon"])
        report = build(predictor, simulated=True)
        tables = {
            FIXES: town.fixes,
            "friends.csv": town.friends,
            "visits.csv": predictor.visits,
            "places.csv": predictor.places,
            "predictions.csv": predictor.predict(),
            "flow.csv": forecast_day(predictor, report.person, report.tomorrow),
        }
        for name, table in tables.items():
            write(table, draft / name)
        accuracy = report.appraisal and report.appraisal.accuracy
        _write_json(accuracy and accuracy.evaluation, draft / "evaluation.json")
        predictor.save(draft / MODEL)
        report.save(draft / REPORT)
    return Demo(town, predictor, town.score(predictor.visits), report)


@contextmanager
def _filling(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once all are written."""
    _check_ours(folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with scratch(folder) as draft:
        yield draft
        _write_json({"sha256": {name: _digest(draft / name) for name in FILES}}, draft / RECEIPT)
        _check_ours(folder)
        for name in (*FILES, RECEIPT):
            (draft / name).replace(folder / name)


def _check_ours(folder: Path) -> None:
    """Refuse a folder where writing would replace anything but the demo's own, unchanged files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Choose another folder.")
    try:
        digests = dict(json.loads((folder / RECEIPT).read_bytes())["sha256"])
    except FileNotFoundError:
        digests = {}
    except (ValueError, KeyError, TypeError) as error:
        raise _foreign(folder / RECEIPT) from error
    for path in (folder / name for name in FILES):
        is_ours = path.is_file() and _digest(path) == digests.get(path.name)
        if path.is_symlink() or (path.exists() and not is_ours):
            raise _foreign(path)


def _foreign(path: Path) -> InputError:
    return InputError(
        f"The demo would replace {path}, which it did not write or which has changed since. "
        "Move that file, or choose another folder."
    )


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _write_json(value: object, path: Path) -> None:
    with replacing(path) as stream:
        stream.write(json.dumps(value, indent=1).encode())
