import json

import polars as pl
import pytest
from server.clients import NOON, bearer, check_in, issue, post

import wherenext as wn
from wherenext.simulate import simulate

TOWN = simulate(people=2, days=10, interval_s=600).fixes.select("user", "time", "lat", "lon")


@pytest.fixture(scope="module")
def predictor():
    return wn.fit(TOWN, wn.Ranker(max_trees=1))


@pytest.fixture
def model(predictor, tmp_path):
    predictor.save(path := tmp_path / "town.wherenext")
    return path


def test_edits_reach_the_list_the_answers_and_the_file(client, model):
    client.headers.update(bearer(issue(model, "0")))

    def edit(**fields):
        return client.patch("/places", json=fields).status_code

    def listed(**options):
        return {one["place"]: one for one in client.get("/places", params=options).json()}

    before = listed()
    assert list(before) == wn.load(model).list_places("0")["place"].to_list()
    home, second, third = list(before)[:3]
    assert edit(place="home", name="<b>Nest</b>") == 204
    assert edit(place="<b>Nest</b>", name="Nest", label="home") == 204
    assert client.get("/chance?place=nest&within=1h").json()["place"] == home
    assert wn.load(model).list_places("0")["name"][0] == "Nest"

    assert edit(place=second, name="Never saved", merge_into="nowhere") == 422
    assert edit(place=third, merge_into=second) == 204
    assert listed()[second]["visits"] == before[second]["visits"] + before[third]["visits"]
    assert edit(place=third, merge_into=None, hidden=True) == 204
    assert third not in listed()
    assert listed(hidden=True)[third]["hidden"]
    assert edit(place=third, hidden=None) == edit(place=home, name=None) == 204
    assert listed() == before


def test_whereabouts_equal_the_librarys(client, model, predictor):
    rows = client.get("/whereabouts?hours=3&every=1h", headers=bearer(issue(model, "0"))).json()
    expected = predictor.whereabouts("0", hours=3, every="1h")["place", "probability"]
    assert [(row["place"], row["probability"]) for row in rows] == expected.rows()


def test_no_reply_tells_whether_somebody_else_exists(connect, model, tmp_path):
    token, alone = issue(model, "0"), tmp_path / "alone.wherenext"
    client = connect(model)
    post(client, check_in("1", "club", name="Secret club", lat=1.0, lon=2.0))
    predictor = wn.load(model)
    predictor.forget("1")
    predictor.save(alone)
    theirs = TOWN.filter(user="1").head(3).with_columns(user=pl.lit("0"))

    def replies(client):
        client.headers.update(bearer(token))
        sent = [client.get("/health"), client.post("/fixes", json=json.loads(theirs.write_json()))]
        for place in ("1:1", "club", "Secret club"):
            sent += [
                client.get("/chance", params={"place": place, "within": "1h"}),
                client.get("/whereabouts", params={"place": place, "hours": 1}),
                client.patch("/places", json={"place": place, "name": "Mine"}),
                client.patch("/places", json={"place": place, "merge_into": None}),
                client.patch("/places", json={"place": "home", "merge_into": place}),
                client.post("/visits", json={"place": place, "start": NOON.isoformat()}),
            ]
        sent += [client.get("/places?one_offs=true"), client.get("/predict?top=100&explain=true")]
        return [(reply.status_code, reply.text) for reply in sent]

    assert replies(client) == replies(connect(alone))
