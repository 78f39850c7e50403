"""Each format, from a file written here after the format's definition."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from wherenext.errors import InputError
from wherenext.readers import FORMATS, read

WHEN = datetime(2024, 6, 15, 13, 30, tzinfo=UTC)
ISO, LATER, EPOCH = "2024-06-15T13:30:00Z", "2024-06-15T15:30:00Z", 1718458200
E7 = {"latitudeE7": 399000000, "longitudeE7": 1164000000}
POINT = {"type": "Point", "coordinates": [116.4, 39.9]}
PLT_HEADER = "header\r\n" * 6


def feature(geometry, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def gpx(body):
    return f'<?xml version="1.0"?>\n<gpx xmlns="http://www.topografix.com/GPX/1/0">{body}</gpx>'


def timeline_visit(start, end, place, level=0):
    candidate = {"placeID": place, "semanticType": "Home", "placeLocation": "geo:39.9,116.4"}
    visit = {"hierarchyLevel": str(level), "topCandidate": candidate}
    return {"startTime": start, "endTime": end, "visit": visit}


ONE_FIX = [
    ("google-records", {"locations": [{**E7, "timestampMs": f"{EPOCH}000"}, {"timestamp": ISO}]}),
    (
        "google-edits",
        {
            "timelineEdits": [
                {"rawSignal": {"signal": {"position": {"point": E7, "timestamp": ISO}}}}
            ]
        },
    ),
    (
        "google-timeline",
        {"semanticSegments": [{"timelinePath": [{"point": "39.9°, 116.4°", "time": ISO}]}]},
    ),
    (
        "google-timeline",
        {"rawSignals": [{"position": {"LatLng": "39.9°, 116.4°", "timestamp": ISO}}]},
    ),
    (
        "google-timeline",
        [
            {
                "startTime": "2024-06-15T21:00:00.000+08:00",
                "timelinePath": [
                    {"point": "geo:39.9,116.4", "durationMinutesOffsetFromStartTime": "30"}
                ],
            }
        ],
    ),
    (
        "google-semantic",
        {
            "timelineObjects": [
                {"activitySegment": {"endLocation": E7, "duration": {"endTimestamp": ISO}}}
            ]
        },
    ),
    ("geojson", {"type": "FeatureCollection", "features": [feature(POINT, timestamp=EPOCH)]}),
    (
        "geojson",
        feature({"type": "LineString", "coordinates": [[116.4, 39.9, 5]]}, coordTimes=[ISO]),
    ),
    ("overland", {"locations": [feature(POINT, timestamp=ISO), feature(POINT, type="trip")]}),
    ("json", [{"lat": 39.9, "lon": 116.4, "tst": EPOCH, "note": '\\"' + "[" * 200}]),
    (
        "owntracks",
        f'{ISO}\t*  \t{{"_type":"location","lat":39.9,"lon":116.4,"tst":{EPOCH}}}\n'
        f'{ISO}\tevent\t{{"_type":"transition","lat":1,"lon":2,"tst":{EPOCH}}}\n',
    ),
    (
        "gpx",
        gpx(
            f'<wpt lat="1" lon="2"><time>{ISO}</time></wpt><trk><trkseg><trkpt lat="1" lon="2"/>'
            f'<trkpt lat="39.9" lon="116.4"><time>{ISO[:-1]}</time></trkpt></trkseg></trk>'
        ),
    ),
    ("gpx", gpx(f'<wpt lat="39.9" lon="116.4"><time>{ISO}</time></wpt>')),
    (
        "kml",
        '<kml xmlns:gx="http://www.google.com/kml/ext/2.2"><Placemark><gx:Track>'
        f"<when>{ISO}</when><gx:coord>116.4 39.9 5</gx:coord></gx:Track></Placemark></kml>",
    ),
    ("t-drive", "1,2024-06-15 21:30:00,116.4,39.9\n"),
    (
        "movebank",
        "visible,timestamp,location-long,location-lat,individual-local-identifier\n"
        "true,2024-06-15 13:30:00.000,116.4,39.9,Leroy\nfalse,2024-06-15 14:00:00.000,1,2,Leroy\n",
    ),
    ("trackintel", f"id;user_id;tracked_at;geom\n0;1;{ISO};POINT (116.4 39.9)\n"),
]
ONE_VISIT = [
    ("snap", f"7\t{ISO}\t39.9\t116.4\t00a\n7\t\t\t\t\n", {"user": "7", "place": "00a"}),
    (
        "tsmc2014",
        "7\tv\tc\tCafé\t39.9\t116.4\t480\tSat Jun 15 13:30:00 +0000 2024\n".encode("latin-1"),
        {"place": "v", "category": "Café", "utc_offset_min": 480},
    ),
    (
        "swarm",
        {
            "count": 1,
            "items": [
                {
                    "id": "c",
                    "createdAt": "2024-06-15 13:30:00.000000",
                    "lat": 39.9,
                    "lng": 116.4,
                    "venue": {"id": "v", "name": "Bar"},
                }
            ],
        },
        {"visit": "c", "place": "v", "name": "Bar"},
    ),
    (
        "google-semantic",
        {
            "timelineObjects": [
                {
                    "placeVisit": {
                        "location": {**E7, "placeId": "v", "name": "Bar"},
                        "duration": {"startTimestamp": ISO, "endTimestamp": LATER},
                    }
                }
            ]
        },
        {"place": "v", "name": "Bar", "end": WHEN + timedelta(hours=2)},
    ),
    (
        "google-timeline",
        [
            timeline_visit(ISO, "2024-06-15T14:00:00Z", "shop", 1),
            timeline_visit(ISO, LATER, "mall"),
        ],
        {"place": "mall", "name": "Home"},
    ),
    ("google-timeline", [timeline_visit(ISO, LATER, "shop", level=1)], {"place": "shop"}),
    (
        "kml",
        f"<kml><Placemark><name>Bar</name><TimeSpan><begin>{ISO}</begin></TimeSpan>"
        "<Point><coordinates>116.4,39.9</coordinates></Point></Placemark></kml>",
        {"place": None, "name": "Bar"},
    ),
]


def as_text(contents):
    return contents if isinstance(contents, str | bytes) else "\ufeff" + json.dumps(contents)


@pytest.mark.parametrize(("format", "contents"), ONE_FIX)
def test_fixes(save, format, contents):
    path = save("export", as_text(contents))
    assert format in FORMATS
    for history in (read(path), read(path, format=format)):
        assert history.fixes.select("time", "lat", "lon").rows() == [(WHEN, 39.9, 116.4)]
        assert history.visits.is_empty()


@pytest.mark.parametrize(("format", "contents", "expected"), ONE_VISIT)
def test_visits(save, format, contents, expected):
    path = save("export", as_text(contents))
    for history in (read(path), read(path, format=format)):
        (visit,) = history.visits.to_dicts()
        assert visit == visit | expected | {"start": WHEN, "lat": 39.9, "lon": 116.4}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gpx", gpx('<rte><rtept lat="1" lon="2"/></rte>'), "no point with both"),
        ("a.gpx", gpx("<trk>")[:-6], "line 2: the XML is damaged"),
        ("a.gpx", gpx(f'\n<wpt lat="x" lon="2"><time>{ISO}</time></wpt>'), "line 3: lat 'x'"),
        ("a.gpx", '<!DOCTYPE gpx [<!ENTITY a "b">]><gpx>&a;</gpx>', "entities"),
        ("a.gpx", gpx("<a>" * 5000 + "</a>" * 5000), "nested too deeply"),
        ("a.json", '{"locations": [{"latitudeE7": 1', "not whole"),
        ("a.json", '{"locations": [{"latitudeE7": ' + "[" * 100_000, "more than 100 deep"),
        ("a.json", '{"semanticSegments": [3]}', "does not follow its format"),
        ("a.json", '{"settings": true}', "no location history"),
        ("a.parquet", "PAR1 and no more", "not sound Parquet"),
        ("a.plt", PLT_HEADER + "39.9,116.4,0,492,45458.5625,2024-06-15", "line 7"),
        ("a.plt", PLT_HEADER + "39.9,116.4,0,492,45458.5625,2023-02-29,13:30:00", "line 7"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(save, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        _ = read(save(name, text)).fixes


def test_geolife_agrees_with_python_on_dates_and_numbers(save, tmp_path, caplog):
    times = [WHEN - timedelta(days=day, seconds=7 * day) for day in range(0, 9500, 3)]
    rows = [(at, round(i / 37 - 40, 13), round(179 - i / 11, 6)) for i, at in enumerate(times)]
    lines = [f"{lat},{lon},0,-777,0,{at:%Y-%m-%d,%H:%M:%S}" for at, lat, lon in rows]
    save("007/Trajectory/a.plt", PLT_HEADER + "\r\n".join(lines))
    save("007/Trajectory/b.plt", PLT_HEADER)
    save("007/Trajectory/c.plt", PLT_HEADER + "\n3.99e1,116.4,0,0,0,2024-06-15,13:30:00\n")
    save("007/labels.txt", "Start Time\tEnd Time\tTransportation Mode\r\n")
    expected = [("007", *row, "a") for row in rows] + [("007", WHEN, 39.9, 116.4, "c")]
    with caplog.at_level("INFO"):
        assert read(tmp_path).fixes.rows() == expected
    assert not caplog.messages
