import json
import time
from datetime import timedelta

import polars as pl
import pytest
from server.clients import bearer, check_in, issue, post, stored

import wherenext as wn
from wherenext.prediction import journal
from wherenext.server import keeper, refitting
from wherenext.server.creating import create_empty
from wherenext.simulate import simulate

FIXES = simulate(people=1, days=10, interval_s=600).fixes.select("time", "lat", "lon")


def send(client, fixes):
    assert client.post("/fixes", json=json.loads(fixes.write_json())).status_code == 200


def test_an_empty_service_answers_and_then_learns(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(keeper, "REFIT_CHECK_S", 0.01)
    create_empty(model := tmp_path / "home.wherenext")
    client = connect(model, refit=True)
    own = client.headers["Authorization"]
    client.headers.update(bearer(issue(model, "ann")))
    assert client.get("/predict").status_code == 404
    assert client.get("/status").json()["visits"] == 0

    send(client, FIXES.head(3))
    assert client.get("/predict").json()["basis"] == "own"
    send(client, FIXES)
    visits, sent, deadline = client.get("/status").json()["visits"], 0, time.monotonic() + 300
    while client.get("/health", headers={"Authorization": own}).json()["refit_due"]:
        assert time.monotonic() < deadline
        send(
            client,
            FIXES.tail(1).with_columns(pl.col("time") + timedelta(seconds=(sent := sent + 1))),
        )
        assert client.get("/predict").status_code == 200
        time.sleep(0.3)
    assert wn.load(model).provenance.visits_at_fit == visits > 20
    last_fix = FIXES["time"].max() + timedelta(seconds=sent)
    assert client.get("/status").json()["last_fix"] == last_fix.isoformat().replace("+00:00", "Z")

    chance = client.get("/chance", params={"place": "home", "within": "30h"}).json()
    expected = wn.load(model).chance("home", timedelta(hours=30), "ann")
    assert (chance["place"], chance["probability"]) == expected["place", "probability"].row(0)


def test_a_refit_is_due_by_growth_and_a_restart_remembers_it(connect, model):
    client, count = connect(model), wn.load(model).visit_count
    needed = int(count * refitting.GROWTH) + 1
    post(client, *(check_in("ann", f"p{hour}", hour) for hour in range(needed - 2)))
    assert not refitting.is_due(wn.load(model))
    post(client, check_in("ann", "cafe", 100), check_in("ann", "gym", 101))
    with wn.editing(model) as predictor:
        assert refitting.is_due(predictor)
    with wn.editing(model) as predictor:
        assert refitting.is_due(predictor)
        predictor.refit()
    assert not refitting.is_due(wn.load(model))


def test_creating_replaces_nothing(client, model):
    post(client, check_in("ann", "cafe"))
    create_empty(model)
    assert stored(model, "ann") == ["cafe"]
    moved = model.rename(model.with_name("moved"))
    with pytest.raises(wn.InputError, match="journal holds posts"):
        create_empty(model)
    assert journal.pending(model)
    moved.rename(model)
