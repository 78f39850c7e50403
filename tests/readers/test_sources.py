"""Folders, archives and several inputs at once, and how people are dealt into shards."""

import gc
import gzip
import io
import logging
import pickle
import tempfile
import zipfile
from datetime import UTC, datetime

import polars as pl
import pytest

from wherenext.errors import InputError
from wherenext.readers import read
from wherenext.readers.shared import inputs, shards
from wherenext.tables import History

FIX = "time,lat,lon\n2024-06-15T13:30:00Z,1,2\n"
PLT = "header\n" * 6 + "1,2,0,0,0,2024-06-15,13:30:00\n"


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return packed.getvalue()


def people(history):
    """Return how many fixes each person has in each shard, as a worker would load them."""
    loaded = (pickle.loads(pickle.dumps(shard))() for shard in history.shards)
    return [dict(fixes["user"].value_counts().iter_rows()) for fixes in loaded]


def crowd(count, each):
    row = pl.int_range(count * each)
    return pl.select(user=row % count, time=1_700_000_001 + row, lat=1.0, lon=2.0)


def test_unrelated_files_in_an_archive_are_skipped_and_counted(save, caplog):
    kmz = zipped(
        {
            "doc.kml": "<kml><Placemark><TimeStamp><when>2024-06-15T13:30:00Z</when></TimeStamp>"
            "<Point><coordinates>2,1</coordinates></Point></Placemark></kml>"
        }
    )
    members = {
        "Takeout/a.csv.gz": gzip.compress(FIX.encode()),
        "Takeout/b.kmz": kmz,
        "Takeout/index.html": "<html></html>",
        "Takeout/Settings.json": '{"on": true}',
        "Takeout/Saved Places.json": '{"features": [{"properties": {"google_maps_url": ""}}]}',
        "Takeout/photo.jpg": b"\xff\xd8\0\0",
        "__MACOSX/._a.csv": b"\0",
    }
    with caplog.at_level(logging.INFO):
        assert people(read(save("takeout.zip", zipped(members)))) == [{"me": 2}]
    assert caplog.messages[0].startswith("Files skipped")
    assert caplog.messages[0].endswith(": 4.")


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("b.gpx", "<gpx><trk>"),
        ("b.csv.gz", gzip.compress(FIX.encode())[:-9]),
        ("b.zip", zipped({"a.csv": FIX})[:-9]),
        ("Records.json", '{"locations": ['),
        ("Timeline.json", "\0\0"),
    ],
)
def test_a_damaged_file_in_a_folder_is_an_error(save, tmp_path, name, contents):
    save("a.csv", FIX)
    save(name, contents)
    with pytest.raises(InputError, match=name):
        read(tmp_path)


def test_limits_on_archives(save, monkeypatch):
    monkeypatch.setattr(inputs, "ALWAYS_ALLOWED_BYTES", 100_000)
    bloated = FIX + "\n" * 2_000_000
    for path in (
        save("a.zip", zipped({"a": bloated})),
        save("a.gz", gzip.compress(bloated.encode())),
    ):
        with pytest.raises(InputError, match="expands to more than"):
            read(path)
    nested = zipped({"a.csv": FIX})
    for _ in range(inputs.MAX_ARCHIVE_DEPTH):
        nested = zipped({"a.zip": nested})
    with pytest.raises(InputError, match="nested more than"):
        read(save("deep.zip", nested))


def test_people_can_be_named_after_folders_or_files(save, tmp_path):
    for name in ("ann/2023/x.csv", "ann/y.csv", "bob/x.csv"):
        save(name, FIX)
    assert people(read(tmp_path)) == [{"me": 3}]
    assert people(read(tmp_path, user_from="file")) == [{"x": 2, "y": 1}]
    for source in (tmp_path, [tmp_path / "ann", tmp_path / "bob/x.csv"]):
        assert people(read(source, user_from="folder")) == [{"ann": 2, "bob": 1}]


def test_nobody_is_in_two_shards_across_mixed_inputs(save, tmp_path):
    save("Data/0/Trajectory/a.plt", PLT)
    save("Data/1/Trajectory/a.plt", PLT)
    archive = save("more.zip", zipped({"Data/1/Trajectory/b.plt": PLT}))
    crowd(3, 2).write_parquet(tmp_path / "a.parquet")
    sources = [tmp_path / "Data", archive, tmp_path / "a.parquet", crowd(2, 1), read(crowd(4, 1))]
    assert people(read(sources)) == [{"0": 5}, {"1": 6}, {"2": 3, "3": 1}]


