import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from server.clients import NOON, TOKEN, bearer, check_in, contents, issue, post, stored

import wherenext as wn
from wherenext.cli import main
from wherenext.prediction import editing, journal

FIX = {"time": NOON.isoformat(), "lat": 48.1, "lon": 11.4}
LOCATION = {"_type": "location", "tst": 1_741_000_000, "lat": 48.1, "lon": 11.5}


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        assert stopped.value.code == status
        return capsys.readouterr().out

    return run


def requests_about(user):
    """Every way in which a request can name a person."""
    return [
        ("GET", f"/predict?user={user}", {}),
        ("GET", f"/predict?user=ann&user={user}", {}),
        ("POST", "/predict", {"json": {"users": ["ann", user]}}),
        ("POST", "/visits", {"json": [check_in("ann", "cafe"), check_in(user, "cafe")]}),
        ("POST", "/fixes", {"json": [FIX, FIX | {"user": user}]}),
        ("POST", f"/owntracks?u={user}", {"json": LOCATION}),
        ("POST", "/owntracks", {"json": LOCATION, "headers": {"X-Limit-U": user}}),
        ("GET", f"/status?user={user}", {}),
        ("GET", f"/chance?user={user}&place=cafe&within=1h", {}),
        ("POST", f"/overland?user={user}", {"json": {"locations": []}}),
        ("GET", f"/osmand?user={user}&lat=1&lon=1", {}),
        ("POST", "/osmand", {"data": {"user": user, "lat": 1, "lon": 1}}),
        ("POST", "/visits", {"json": [check_in("ann", f"{user}:1")]}),
        ("GET", f"/whereabouts?user={user}", {}),
        ("POST", "/whereabouts", {"json": {"users": ["ann", user]}}),
        ("GET", f"/places?user={user}", {}),
        ("PATCH", "/places", {"json": {"user": user, "place": "cafe", "name": "Mine"}}),
        ("POST", "/forget", {"json": {"user": user}}),
    ]


def test_a_token_is_good_for_its_person_alone(client, model):
    token = issue(model, "ann")
    client.headers.update(bearer(token))

    def replies(user):
        return [client.request(how, url, **more) for how, url, more in requests_about(user)]

    known, unknown = replies("0"), replies("nobody")
    assert {reply.status_code for reply in known} == {403}
    assert [reply.text for reply in known] == [reply.text for reply in unknown]
    assert client.post("/owntracks", json=LOCATION, auth=("0", token)).status_code == 403
    assert not journal.pending(model)
    assert client.get("/health").json()["unfolded_events"] is None

    post(client, {"place": "cafe", "start": NOON.isoformat()})
    assert client.get("/predict").json()["user"] == "ann"
    assert client.post("/owntracks", json=LOCATION, auth=("", token)).status_code == 200
    assert {reply.status_code for reply in replies("ann")}.isdisjoint({401, 403})


def test_only_a_post_only_token_goes_in_a_url_and_it_only_posts(client, model):
    full, posting = issue(model, "ann"), issue(model, "ann", post_only=True)
    paths = client.get("/openapi.json").json()["paths"]
    del client.headers["Authorization"]
    for token, status in ((TOKEN, 401), (full, 401), ("é", 401), (posting, 200)):
        reply = client.post("/visits", params={"token": token}, json=[check_in("ann", "cafe")])
        assert reply.status_code == status
    assert client.post(f"/owntracks?token={posting}", json=LOCATION).status_code == 200
    assert client.post(f"/owntracks?token={posting}&u=0", json=LOCATION).status_code == 403
    for path in set(paths) - {"/fixes", "/visits", "/owntracks", "/overland", "/osmand", "/alive"}:
        for method in paths[path]:
            for how in ({"headers": bearer(posting)}, {"params": {"token": posting}}):
                assert client.request(method, path, json={"user": "ann"}, **how).status_code == 403
    assert stored(model, "ann") == ["cafe"]


def test_the_command_issues_and_revokes_in_a_running_server(client, model, run):
    printed = [run("token", model, "ann", *kind) for kind in ([], [], ["--post-only"])]
    tokens = [line.removesuffix("\n") for line in printed] + [issue(model, "bob"), TOKEN]

    def statuses():
        return [client.post("/fixes", json=[], headers=bearer(one)).status_code for one in tokens]

    assert statuses() == [200] * 5
    assert not any(token.encode() in contents(model.parent) for token in tokens)
    assert run("token", model, "ann", "--revoke", "--post-only") == ""
    assert statuses() == [200, 200, 401, 200, 200]
    run("token", model, "ann", "--revoke")
    assert statuses() == [401, 401, 401, 200, 200]
    run("token", model, "ann", "--revoke", status=2)
    run("token", model, "", status=2)


@pytest.mark.parametrize("has_visit", [True, False])
@pytest.mark.parametrize("way", ["command", "route", "python"])
def test_forgetting_ends_a_token_and_leaves_no_byte(client, model, run, way, has_visit):
    user = "someone-private"
    token = issue(model, user)
    if has_visit:
        post(client, check_in(user, None, lat=48.1, lon=11.4))
    markers = user.encode(), hashlib.sha256(token.encode()).hexdigest().encode()
    assert all(marker in contents(model.parent) for marker in markers)
    if way == "command":
        run("forget", model, user)
    elif way == "route":
        assert client.post("/forget", json={}, headers=bearer(token)).status_code == 204
    else:
        predictor = wn.load(model)
        predictor.forget(user)
        predictor.save(model)
    assert client.get("/health", headers=bearer(token)).status_code == 401
    assert not any(marker in contents(model.parent) for marker in markers)


def test_a_refit_keeps_the_tokens_as_they_are_when_it_ends(client, model, monkeypatch):
    tokens, refit = [issue(model, "ann"), issue(model, "bob")], wn.Predictor.refit

    def refit_slowly(predictor):
        refit(predictor)
        with wn.editing(model) as meanwhile:
            meanwhile.tokens.revoke("bob")
            tokens.append(meanwhile.tokens.issue("cy"))

    monkeypatch.setattr(wn.Predictor, "refit", refit_slowly)
    editing.refit(model)
    statuses = [client.get("/status", headers=bearer(token)).status_code for token in tokens]
    assert statuses == [200, 401, 200]


def test_a_post_that_waited_for_forget_does_not_bring_the_person_back(client, model):
    headers = bearer(issue(model, "ann"))
    with ThreadPoolExecutor() as pool, wn.editing(model) as predictor:
        client.get("/health")
        reply = pool.submit(client.post, "/visits", json=[check_in("ann", "cafe")], headers=headers)
        time.sleep(0.1)
        predictor.forget("ann")
    assert (reply.result().status_code, stored(model, "ann")) == (401, [])
