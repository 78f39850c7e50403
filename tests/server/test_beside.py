"""Work on a large model goes on beside the requests. Here every model counts as large."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from threading import Event

import polars as pl
import pytest
from server.clients import (
    NOON,
    bearer,
    check_in,
    contents,
    issue,
    offered,
    post,
    stored,
    wait_until,
)

import wherenext as wn
from wherenext.prediction import editing, journal, storage
from wherenext.prediction.indexing import DiaryIndex
from wherenext.server import live
from wherenext.simulate import simulate_checkins


@pytest.fixture(autouse=True)
def all_are_large(monkeypatch):
    monkeypatch.setattr(live, "SMALL_VISITS", 0)


@pytest.fixture
def holding(monkeypatch):
    """Return a block that runs while the next call of a function, which `start` causes, is held."""

    @contextmanager
    def holding(owner, name, start):
        reached, released, function = Event(), Event(), getattr(owner, name)

        def held(*arguments):
            monkeypatch.setattr(owner, name, function)
            reached.set()
            assert released.wait(60)
            return function(*arguments)

        monkeypatch.setattr(owner, name, held)
        with ThreadPoolExecutor(1) as pool:
            started = pool.submit(start)
            try:
                assert reached.wait(60)
                yield started
            finally:
                released.set()

    return holding


def test_posts_go_on_during_a_fold_and_count_once(connect, model, holding):
    client = connect(model, fold_every=timedelta(seconds=0.05))
    with holding(storage, "zipped", lambda: post(client, check_in("ann", "cafe"))):
        post(client, check_in("ann", "gym", 1))
        assert offered(client, "ann") == {"cafe", "gym"}
    assert stored(model, "ann") == ["cafe", "gym"]
    wait_until(lambda: not journal.pending(model))
    assert stored(model, "ann") == ["cafe", "gym"]


@pytest.mark.parametrize("posts_too", [False, True])
def test_a_forget_keeps_the_posts_of_others_and_none_of_its_person(
    client, model, holding, posts_too
):
    user = "someone-private"
    theirs = bearer(issue(model, user))
    post(client, check_in(user, "cafe"))
    with holding(
        DiaryIndex, "prepare", lambda: client.post("/forget", json={"user": user})
    ) as done:
        post(client, check_in("ann", "gym"), *[check_in(user, "pub", 1)] * posts_too)
        assert offered(client, "ann") == {"gym"}
    assert done.result().status_code == 204
    assert client.get("/predict", params={"user": user}).status_code == 404
    assert client.get("/predict", headers=theirs).status_code == 401
    assert (offered(client, "ann"), stored(model, "ann")) == ({"gym"}, ["gym"])
    assert user.encode() not in contents(model.parent)
    if not posts_too:
        with pytest.raises(wn.InputError, match="may hold posts"):
            wn.fit(simulate_checkins(2, 20, 5), "markov-1").save(model)


def test_an_edit_yields_to_another_writer(client, model, holding):
    post(client, check_in("ann", "cafe"))
    edit = {"user": "ann", "place": "cafe", "name": "Rosa"}
    with holding(storage, "zipped", lambda: client.patch("/places", json=edit)) as done:
        token = issue(model, "bob")
    assert done.result().status_code == 204
    assert wn.load(model).tokens.grant_of(token.encode())
    assert client.get("/predict?user=ann").json()["places"][0]["name"] == "Rosa"


def test_a_refit_is_read_beside_the_requests(client, model, holding):
    post(client, check_in("ann", "cafe"))
    with holding(storage, "zipped", lambda: editing.refit(model)) as done:
        post(client, check_in("ann", "gym", 1))
    learned_from = done.result().provenance.visits_at_fit
    with holding(DiaryIndex, "prepare", lambda: offered(client, "ann")):
        post(client, check_in("ann", "pub", 2))
        assert offered(client, "ann") == {"cafe", "gym", "pub"}
    assert client.post("/forget", json={"user": "0"}).status_code == 204
    assert wn.load(model).provenance.visits_at_fit == learned_from
    assert stored(model, "ann") == ["cafe", "gym", "pub"]


def test_what_another_process_forgets_is_never_served(client, model):
    post(client, check_in("ann", "cafe"))
    with wn.editing(model) as predictor:
        predictor.forget("ann")
    editing.refit(model)
    assert client.get("/predict?user=ann").status_code == 404


def test_late_posts_are_indexed_beside_the_answers_and_a_home_closes_at_once(
    connect, tmp_path, holding
):
    visits = pl.DataFrame([check_in(str(user), place) for user in range(6) for place in "ab"])
    wn.fit(visits, wn.Ranker(max_trees=1)).save(model := tmp_path / "model.wherenext")
    client, asked = connect(model), {"user": "stranger", "now": NOON + timedelta(days=9)}

    def listed():
        return [one["place"] for one in client.get("/predict", params=asked).json()["places"]]

    post(client, *(check_in(str(user), "c", 30) for user in range(6)))
    with holding(DiaryIndex, "prepare", listed):
        assert sorted(listed()) == ["a", "b"]
        post(client, check_in("0", "a", 40, name="Home"))
        assert listed() == ["b"]
    cold = [one["place"] for one in wn.load(model).answer(**asked)["places"]]
    assert sorted(cold) == ["b", "c"]
    wait_until(lambda: listed() == cold)


def test_a_refused_post_costs_no_reload(client, model, monkeypatch):
    post(client, check_in("ann", "ann:1"))
    monkeypatch.delattr(live.LiveModel, "load")
    assert client.post("/visits", json=check_in("bob", "ann:1")).status_code == 422
    assert offered(client, "ann") == {"ann:1"}
