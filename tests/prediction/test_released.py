"""A file of each released model format still opens whole, and gives the answers that it gave.

`format-1.wherenext` holds two simulated people's fixes and six simulated people's check-ins.
Never write these files again: add a migration instead.
"""

import json
from pathlib import Path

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
