"""What phone apps and trackers state beside a position: pings, visits, names and validity."""

import json
import logging
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import wherenext as wn
from wherenext.errors import InputError
from wherenext.readers import read, read_names
from wherenext.readers.formats import overland, owntracks

EPOCH = 1718458200
WHEN = datetime.fromtimestamp(EPOCH, UTC)


def at(minutes):
    return WHEN + timedelta(minutes=minutes)


def iso(minutes):
    return at(minutes).isoformat()


def location(**more):
    return {"_type": "location", "lat": 48.2, "lon": 11.6, "tst": EPOCH} | more


def rec(*messages):
    return "".join(f"2024-06-15T13:30:00Z\t*\t{json.dumps(message)}\n" for message in messages)


@pytest.mark.parametrize(
    "write",
    [
        lambda messages: rec(*messages),
        json.dumps,
        lambda messages: json.dumps({"count": 4, "data": messages}),
        lambda messages: json.dumps({"count": 4, "locations": messages}),
        lambda messages: "\n".join(map(json.dumps, messages)),
    ],
)
def test_owntracks_pings_say_that_the_phone_is_still_there(save, write):
    messages = [
        location(created_at=EPOCH + 5, t="p", poi="Bench"),
        location(created_at=EPOCH + 900, t="p"),
        location(created_at=EPOCH + 1800),
        location(tst=EPOCH + 2400, created_at=EPOCH + 3000),  # A new fix, delivered late.
    ]
    history = read(save("export", write(messages)))
    assert history.fixes["time"].to_list() == [at(0), at(15), at(30), at(40)]
    assert history.visits.is_empty()
    assert history.names.rows() == [("me", "Bench", 48.2, 11.6)]


def test_one_posted_owntracks_message():
    quoted = {"lat": "48.2", "tst": str(EPOCH), "acc": "12", "created_at": str(EPOCH + 900)}
    ping = location(t="p", topic="owntracks/other/phone", **quoted)
    fixes = owntracks.history_of([ping], "ann").fixes
    assert fixes.rows() == [("ann", at(15), 48.2, 11.6, 12, "phone")]
    assert owntracks.history_of([ping], "ann", "watch").fixes["device"][0] == "watch"
    assert owntracks.history_of([{"_type": "lwt", "tst": "x"}], "ann").fixes.is_empty()
    with pytest.raises(InputError, match="message 1: lat 'north'"):
        owntracks.history_of([location(lat="north")], "ann")


def test_lines_that_are_not_json_are_counted(save, caplog):
    text = rec(location()) + "2024-06-15T13:30:00Z\tstatus\tonline\n" + rec(location())[:-9]
    with caplog.at_level(logging.INFO):
        assert read(save("a.rec", text)).fixes.height == 1
    assert caplog.messages == ["OwnTracks lines skipped, not being JSON: 2."]


def test_a_region_lies_where_its_waypoint_says_or_else_among_its_fixes(save, tmp_path):
    def waypoint(name, **more):
        return {"_type": "waypoint", "desc": name, "lat": 1, "lon": 2, "rad": 50, "tst": 1} | more

    inside = [location(lat=48.2 + n / 1e4, inregions=["Home", "Gym", "Town"]) for n in range(3)]
    across = [location(lat=40 + n, inregions=["Country"]) for n in range(3)]
    entry = location(_type="transition", event="enter", desc="Shop", lat=5)
    save("a.rec", rec(*inside, *across, entry, entry | {"desc": "Gym"}))
    listed = {"_type": "waypoints", "waypoints": [waypoint("Home"), waypoint("Town", rad=9000)]}
    path = save("b.otrw", json.dumps(listed))
    assert sorted(read(tmp_path).names.drop("user").rows()) == [
        ("Gym", pytest.approx(48.2001), 11.6),
        ("Home", 1, 2),
        ("Shop", 5, 11.6),
    ]
    assert read_names(path)["name"].to_list() == ["Home", "Town"]


def visit_event(sent, arrival, departure=None, lat=48.2):
    dates = {"arrival_date": iso(arrival), "departure_date": departure and iso(departure)}
    stated = {"timestamp": iso(sent), "action": "visit", "device_id": "phone", **dates}
    geometry = {"type": "Point", "coordinates": ["11.6", lat]}
    return {"type": "Feature", "geometry": geometry, "properties": stated}


