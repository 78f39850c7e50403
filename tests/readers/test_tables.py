"""Tables as people save them give the clean table's result, or a message that names the cause."""

import logging
from datetime import UTC, date, datetime, time

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from wherenext.errors import InputError
from wherenext.readers import parse_time, read
from wherenext.readers.formats import delimited
from wherenext.tables import VISITS

WHEN = datetime(2024, 6, 15, 13, 30, tzinfo=UTC)
FIX = [("007", WHEN, 52.5, -13.25)]
ISO = "2024-06-15T13:30:00Z"


@pytest.mark.parametrize(
    "text",
    [
        f"user,time,lat,lon\n007,{ISO},52.5,-13.25",
        f"\ufeffUser ID;Timestamp;Latitude (°);LNG\r\n007;{ISO};52,5;-13,25\r\n;;;\r\n",
        f"My trips\n\nuser\ttime\tlat\tlon\n\n 007 \t{ISO}\t52.5N\t13°15'W\n",
        f'sep=,\n"user","time","lat","lon"\n"007","{ISO}","52,5","\u221213,25",\n',
        f"user,time,latitudeE7,longitudeE7\n007,{ISO},525000000,{2**32 - 132500000}\n",
        f"user,time,lat,lon\n007,{ISO},525000000,-132500000\nuser,time,lat,lon\n",
        "user,date,time,lat,lon\n007,15.06.2024,15:30+02:00,52.5,-13.25\n",
        f"user,time,geom\n007,{ISO},POINT (-13.25 52.5)\n# exported today\n",
        f"user,time,lat,lon\n007,{ISO},52.5,-13.25\n007,{ISO},NA,\n007,,1,2\n",
    ],
)
def test_layouts(save, text):
    assert read(save("a.csv", text)).fixes.rows() == FIX


@pytest.mark.parametrize(
    "written",
    [
        "2024-06-15 15:30:00+02:00",
        "2024-06-15T08:00:00.000-0530",
        "2024-06-15 14:30:00+01",
        "2024-06-15 13:30:00 UTC",
        "2024/06/15 15:30",
        "15.06.24 15:30",
        "15/06/2024 15:30:00",
        "6/15/2024 3:30 PM",
        "June 15th, 2024 at 3:30 pm",
        "Sat, 15 Jun 2024 13:30:00 GMT",
        "Sat Jun 15 13:30:00 +0000 2024",
        "20240615T133000Z",
        "20240615153000",
        "1718458200",
        "1718458200.0",
        "1718458200000",
        "1718458200000000000",
    ],
)
def test_spellings_of_a_time(written):
    assert parse_time(written, "Europe/Berlin") == WHEN


@pytest.mark.parametrize("written", ["", "soon", "2024-02-30 10:00", "45458.5", "1.71846E+12"])
def test_what_is_not_a_time(written):
    with pytest.raises(InputError, match="as a time"):
        parse_time(written)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"time,lat,lon\n{ISO},1,2\n\nlater,1,2\n", "line 4: time 'later' is not a time"),
        (f'name,time,lat,lon\n"a\nb",{ISO},1,2\nc,{ISO},x,2\n', "line 4: lat 'x'"),
        ("time,lat,lon\n03/04/2024 10:00,1,2\n", "line 2.*`date_order="),
        (f"time,lat,lon\n{ISO},52,5,13,4\n", "line 2: there are more than 3 values"),
        (f"time,lat,lon\n{ISO},116.4,39.9\n", "swapped"),
        (f"time,y,x\n{ISO},5819000,391000\n", "WGS 84"),
        (f"Zeit,lat,lon\n{ISO},1,2\n", '`columns="time=NAME"`'),
        ("date,Uhr,lat,lon\n2024-06-15,10:30,1,2\n", "no time of day"),
        (f"user,time,lat,lon\n1.23457E+17,{ISO},1,2\n", "rounded"),
        (f'time,lat,lon,acc\n{ISO},1,2,"1,200"\n', "thousands"),
        (f"time,place,role\n{ISO},a,exam\n", "train, history, valid, test"),
        (f"ann,{ISO},1,2\n", "no header"),
        (f"time,place\n{ISO},Café\n".encode("cp1252"), "UTF-8"),
        ("time,lat,lon\n".encode("utf-16"), "UTF-16"),
        ("", "is empty"),
    ],
)
def test_refusals_name_the_file_and_the_cause(save, text, message):
    with pytest.raises(InputError, match=rf"a\.csv.*{message}"):
        read(save("a.csv", text))


