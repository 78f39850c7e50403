"""The live page: its routes, and a browser signed in to a server on loopback."""

import re
import socket
import threading
import time
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
import uvicorn
from making import sequence
from report.browsing import HOSTILE, check_page, serious_findings, site
from running import serving
from server.clients import TOKEN, bearer, issue

import wherenext as wn
from wherenext.report.appraisal import Appraisal
from wherenext.server import sessions
from wherenext.server.app import create_app
from wherenext.server.appraising import Appraisals

EVERY = timedelta(hours=8)


@pytest.fixture
def model(tmp_path):
    """Ann has checked in until a moment ago, and Bob until three days ago."""
    start = datetime.now(UTC) - 119 * EVERY - timedelta(minutes=5)
    spots = {"lat": [50.0, 50.01, 50.02] * 40, "lon": [8.0, 8.02, 8.0] * 40}
    ann = sequence(["flat", "cafe", "gym"] * 40, "ann", start, EVERY, **spots)
    bob = sequence(["den", "clinic", "pub"] * 40, "bob", start - 9 * EVERY, EVERY, **spots)
    wn.fit(pl.concat([ann, bob]), "markov-1").save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def unscored(monkeypatch):
    """Spare a test the process that scores the model."""
    monkeypatch.setattr(Appraisals, "get", lambda *_: Appraisal())


@pytest.fixture
def client(model):
    with serving(model) as client:
        del client.headers["Authorization"]
        yield client


def sign_in(client, token):
    return bearer(client.post("/session", headers=bearer(token)).json()["key"])


def test_only_a_persons_full_token_signs_in(client, model):
    full, posting = issue(model, "ann"), issue(model, "ann", post_only=True)
    for token, status in ((full, 200), (posting, 403), (TOKEN, 403), ("wn_made-up", 401)):
        reply = client.post("/session", headers=bearer(token))
        assert reply.status_code == status
        assert token not in reply.text and "set-cookie" not in reply.headers
    assert client.post("/session", params={"token": full}).status_code == 401
    assert client.get("/page").status_code == 401
    assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]


def test_a_session_opens_that_persons_page_and_edits_alone(client, model, unscored):
    key = sign_in(client, issue(model, "ann"))
    text = client.get("/page?user=bob", headers=key).text
    assert "cafe" in text and "bob" not in text and "clinic" not in text
    edit = {"user": "bob", "place": "pub", "name": "Mine"}
    assert client.patch("/places", json=edit, headers=key).status_code == 403
    for route in ("POST /forget", "POST /session", "POST /fixes", "GET /places", "GET /predict"):
        assert client.request(*route.split(), json={}, headers=key).status_code == 401


@pytest.mark.parametrize("how", ["revoke", "forget", "sign out", "time"])
def test_a_session_ends(client, model, unscored, monkeypatch, how):
    token = issue(model, "ann")
    monkeypatch.setattr(sessions, "LIFETIME_S", 0 if how == "time" else 600)
    key = sign_in(client, token)
    assert how == "time" or client.get("/page", headers=key).status_code == 200
    if how == "revoke":
        with wn.editing(model) as predictor:
            predictor.tokens.revoke("ann")
    elif how == "forget":
        client.post("/forget", json={}, headers=bearer(token))
    elif how == "sign out":
        client.delete("/session", headers=key)
    assert client.get("/page", headers=key).status_code == 401


def test_a_newcomer_and_a_silent_phone_are_told_so(client, model, unscored):
    for user, words in (("new", "no visit to go on yet"), ("bob", "come in for 3 days")):
        assert words in client.get("/page", headers=sign_in(client, issue(model, user))).text


def test_the_page_and_answers_do_not_wait_for_the_scoring(client, model):
    token = issue(model, "ann")
    key, deadline = sign_in(client, token), time.monotonic() + 300
    text = client.get("/page", headers=key).text
    assert "is being tested" in text
    while "is being tested" in text and time.monotonic() < deadline:
        assert client.get("/predict", headers=bearer(token)).status_code == 200
        time.sleep(0.3)
        text = client.get("/page", headers=key).text
    assert re.search(r"Right for (\d+) of \1 visits", text)


@pytest.fixture
def address(model, unscored):
    server = uvicorn.Server(uvicorn.Config(create_app(model, TOKEN, refit=False), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join()


def enter(tab, address, token):
    tab.goto(address)
    tab.get_by_label("Token").fill(token)
    tab.keyboard.press("Enter")


def test_a_person_signs_in_and_names_labels_and_merges(watched, address, model):
    tab, token = watched.tab, issue(model, "ann")
    enter(tab, address, issue(model, "ann", post_only=True))
    tab.get_by_text("This token can only post.").wait_for()
    enter(tab, address, token)

    tab.click('.label[data-rank="1"]')
    tab.click("#edit-chosen")
    tab.get_by_label("Name").fill(HOSTILE[1])
    tab.keyboard.press("Enter")
    tab.get_by_text("Name saved.").wait_for()
    assert HOSTILE[1] in tab.inner_text("#headline h1")
    check_page(tab)

    tab.click("[data-edit=cafe]")
    tab.get_by_text("This is home").click()
    tab.get_by_text("Marked as home.").wait_for()
    tab.click("[data-edit=gym]")
    tab.select_option("#into", "cafe")
    tab.get_by_role("button", name="Merge").click()
    tab.get_by_text("Merged into Home.").wait_for()
    places = wn.load(model).list_places("ann")["place", "name", "label", "visits"].rows()
    assert places == [("cafe", None, "home", 80), ("flat", HOSTILE[1], None, 40)]
    tab.click("#undo")
    tab.wait_for_selector("[data-edit=gym]")

    assert all(url.startswith(address) and token not in url for url in watched.requests)
    assert token not in tab.evaluate("JSON.stringify(localStorage)") + tab.input_value("#token")
    assert [error for error in watched.errors if "403" not in error] == []
    findings = serious_findings(tab)
    tab.click("[data-edit=gym]")
    findings += serious_findings(tab)
    with wn.editing(model) as predictor:
        predictor.tokens.revoke("ann")
    tab.get_by_text("This is work").click()
    tab.get_by_text("The session has ended.").wait_for()
    assert tab.inner_html("#content") == "" and findings + serious_findings(tab) == []


def test_another_site_reads_and_changes_nothing_through_a_signed_in_browser(
    watched, address, model
):
    tab, before = watched.tab, wn.load(model).list_places("ann")
    enter(tab, address, issue(model, "ann"))
    tab.wait_for_selector("#map")
    statuses = []
    tab.on(
        "response", lambda reply: reply.url.startswith(address) and statuses.append(reply.status)
    )
    # Another port of the same host is the nearest that a site can be: it would share cookies.
    with site(b"<body>", "text/html") as other:
        tab.goto(other)
        read = tab.evaluate(
            """(address) => Promise.all([
              ["page", {}],
              ["places", {method: "PATCH", body: '{"place": "gym", "name": "x"}'}],
              ["forget", {method: "POST", mode: "no-cors", body: '{"user": "ann"}'}],
            ].map(([path, how]) => fetch(address + path, {credentials: "include", ...how})
              .then((reply) => reply.text(), () => "")))""",
            address,
        )
        with tab.expect_console_message(lambda message: "frame-ancestors" in message.text):
            tab.set_content(f"<iframe src='{address}'></iframe>")
    assert read == ["", "", ""] and 204 not in statuses
    assert wn.load(model).list_places("ann").equals(before)
    assert tab.goto(f"{address}page").status == 401
