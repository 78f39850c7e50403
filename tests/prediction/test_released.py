"""A file of each released model format still opens whole, and gives the answers that it gave.

`format-1.wherenext` holds two simulated people's fixes and six simulated people's check-ins.
`format-2.wherenext` holds more check-ins, so that its ranker has a network.
Never write these files again: add a migration instead.
"""

import json
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import wherenext as wn

RELEASED = sorted(Path(__file__).with_name("released").glob("format-*.wherenext"))


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_released_file_gives_its_answers(path):
    expected, predictor = json.loads(path.with_suffix(".json").read_text()), wn.load(path)
    predictor.inform(min_people=1)  # format 1 offered a place after one visitor
    table = predictor.predict(top=3)
    assert predictor.visits.height == expected["visits"]
    assert table["place"].to_list() == expected["place"]
    assert table["probability"].to_list() == pytest.approx(expected["probability"], abs=1e-3)
    assert table["start"].dt.epoch("s").to_list() == pytest.approx(expected["start"], abs=60)


def test_every_earlier_format_is_among_them():
    from wherenext.prediction.storage import VERSION

    assert {f"format-{version}" for version in range(1, VERSION)} <= {
        path.stem for path in RELEASED
    }


def test_a_format_1_tail_goes_on_with_new_and_late_fixes(tmp_path):
    predictor = wn.load(RELEASED[0])
    user = predictor.visits.drop_nulls("end")["user"][0]
    before = predictor.visits.filter(user=user)
    end, lat, lon = before["end", "lat", "lon"].row(-1)

    def fixes(since: datetime, minutes: range, north: float = 0) -> pl.DataFrame:
        times = [since + timedelta(minutes=minute) for minute in minutes]
        return pl.DataFrame({"user": user, "time": times, "lat": lat + north, "lon": lon})

    assert predictor.update(fixes(end, range(70, 100), north=0.05)) == {}
    predictor.save(tmp_path / "new.wherenext")
    predictor = wn.load(tmp_path / "new.wherenext")
    assert predictor.update(fixes(end, range(1, 61))) == {}
    assert predictor.update(fixes(before["start"][0], range(-600, -500), north=0.1)) == {}
    after = predictor.visits.filter(user=user)
    assert after[1:-2].equals(before[:-1])
    assert after["place", "start", "end"].row(-2) == (
        *before["place", "start"].row(-1),
        end + timedelta(hours=1),
    )
    assert (after["end"] - after["start"]).dt.total_minutes().gather([0, -1]).to_list() == [99, 29]