@pytest.mark.parametrize("order", ["user", "time"])
def test_parquet_is_dealt_into_whole_people(tmp_path, monkeypatch, order):
    monkeypatch.setattr(shards, "SHARD_ROWS", 100)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    crowd(12, 50).sort(order).write_parquet(tmp_path / "a.parquet")
    history = read(tmp_path / "a.parquet")
    assert people(history) == [{str(n): 50, str(n + 1): 50} for n in range(0, 12, 2)]
    assert history.fixes["time"].n_unique() == 600
    assert any(scratch.iterdir()) == (order == "time")
    del history
    gc.collect()
    assert not any(scratch.iterdir())


def test_hive_folders_name_people_and_shards_hold_no_fixes(save, tmp_path, monkeypatch):
    for folder in ("user=007/day=1", "user=007/day=2", "user=a%20b"):
        crowd(1, 5000).drop("user").write_parquet(save(f"fixes/{folder}/0.parquet", ""))
    monkeypatch.chdir(tmp_path)
    history = read("fixes")
    monkeypatch.chdir(tmp_path.parent)
    assert people(history) == [{"007": 10_000, "a b": 5000}]
    assert len(pickle.dumps(history.shards)) < 5000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "shp"}, "`format=` must be"),
        ({"timezone": "Mars"}, "Unknown time zone"),
        ({"columns": {"height": "h"}}, "`columns=` must be"),
        ({"columns": {"user": "who"}}, "no column for 'who'"),
    ],
)
def test_bad_options(save, options, message):
    with pytest.raises(InputError, match=message):
        read(save("a.csv", FIX), **options)


def test_rows_that_a_parquet_shard_drops_are_counted(tmp_path, caplog):
    crowd(2, 2).with_columns(lat=pl.Series([1.0, None, 1.0, 1.0])).write_parquet(tmp_path / "a")
    with caplog.at_level(logging.INFO):
        assert people(read(tmp_path / "a")) == [{"0": 2, "1": 1}]
    assert caplog.messages == ["Rows dropped for having no position: 1."]


def test_devices_and_own_names_outlast_merging_and_cutting():
    noon = datetime(2024, 6, 15, 12, tzinfo=UTC)
    fixes = pl.DataFrame({"user": "a", "time": [noon], "lat": 1.0, "lon": 2.0, "device": "phone"})
    names = pl.DataFrame({"user": ["a"], "name": "Home", "lat": 1.0, "lon": 2.0})
    history = History(shards=[fixes.clone], names=names)
    merged = read([history, history, fixes.drop("device")]).until(noon)
    assert merged.names.equals(names)
    assert merged.fixes["device"].to_list() == ["phone", "phone", None]
    assert History().names.schema == names.schema


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("history", {"timezone": "Mars"}, "Unknown time zone"),
        ("history", {"timezone": "UTC"}, "`timezone=` cannot change"),
        ("history", {"columns": {"lat": "y"}}, "`columns=` cannot change"),
        ("frame", {"format": "gpx"}, "`format=` is for files"),
        ("frame", {"user_from": "folder"}, "`user_from=` is for files"),
        ("frame", {"columns": ["lat"]}, "Cannot read"),
        ("frame", {"columns": "lat=lon,lon=lon"}, "both lat and lon"),
        ("frame", {"columns": "category=user"}, "no use for"),
        ("geolife", {"columns": "lat=y"}, "no use for"),
    ],
)
def test_options_that_cannot_apply_are_refused(save, kind, options, message):
    sources = {"history": read(crowd(1, 1)), "frame": crowd(1, 1), "geolife": save("a.plt", PLT)}
    with pytest.raises(InputError, match=message):
        read(sources[kind], **options)


@pytest.mark.parametrize(
    ("option", "value"), [("timezone", "UTC"), ("date_order", "dmy"), ("user_from", "file")]
)
def test_an_option_that_changes_nothing_is_noted(save, caplog, option, value):
    with caplog.at_level(logging.INFO):
        read(save("a.csv", "time,lat,lon\n06/06/2024 10:00,1,2\n"), **{option: value})
        assert "changed nothing" not in caplog.text
        read(save("a.csv", "user,time,lat,lon\n7,2024-06-15T13:30:00Z,1,2\n"), **{option: value})
    assert f"`{option}=` changed nothing" in caplog.text