def test_options_settle_what_is_doubtful(save):
    path = save("a.csv", "Zeit;Breite;Länge\n03/04/2024 10:00;1;2\n")
    columns = {"time": "Zeit", "lat": "Breite", "lon": "Länge"}
    fixes = read(path, columns=columns, date_order="mdy", timezone="Asia/Tokyo").fixes
    assert fixes.rows() == [("me", datetime(2024, 3, 4, 1, tzinfo=UTC), 1, 2)]


def test_times_with_no_zone_are_local_to_their_coordinates(save, caplog):
    path = save("a.csv", "time,lat,lon\n2024-06-15 15:30,52.5,13.4\n2024-06-15 09:30,40.7,-74\n")
    with caplog.at_level(logging.INFO):
        assert read(path).fixes["time"].to_list() == [WHEN, WHEN]
    assert "local to their coordinates" in caplog.text


def test_the_hour_that_clocks_repeat_follows_the_order_of_rows(save):
    rows = "".join(f"2024-10-27 {at},1,2\n" for at in ("01:40", "02:10", "02:40", "02:10", "03:00"))
    times = read(save("a.csv", "time,lat,lon\n" + rows), timezone="Europe/Berlin").fixes["time"]
    assert times.diff().dt.total_minutes().to_list() == [None, 30, 30, 30, 50]


def test_visits_without_coordinates_keep_an_offset(save):
    text = f"user,place,time,role\n1,007,2024-06-15T15:30+02:00,Train\n1,8,{ISO},test\n"
    visits = read(save("a.csv", text), timezone="Asia/Tokyo").visits
    assert visits.schema == VISITS
    assert visits.select("place", "start", "utc_offset_min", "role").rows() == [
        ("007", WHEN, 120, "train"),
        ("8", WHEN, 540, "test"),
    ]


def test_blocks_end_outside_quotes(save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 40)
    path = save("a.csv", "time,place,name\n" + f'{ISO},p,"a\nb\nc"\n' * 7)
    assert read(path).visits["name"].to_list() == ["a\nb\nc"] * 7


def test_workbook_with_a_title_and_separate_date_and_time(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Nothing here")
        sheet = book.add_worksheet()
        sheet.write(0, 0, "My trips")
        sheet.write_row(2, 0, ["User", "Lat", "Lon", "Date", "Time"])
        sheet.write_row(3, 0, ["007", 52.5, -13.25])
        sheet.write_datetime(3, 3, date(2024, 6, 15), book.add_format({"num_format": "dd/mm/yy"}))
        sheet.write_datetime(3, 4, time(13, 30), book.add_format({"num_format": "hh:mm"}))
    assert read(tmp_path / "a.xlsx", timezone="UTC").fixes.rows() == FIX


def test_pandas_and_polars_frames():
    index = pd.DatetimeIndex([WHEN]).tz_convert("Asia/Tokyo")
    frame = pd.DataFrame({"uid": ["007"], "lat": [52.5], "lng": [-13.25]}, index=index)
    assert read(frame).fixes.rows() == FIX
    visits = read(pl.DataFrame({"user": [7.0], "place": [3], "time": [1718458200]})).visits
    assert visits.select("user", "place", "start").rows() == [("7", "3", WHEN)]
    assert read(visits).visits.equals(visits)


def test_geopandas_in_another_projection(tmp_path):
    geopandas = pytest.importorskip("geopandas")
    points = geopandas.points_from_xy([-13.25], [52.5], crs=4326)
    frame = geopandas.GeoDataFrame({"user_id": ["007"], "tracked_at": [WHEN]}, geometry=points)
    frame.to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").fixes.rows() == FIX
    assert read(frame.to_crs(3857)).fixes.row(0)[2:] == pytest.approx((52.5, -13.25))
