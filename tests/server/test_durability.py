import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import count
from threading import Timer

import httpx
import polars as pl
import pytest
from server.clients import NOON, check_in, contents, offered, post, stored, wait_until

import wherenext as wn
from wherenext.prediction import journal, storage
from wherenext.server import keeper


def test_a_server_sees_what_others_wrote_and_keeps_its_own(client, model):
    post(client, check_in("ann", "cafe"))
    with wn.editing(model) as predictor:
        predictor.update(pl.DataFrame([check_in("ann", "gym", 1)]))
    assert offered(client, "ann") == {"cafe", "gym"}
    post(client, check_in("ann", "pub", 2))
    with wn.editing(model) as predictor:
        predictor.forget("ann")
    assert client.get("/predict?user=ann").status_code == 404


@pytest.mark.parametrize("max_events", [1, 1000])
def test_an_edit_holds_what_was_posted_while_it_loaded(client, model, monkeypatch, max_events):
    monkeypatch.setattr(keeper, "MAX_EVENTS", max_events)
    post(client, check_in("ann", "cafe"))
    load = wn.Predictor.load

    def load_slowly(*arguments):
        monkeypatch.setattr(wn.Predictor, "load", load)
        predictor = load(*arguments)
        post(client, check_in("ann", "gym", 1))
        wait_until(lambda: len(journal.pending(model)) < max_events)
        return predictor

    monkeypatch.setattr(wn.Predictor, "load", load_slowly)
    with wn.editing(model) as predictor:
        predictor.update(pl.DataFrame([check_in("ann", "pub", 2)]))
    assert stored(model, "ann") == ["cafe", "gym", "pub"]


def test_two_servers_lose_nothing(connect, model, monkeypatch):
    monkeypatch.setattr(keeper, "MAX_EVENTS", 5)
    clients, places = [connect(model), connect(model)], [f"p{hour}" for hour in range(16)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: post(clients[n % 2], check_in("ann", places[n], n)), range(16)))
    assert stored(model, "ann") == places
    wait_until(lambda: len(journal.pending(model)) < 5)
    first, second = (one.get("/predict?user=ann&top=20").json() for one in clients)
    assert first == second


def test_answers_go_on_while_another_writer_holds_the_file(client, model, monkeypatch):
    monkeypatch.setattr(keeper, "PATIENCE_S", 0.05)
    with storage.lock(model):
        assert client.post("/visits", json=[check_in("ann", "cafe")]).status_code == 503
        assert offered(client, "0")
    post(client, check_in("ann", "cafe"))


def test_the_journal_is_folded_periodically(connect, model):
    post(connect(model, fold_every=timedelta(seconds=0.05)), check_in("ann", "cafe"))
    wait_until(lambda: not journal.pending(model))
    assert "ann" in storage.read(model).tables["visits"]["user"]


@pytest.mark.parametrize("step", [(wn.Predictor, "update"), (journal.Journal, "append")])
def test_a_failed_event_leaves_no_trace(client, model, monkeypatch, caplog, step):
    post(client, check_in("ann", "cafe"))
    update, secret = wn.Predictor.update, "48.1234"

    def fail(self, *arguments):
        if isinstance(self, wn.Predictor):
            update(self, *arguments)
        raise RuntimeError(secret)

    with monkeypatch.context() as patch:
        patch.setattr(*step, fail)
        assert client.post("/visits", json=[check_in("ann", "gym", 1)]).status_code == 500
    assert "RuntimeError" in caplog.text
    assert secret not in caplog.text
    assert (offered(client, "ann"), stored(model, "ann")) == ({"cafe"}, ["cafe"])


def test_a_damaged_model_is_unavailable_until_it_is_restored(client, model):
    whole = model.read_bytes()
    post(client, check_in("ann", "cafe"))
    model.write_bytes(whole[:100])
    assert client.get("/health").status_code == 503
    model.write_bytes(whole)
    assert offered(client, "ann") == {"cafe"}


@pytest.mark.parametrize(("accuracy", "status"), [(5, 204), (5000, 404)])
def test_forgetting_leaves_no_byte(client, model, accuracy, status):
    user, lat = "someone-private", 48.123456
    times = [(NOON + timedelta(minutes=minutes)).isoformat() for minutes in (0, 5, 10)]
    fix = {"user": user, "lat": lat, "lon": 11.5, "accuracy": accuracy}
    client.post("/fixes", json=[fix | {"time": time} for time in times])
    model.with_name(f".{model.name}.abcd1234.draft").write_text(user)
    traces = user.encode(), pl.Series([lat]).to_numpy().tobytes()
    assert all(trace in journal.path_of(model).read_bytes() for trace in traces)

    assert client.post("/forget", json={"user": user}).status_code == status
    assert not any(trace in contents(model.parent) for trace in traces)


@contextmanager
def serving(model, *options):
    command = [sys.executable, "-m", "wherenext", "serve", model, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(
                filter(None, map(re.compile(r"http://127.0.0.1:\d+").search, process.stderr))
            )
            token = model.with_name(f"{model.name}.token").read_text().strip()
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=url[0], headers=headers, timeout=60, trust_env=False) as web:
                yield process, web
        finally:
            process.kill()


@pytest.mark.skipif(os.name != "posix", reason="needs signals and file modes")
def test_kills_lose_no_acknowledged_event(model):
    hours, acknowledged = count(), set()
    for fold_every in ("1h", "0.05s"):
        with serving(model, "--fold-every", fold_every) as (process, client):
            for sent, hour in enumerate(hours):
                if sent == 2:
                    Timer(0.2, process.kill).start()
                with suppress(httpx.TransportError):
                    post(client, check_in("ann", f"p{hour}", hour))
                    acknowledged.add(f"p{hour}")
                    continue
                break
        assert acknowledged <= set(stored(model, "ann"))
    assert len(acknowledged) >= 4

    with serving(model) as (process, client):
        post(client, check_in("bob", "cafe"))
        process.terminate()
        process.wait(60)
    assert not journal.pending(model)
    assert stored(model, "bob") == ["cafe"]
    assert {path.stat().st_mode & 0o777 for path in model.parent.iterdir()} == {0o600}
