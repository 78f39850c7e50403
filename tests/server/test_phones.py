"""Each app's requests, shaped as its source shapes them."""

import json
from datetime import timedelta

import pytest
from server.clients import NOON, TOKEN, bearer, issue, stored

import wherenext as wn
from wherenext.server.guard import MAX_BODY_BYTES

TIMES = [NOON + timedelta(minutes=minutes) for minutes in (0, 5, 10)]
LOCATION = {"_type": "location", "tst": int(NOON.timestamp()), "lat": 48.1, "lon": 11.5, "acc": 9}


def iso(time):
    return time.isoformat().replace("+00:00", "Z")


def feature(time, **more):
    stated = {"timestamp": iso(time), "horizontal_accuracy": 9, "device_id": "phone"}
    point = {"type": "Point", "coordinates": [11.5, 48.1]}
    return {"type": "Feature", "geometry": point, "properties": stated | more}


def position(time, scale=1):
    return {"id": "phone", "lat": 48.1, "lon": 11.5, "timestamp": int(scale * time.timestamp())}


def traccar_9(time):
    coords = {"latitude": 48.1, "longitude": 11.5, "accuracy": -1, "speed": -1}
    return {"device_id": "phone", "location": {"timestamp": iso(time), "coords": coords}}


def ping(time):
    """At rest, OwnTracks sends its last fix again."""
    return LOCATION | {"created_at": time.timestamp(), "t": "p", "topic": "owntracks/x/phone"}


def quoted(time):
    return {name: str(value) for name, value in (LOCATION | {"tst": time.timestamp()}).items()}


APPS = {
    "owntracks pings": ("POST /owntracks", lambda at: {"json": ping(at)}, "[]"),
    "owntracks quoted": (
        "POST /owntracks",
        lambda at: {"json": [quoted(at)], "headers": {"X-Limit-D": "phone"}},
        "[]",
    ),
    "overland": (
        "POST /overland",
        lambda at: {"json": {"locations": [feature(at)]}},
        '{"received":1,"result":"ok"}',
    ),
    "gpslogger": ("GET /osmand", lambda at: {"params": position(at)}, ""),
    "milliseconds": ("GET /osmand", lambda at: {"params": position(at, 1000)}, ""),
    "old traccar": ("POST /osmand", lambda at: {"params": position(at)}, ""),
    "form": ("POST /osmand", lambda at: {"data": position(at) | {"timestamp": iso(at)}}, ""),
    "pair": (
        "GET /osmand",
        lambda at: {"params": {"id": "phone", "location": "48.1,11.5", "timestamp": f"{at:%F %T}"}},
        "",
    ),
    "traccar 9": ("POST /osmand", lambda at: {"json": traccar_9(at)}, ""),
    "one fix": (
        "POST /fixes",
        lambda at: {"json": {"time": iso(at), "lat": 48.1, "lon": 11.5, "device": "phone"}},
        '{"received":1}',
    ),
}


@pytest.mark.parametrize(("route", "sent", "reply"), APPS.values(), ids=APPS)
def test_an_app_with_a_token_in_its_url(client, model, route, sent, reply):
    token, own = issue(model, "ann", post_only=True), client.headers.pop("Authorization")
    for time in TIMES:
        request = sent(time)
        request["params"] = request.get("params", {}) | {"token": token}
        got = client.request(*route.split(), **request)
        assert (got.status_code, got.text) == (200, reply)
    visits = wn.load(model).visits.filter(user="ann")
    assert visits["start", "end", "lat", "lon"].rows() == [
        (TIMES[0], TIMES[-1], pytest.approx(48.1), pytest.approx(11.5))
    ]
    status = client.get("/status?user=ann", headers={"Authorization": own}).json()
    assert status["devices"] == [{"device": "phone", "last_fix": iso(TIMES[-1])}]
    assert (status["visits"], status["last_fix"], status["dropped"]) == (1, iso(TIMES[-1]), {})


def test_a_waypoint_names_a_place_for_good(client, model):
    waypoint = LOCATION | {"_type": "waypoint", "desc": "Allotment", "rad": 50}
    for message in (waypoint, *map(ping, TIMES)):
        client.post("/owntracks?u=ann", json=message)
    assert client.get("/predict?user=ann").json()["places"][0]["name"] == "Allotment"
    assert wn.load(model).list_places("ann", one_offs=True)["name"].to_list() == ["Allotment"]


def test_the_models_own_token_takes_the_person_from_the_request(client, model):
    for time in TIMES:
        client.post("/owntracks", json=ping(time), auth=("ann", TOKEN))
        client.post("/owntracks", json=ping(time), headers={"X-Limit-U": "Zoë".encode()})
        client.post("/overland?user=bob", json={"locations": [feature(time)]})
        client.get("/osmand", params=position(time))
    for user in ("ann", "Zoë", "bob", "phone"):
        assert stored(model, user) == [f"{user}:1"]


def test_owntracks_is_never_made_to_retry(client, model):
    client.headers.update(bearer(issue(model, "ann")))
    useless = [
        LOCATION | {"lat": "north"},
        LOCATION | {"lat": None},
        LOCATION | {"tst": 4_000_000_000},
        {"_type": "encrypted", "data": "AAAA"},
        {"_type": "lwt"},
        7,
    ]
    batch = json.dumps([*useless, *map(ping, TIMES)])
    for body in ("", "{", " " * MAX_BODY_BYTES + "{}", batch):
        reply = client.post("/owntracks", content=body)
        assert (reply.status_code, reply.json()) == (200, [])
    assert stored(model, "ann") == ["ann:1"]
    assert client.get("/status").json()["dropped"] == {
        "messages that cannot be read": 3,
        "messages that are too large": 1,
        "rows with no position": 1,
        "fixes with a wrong date": 1,
        "encrypted messages (clear the app's encryption key)": 1,
    }


def test_a_bad_record_costs_no_other_and_is_counted(client, model):
    features = [feature(NOON, timestamp="soon"), *map(feature, TIMES)]
    reply = client.post("/overland?user=ann", json={"locations": features}).json()
    assert reply == {"result": "ok", "received": 3, "dropped": {"messages that cannot be read": 1}}
    for fault in ({"lat": "nan"}, {"valid": "false"}):
        assert client.get("/osmand", params=position(NOON) | fault | {"user": "ann"}).is_success
    assert sum(client.get("/status?user=ann").json()["dropped"].values()) == 3

    with wn.editing(model) as predictor:
        predictor.forget("ann")
    status = client.get("/status?user=ann").json()
    assert (status["devices"], status["dropped"], status["last_fix"]) == ([], {}, None)
