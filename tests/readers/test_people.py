"""Whose rows are, and from which device, where the input has no plain user column."""

import json
import logging
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
import xlsxwriter

import wherenext as wn
from wherenext.errors import InputError
from wherenext.readers import read

START = datetime(2024, 6, 15, tzinfo=UTC)


def day(home=48.2, work=48.3, hours=range(8, 17)):
    """Return a fix every 15 minutes of a day at home, but for some hours at work."""
    times = [START + timedelta(minutes=15 * n) for n in range(96)]
    lat = [work if time.hour in hours else home for time in times]
    return pl.DataFrame({"time": times, "lat": lat, "lon": 11.6})


ANN, BOB, TABLET = day(), day(47.2, 47.3), day(hours=())


def rec(fixes, **more):
    messages = fixes.select("lat", "lon", tst=pl.col("time").dt.epoch("s")).to_dicts()
    return "".join(f"0\t*\t{json.dumps(one | {'_type': 'location'} | more)}\n" for one in messages)


def gpx(**tracks):
    def points(fixes):
        point = '<trkpt lat="{1}" lon="{2}"><time>{0:%FT%TZ}</time></trkpt>'
        return "".join(point.format(*row) for row in fixes.rows())

    named = (f"<trk><name>{n}</name><trkseg>{points(f)}</trkseg></trk>" for n, f in tracks.items())
    return f"<gpx>{''.join(named)}</gpx>"


def who(history):
    fixes = history.fixes
    return {(fix["user"], fix.get("device")) for fix in fixes.to_dicts()}


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        ({"user": "ann", "device_id": "a"}, {}, ("ann", "a")),
        ({"device_id": "a"}, {}, ("a", None)),
        ({"device_id": "a"}, {"columns": {"device": "device_id"}}, ("me", "a")),
        ({"device": "a"}, {}, ("me", "a")),
        ({"device": "a"}, {"user_from": "device"}, ("a", "a")),
    ],
)
def test_columns_of_devices(names, options, expected):
    frame = ANN.with_columns(pl.lit(value).alias(name) for name, value in names.items())
    assert who(read(frame, **options)) == {expected}


def test_google_tags_devices(save):
    fix = {"latitudeE7": 482000000, "longitudeE7": 116000000, "timestamp": START.isoformat()}
    records = {"locations": [fix | {"deviceTag": -7}, fix]}
    assert who(read(save("Records.json", json.dumps(records)))) == {("me", "-7"), ("me", None)}


def test_owntracks_accounts_are_people_once_there_are_several(save, tmp_path):
    ann = save("store/rec/ann/phone/2024-06.rec", rec(ANN, topic="owntracks/user/device"))
    bob = save("store/bob.rec", rec(BOB, topic="owntracks/Bob/watch"))
    assert who(read(ann)) == {("me", "phone")}
    both = {("ann", "phone"), ("bob", "watch")}
    assert who(read(tmp_path)) == who(read(tmp_path, user_from="folder")) == both
    assert who(read([read(ann), read(bob)])) == both


def test_an_update_finds_the_account_in_the_model(save):
    ann = save("a.rec", rec(ANN, topic="owntracks/ann/phone"))
    bob = save("b.rec", rec(BOB, topic="owntracks/bob/phone"))
    later = ANN.with_columns(pl.col("time") + timedelta(days=1))
    more = save("c.rec", rec(later, topic="owntracks/ann/phone"))
    for first, expected in ((ANN, {"me": 5}), ([ann, bob], {"ann": 5, "bob": 3})):
        predictor = wn.fit(first, "most-frequent")
        predictor.update(read(more))
        assert dict(predictor.visits["user"].value_counts().rows()) == expected


@pytest.mark.parametrize("other", [BOB, day(work=48.1)], ids=["stranger", "housemate"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_unnamed_files_of_several_people_are_refused(tmp_path, other, suffix):
    for name, fixes in (("ann", ANN), ("bob", other)):
        getattr(fixes, f"write_{suffix}")(tmp_path / f"{name}.{suffix}")
    with pytest.raises(InputError, match=r'different people.*`user_from="file"`'):
        read(tmp_path)
    assert who(read(tmp_path, user_from="file")) == {("ann", None), ("bob", None)}


@pytest.mark.parametrize("devices", [(None, None), ("iphone", "iphone"), ("111", "222")])
def test_people_are_told_apart_over_many_files_and_whatever_their_devices(devices):
    frames = [
        fixes.with_columns(pl.col("time") + timedelta(days=days), device=pl.lit(device))
        for fixes, device in zip((ANN, day(work=48.1)), devices, strict=True)
        for days in range(8)
    ]
    with pytest.raises(InputError, match="different people"):
        read(frames)


@pytest.mark.parametrize(
    ("other", "is_device"),
    [
        (TABLET, True),
        (day(45.0, hours=()), True),
        (day(hours=range(8, 24)), True),  # It is carried to work, and left there.
        (ANN[::2], False),
        (BOB.with_columns(pl.col("time") + timedelta(days=1)), False),
    ],
)
def test_a_file_that_stays_behind_is_a_device(tmp_path, other, is_device):
    ANN.write_csv(tmp_path / "a.csv")
    other.write_csv(tmp_path / "b.csv")
    device = str(tmp_path / "b.csv") if is_device else None
    assert who(read(tmp_path)) == {("me", None), ("me", device)}


def test_two_sparse_recordings_of_one_journey_are_one_person():
    journey = day().with_columns(lat=40 + pl.int_range(96) / 10)
    later = journey.with_columns(pl.col("time") + timedelta(minutes=4), pl.col("lat") + 0.027)
    assert who(read([journey[::4], later[::4]])) == {("me", None)}


def test_sheets_that_overlap_are_devices(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for name, fixes in (("phone", ANN), ("tablet", TABLET)):
            fixes.with_columns(pl.col("time").dt.epoch("s")).write_excel(book, name)
    assert who(read(tmp_path / "a.xlsx")) == {("me", "phone"), ("me", "tablet")}


def test_tracks_that_overlap_are_devices_or_people(save):
    assert who(read(save("a.gpx", gpx(early=ANN[:50], late=ANN[49:])))) == {("me", None)}
    assert who(read(save("a.gpx", gpx(ann=ANN, bob=BOB)))) == {("ann", "ann"), ("bob", "bob")}
    path = save("a.gpx", gpx(a=ANN, b=TABLET))
    assert who(read(path)) == {("me", "a"), ("me", "b")}
    assert who(read(path, user_from="device")) == {("a", "a"), ("b", "b")}


def test_stated_devices_that_go_their_own_ways_are_noted(caplog):
    both = [fixes.with_columns(device=pl.lit(name)) for name, fixes in (("a", ANN), ("b", BOB))]
    with caplog.at_level(logging.INFO):
        assert who(read(pl.concat(both))) == {("me", "a"), ("me", "b")}
    assert '`user_from="device"`' in caplog.text
