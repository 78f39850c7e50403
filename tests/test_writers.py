import csv
import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from wherenext.errors import InputError
from wherenext.readers import read
from wherenext.tables import VISITS, conform
from wherenext.writers import check_output, write

WHEN = datetime(2024, 6, 15, 13, 30, 0, 250, tzinfo=UTC)
TEXTS = ["007", "=1+1", "'=x", "'tis", "-5", "@me", " a ", "# 1", 'Café "B",\nupstairs', "NA"]
SUFFIXES = [".csv", ".parquet", ".geojson"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_visits_read_back_the_same(tmp_path, suffix):
    located = pl.int_range(pl.len()) % 2 == 0
    table = pl.DataFrame(dict.fromkeys(("visit", "user", "place", "name"), TEXTS)).with_columns(
        start=WHEN,
        end=pl.when(located).then(WHEN + timedelta(hours=1)),
        lat=pl.when(located).then(1 / 3),
        lon=pl.when(located).then(-1e-7),
        utc_offset_min=pl.when(~located).then(330),
        role=pl.lit("test"),
    )
    visits = conform(table, VISITS)
    write(visits, tmp_path / f"a{suffix}")
    assert read(tmp_path / f"a{suffix}").visits.rows() == visits.rows()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_fixes_read_back_the_same(tmp_path, suffix):
    table = pl.DataFrame({"user": TEXTS, "track": TEXTS})
    fixes = read(table.with_columns(time=WHEN, lat=1 / 3, lon=2.0, accuracy=5.5)).fixes
    write(fixes, tmp_path / f"a{suffix}")
    assert read(tmp_path / f"a{suffix}").fixes.rows() == fixes.rows()


def test_csv_has_utc_times_seconds_and_no_formulas(tmp_path):
    local = pl.Series([WHEN.replace(microsecond=0)]).dt.convert_time_zone("Asia/Tokyo")
    table = pl.DataFrame({"at": local, "dwell": [timedelta(minutes=1)], "name": ["=1+1"]})
    write(table, tmp_path / "a.csv")
    rows = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert rows[1] == ["2024-06-15T13:30:00Z", "60.0", "'=1+1"]


def test_geojson_polygons_run_anticlockwise(tmp_path):
    cells = pl.DataFrame({"south": [1.0], "west": 2.0, "north": 3.0, "east": 4.0, "people": 5})
    write(cells, tmp_path / "a.geojson")
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    ring = [[2, 1], [4, 1], [4, 3], [2, 3], [2, 1]]
    assert feature["geometry"] == {"type": "Polygon", "coordinates": [ring]}
    assert feature["properties"] == {"people": 5}


def test_geojson_without_coordinates_or_rows(tmp_path):
    for rows in (0, 2):
        write(pl.DataFrame({"place": ["a", "b"]}).head(rows), tmp_path / "a.geojson")
        features = json.loads((tmp_path / "a.geojson").read_text())["features"]
        assert [feature["geometry"] for feature in features] == [None] * rows


@pytest.mark.parametrize(("name", "message"), [("a.shp", "End it in"), ("no/a.csv", "no folder")])
def test_unusable_paths_are_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name)
