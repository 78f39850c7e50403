import json
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from server.clients import NOON, TOKEN, check_in, offered, post, stored

import wherenext as wn
from wherenext.server.guard import MAX_BODY_BYTES
from wherenext.server.schemas import MAX_ROWS, Answer
from wherenext.simulate import simulate

FIX = {"user": "ann", "time": NOON.isoformat(), "lat": 48.1234, "lon": 11.4321}
LOCATION = {"_type": "location", "tst": 1_741_000_000, "lat": 48.1, "lon": 11.5, "acc": 9, "t": "u"}


def test_answers_equal_the_librarys(connect, tmp_path):
    town, path = simulate(people=4, days=21), tmp_path / "ranker.wherenext"
    predictor = wn.fit(town.visits, wn.Ranker(max_trees=10), min_people=2)
    predictor.save(path)
    client, later = connect(path), town.visits["end"].max() + timedelta(hours=3)
    users = [*predictor.users, "a stranger"]
    for options in (
        {},
        {"top": 2, "moves_only": True},
        {"now": later},
        {"at": later},
        {"steps": 2},
    ):
        sent = {k: v.isoformat() if k in ("now", "at") else v for k, v in options.items()}
        answers = client.post("/predict", json={"users": users, **sent}).json()
        assert answers == [client.get("/predict", params={"user": u, **sent}).json() for u in users]
        assert set(answers[0]) == set(Answer.model_fields)
        rows = [
            one.model_dump() | place.model_dump()
            for one in map(Answer.model_validate, answers)
            for place in one.places
        ]
        expected = predictor.predict(users, **options)
        if "steps" in options:  # a frame gives the times of the first step alone
            expected = expected.select("user", "step", "rank", "place", "probability")
        assert_frame_equal(pl.DataFrame(rows, expected.schema), expected, check_exact=False)
    explained = client.get("/predict", params={"user": "0", "explain": True, "now": "now"}).json()
    assert explained["status"] == "stale"
    assert explained["places"][0]["reasons"]
    for edge, status in (("1970-01-01T00:00:00Z", 404), ("2099-12-31T23:59:59Z", 200)):
        assert client.get("/predict", params={"user": "0", "now": edge}).status_code == status


@pytest.mark.parametrize("user", ["007", "a/b/../c?d=%20", " Zoë 山\n"])
def test_a_posted_visit_changes_the_next_answer(client, user):
    assert client.get("/predict", params={"user": user}).status_code == 404
    post(client, check_in(user, "cafe"), check_in(user, "gym", 1))
    assert offered(client, user) == {"cafe", "gym"}
    assert client.post("/forget", json={"user": user}).status_code == 204
    assert client.post("/forget", json={"user": user}).status_code == 404


def test_retries_count_once_and_late_visits_take_their_place(client, model):
    for place, hour in (("c", 2), ("a", 0), ("c", 2), ("b", 1)):
        post(client, check_in("ann", place, hour))
    assert stored(model, "ann") == ["a", "b", "c"]


def test_a_reply_says_what_was_dropped_and_why(client):
    assert client.post("/fixes", json=FIX).json() == {"received": 1}
    later = FIX | {"time": (NOON + timedelta(minutes=1)).isoformat()}
    useless = [later | {"lat": 0, "lon": 0}, later | {"accuracy": 5000}, FIX]
    reply = client.post("/fixes", json=useless).json()
    assert (reply["received"], list(reply["dropped"].values())) == (3, [1, 1, 1])
    assert any("accuracy" in reason for reason in reply["dropped"])
    assert client.get("/status?user=ann").json()["dropped"] == reply["dropped"]


def test_an_offset_tells_local_time_as_it_does_in_a_file(client, model, fitted):
    visit = {"user": "ann", "place": "cafe", "start": "2025-03-03T12:00:00+09:00"}
    post(client, visit)
    expected = wn.load(fitted)
    expected.update(pl.DataFrame([visit]))
    assert_frame_equal(wn.load(model).visits, expected.visits)


def test_fixes_one_at_a_time_give_the_visits_of_one_update(client, model, fitted):
    fixes = simulate(people=1, days=2, interval_s=1200).fixes.drop("track", strict=False)
    fixes = fixes.with_columns(user=pl.lit("ann")).head(70)
    for fix in json.loads(fixes.write_json()):
        assert client.post("/fixes", json=[fix]).status_code == 200
    expected = wn.load(fitted)
    expected.update(fixes)
    assert expected.visits.filter(user="ann").height >= 2
    assert_frame_equal(wn.load(model).visits, expected.visits)


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/fixes", [FIX, FIX | {"lat": 91.2345}], "body.1.lat"),
        ("/fixes", [FIX | {"lon": float("nan")}], "body.0.lon"),
        ("/fixes", [FIX | {"time": "2025-03-03T12:00:00"}], "body.0.time"),
        ("/fixes", [FIX | {"time": "2099-01-01T00:00:00Z"}], "body.0.time"),
        ("/fixes", [FIX | {"user": "\ud800"}], "body.0.user"),
        ("/fixes", [FIX | {"acuracy": 5}], "body.0.acuracy"),
        ("/fixes", [FIX] * (MAX_ROWS + 1), "body"),
        ("/visits", [check_in("ann", None)], "body.0"),
        ("/visits", [check_in("ann", "cafe", 1, end=NOON.isoformat())], "body.0.end"),
        ("/predict", {"users": ["0"], "top": 0}, "body.top"),
        ("/predict", {"users": ["0"], "now": "now", "at": NOON.isoformat()}, "body.at"),
        ("/overland?user=ann", LOCATION, "body"),
        ("/osmand", {"lat": 1, "lon": 1}, "query.user"),
        ("/owntracks", LOCATION, "header.x-limit-u"),
    ],
)
def test_a_bad_request_names_its_field_and_records_nothing(client, path, body, field):
    headers = {"Content-Type": "application/json"}
    reply = client.post(path, content=json.dumps(body), headers=headers)
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert "91.2345" not in reply.text
    assert client.get("/health").json()["unfolded_events"] == 0


@pytest.mark.parametrize(
    ("query", "field"), [("", "user"), ("user=0&top=x", "top"), ("user=0&steps=21", "steps")]
)
def test_a_bad_query_names_its_field(client, query, field):
    reply = client.get(f"/predict?{query}")
    assert (reply.status_code, reply.json()["field"]) == (422, f"query.{field}")


def test_a_large_body_is_refused(client):
    reply = client.post("/fixes", content=iter([b" " * MAX_BODY_BYTES, b"[]"]))
    assert (reply.status_code, reply.json()["field"]) == (413, "body")


def test_every_route_needs_the_token(client):
    document = client.get("/openapi.json").json()
    routes = [(method, path) for path, methods in document["paths"].items() for method in methods]
    routes.remove(("get", "/alive"))
    assert client.get("/alive", headers={"Authorization": ""}).json() == {"status": "ok"}
    for method, path in [*routes, ("get", "/openapi.json")]:
        for header in ("", "Bearer", f"Bearer {TOKEN}x", "Basic !", TOKEN):
            reply = client.request(method, path, headers={"Authorization": header})
            assert reply.status_code == 401
    assert client.get("/health", auth=("ann", TOKEN)).status_code == 401
    assert client.get("/docs").status_code == 404