def test_an_overland_visit_is_under_way_until_a_later_event_completes_it(save):
    arrived, left = visit_event(6, 0), visit_event(247, 0, 240, lat=48.2003)
    first = overland.history_of({"locations": [arrived]}, "me")
    assert first.visits.is_empty()
    assert first.fixes.select("time", "device").rows() == [(at(0), "phone"), (at(6), "phone")]

    predictor = wn.fit(first, "most-frequent")
    predictor.update(overland.history_of({"locations": [left]}, "me"))
    whole = wn.find_visits(save("a.json", json.dumps({"locations": [arrived, left]})))[0]
    for visits in (predictor.visits, whole):
        assert visits.select("start", "end").rows() == [(at(0), at(240))]
    with pytest.raises(InputError, match="'locations' is missing"):
        overland.history_of({}, "me")


def test_home_assistant_has_people_trackers_and_zones(save):
    def state(entity, **more):
        stated = {"latitude": 48.2, "longitude": 11.6, "gps_accuracy": 9} | more
        times = {"last_changed": iso(0), "last_updated": iso(10)}
        return [{"entity_id": entity, "state": "home", "attributes": stated, **times}]

    ann = [state("device_tracker.p"), state("person.ann", source="device_tracker.p")]
    fixes = read(save("a.json", json.dumps([*ann, state("zone.home")]))).fixes
    assert fixes.rows() == [("me", at(10), 48.2, 11.6, 9, "p")] * 2
    fixes = read(save("a.json", json.dumps([*ann, state("person.bob")]))).fixes
    assert fixes["user"].to_list() == ["ann", "ann", "bob"]


def test_traccar_does_not_quote_addresses(save):
    header = "id,deviceId,protocol,serverTime,deviceTime,fixTime,valid,latitude,longitude,address"
    rows = [("true", "12, Road, 80331"), ("false", ""), ("true", ""), ("true", '"a, b"')]
    lines = [f"1,4,osmand,,,{iso(0)},{valid},48.2,11.6,{text},9.0,80.5" for valid, text in rows]
    path = save("a.csv", "\n".join([f"{header},accuracy,battery", *lines]))
    assert read(path).fixes.rows() == [("4", WHEN, 48.2, 11.6, 9)] * 3


def test_swarm_times_are_utc_whatever_the_offset(save):
    stated = {"createdAt": "2024-06-15 13:30:00.000000", "timeZoneOffset": -480}
    export = save("a.json", json.dumps({"items": [stated | {"venue": {"id": "v"}}]}))
    for source in export, pl.DataFrame([stated | {"venue_id": "v"}]):
        assert read(source).visits.select("start", "utc_offset_min").rows() == [(WHEN, -480)]


def test_movebank_is_known_by_its_columns():
    frame = pl.DataFrame({"visible": [True, False], "individual_id": 7}).with_columns(
        timestamp=pl.lit("2024-06-15 13:30:00.000"), location_lat=48.2, location_long=11.6
    )
    assert read(frame).fixes.rows() == [("7", WHEN, 48.2, 11.6)]


@pytest.mark.parametrize(
    "text",
    [
        f"#time,lat,lon,accuracy_horizontal,accuracy_vertical\n{iso(0)},1,2,300,5",
        f"time,lat,lon,GPS accuracy (km),is_valid\n{iso(0)},1,2,0.3,1\n{iso(1)},1,2,0,0",
        f'<gpx xmlns:o="o"><trk><trkseg><trkpt lat="1" lon="2"><time>{iso(0)}</time><extensions>'
        "<o:more><o:accuracy_horizontal>300</o:accuracy_horizontal></o:more></extensions></trkpt>"
        f'<trkpt lat="1" lon="2"><time>{iso(1)}</time><fix>none</fix></trkpt></trkseg></trk></gpx>',
        f"<kml><Placemark><Track><when>{iso(0)}</when><coord>2 1</coord><ExtendedData>"
        '<SimpleArrayData name="accuracy"><value>300</value></SimpleArrayData></ExtendedData>'
        "</Track></Placemark></kml>",
    ],
)
def test_stated_accuracy_and_validity(save, text):
    assert read(save("export", text)).fixes.select("time", "accuracy").rows() == [(WHEN, 300)]
