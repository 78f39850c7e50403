"""Friends, names, weather and predictions."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from wherenext.errors import InputError
from wherenext.readers import read_friends, read_names, read_predictions, read_weather
from wherenext.tables import WEATHER

TEN = datetime(2024, 6, 15, 10, tzinfo=UTC)
HOUR = timedelta(hours=1)


@pytest.mark.parametrize(
    "text",
    [
        "007\t2\n3\t4\n",
        "# Undirected graph\n# FromNodeId\tToNodeId\n007\t2\n3\t4\n",
        "007  2\n\n3 4 1.5\n",
        "friend;since;user\n2;2020;007\n4;2021;3\n",
        "left,right\n007,2\n3,4\n",
    ],
)
def test_friends(save, text):
    for path in save("a.txt", text), save("a.txt.gz", gzip.compress(text.encode())):
        assert read_friends(path).rows() == [("007", "2"), ("3", "4")]


def test_friends_with_names_or_in_a_frame(save):
    assert read_friends(save("a.csv", "a,b\nann lee,c\n")).rows() == [("a", "b"), ("ann lee", "c")]
    assert read_friends(pl.DataFrame({"x": [1], "y": [2]})).rows() == [("1", "2")]
    with pytest.raises(InputError, match=r"line 2.*not a pair"):
        read_friends(save("a.csv", "1,2\n3\n"))


def test_names(save):
    path = save("a.csv", "Name;Latitude;Longitude\nCafé;52,5;13,4\n")
    assert read_names(path).rows() == [("Café", 52.5, 13.4)]
    with pytest.raises(InputError, match="no column for lon"):
        read_names(save("a.csv", "name,lat\nx,1\n"))


def test_predictions(save):
    path = save("a.csv", "visit,rank,place,probability\n01,1,007,0.5\n02,,,\n")
    assert read_predictions(path).rows() == [("01", 1, "007", 0.5), ("02", None, None, None)]
    with pytest.raises(InputError, match=r"line 2: rank '0'"):
        read_predictions(save("a.csv", "visit,rank,place\n1,0,a\n"))


def test_open_meteo_rain_fell_in_the_hour_before(save):
    as_csv = (
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        "52.5,13.4,38,7200,Europe/Berlin,CEST\n\ntime,temperature_2m (°F),precipitation (inch)\n"
        "2024-06-15T13:00,50,1\n2024-06-15T14:00,,0\n\ntime,rain_sum (inch)\n2024-06-15,1\n"
    )
    as_json = {
        "utc_offset_seconds": 7200,
        "hourly_units": {"temperature_2m": "°C", "precipitation": "mm"},
        "hourly": {
            "time": ["2024-06-15T13:00", "2024-06-15T14:00"],
            "temperature_2m": [10, None],
            "precipitation": [25.4, 0],
        },
    }
    for path in save("a.csv", as_csv), save("a.json", json.dumps(as_json)):
        weather = read_weather(path, timezone="Asia/Tokyo")
        assert weather.schema == WEATHER
        assert weather.rows() == [
            (TEN, TEN + HOUR, 10, 25.4),
            (TEN + HOUR, TEN + 2 * HOUR, None, 0),
        ]
        assert read_weather(weather).equals(weather)


def test_meteostat(save):
    bulk = save("a.csv", "year,month,day,hour,temp,temp_source,prcp\n2024,6,15,10,12.5,metar,0.2\n")
    assert read_weather(bulk, timezone="Asia/Tokyo").rows() == [(TEN, TEN + HOUR, 12.5, 0.2)]
    daily = save("b.csv", "date,tavg,tmin,tmax,prcp\n2024-06-15,,10,20,48\n")
    midnight = TEN - 12 * HOUR
    assert read_weather(daily, "Europe/Berlin").rows() == [(midnight, midnight + 24 * HOUR, 15, 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,temp\n2024-06-15 10:00,75\n", "too hot for Celsius"),
        ("time,temp\n2024-06-15 10:00,5\n2024-06-15 10:00,9\n", "one location"),
        ("time,wind\n2024-06-15 10:00,5\n", "no column for temperature or rain"),
    ],
)
def test_doubtful_weather_is_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        read_weather(save("a.csv", text))


def test_weather_in_seconds_since_1970_is_not_daily(save):
    ten = int(TEN.timestamp())
    path = save("a.csv", f"time,precipitation\n{ten},5\n{ten + 3600},0\n")
    assert read_weather(path).row(0) == (TEN, TEN + HOUR, None, 5)


def test_open_meteo_by_the_quarter_hour_and_in_a_workbook(save, tmp_path):
    series = {"time": [int(TEN.timestamp()) + 900 * n for n in (1, 2)], "precipitation": [1, 0]}
    path = save("a.json", json.dumps({"utc_offset_seconds": 7200, "minutely_15": series}))
    assert read_weather(path).row(0) == (TEN, TEN + HOUR / 4, None, 4)

    rows = [("Latitude", "UTC Offset Seconds"), ("52.5", "7200"), ("Time", "rain (mm)")]
    sheet = pl.DataFrame([*rows, ("2024-06-15 13:00", "5")], orient="row")
    sheet.write_excel(tmp_path / "a.xlsx", include_header=False)
    assert read_weather(tmp_path / "a.xlsx").rows() == [(TEN, TEN + HOUR, None, 5)]
