import shutil
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient
from server.clients import BEARER, TOKEN

import wherenext as wn
from wherenext.server.app import create_app
from wherenext.simulate import simulate_checkins


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    path = tmp_path_factory.mktemp("fitted") / "model.wherenext"
    wn.fit(simulate_checkins(people=12, checkins=400, places=40), "markov-2").save(path)
    return path


@pytest.fixture
def model(fitted, tmp_path):
    return shutil.copy(fitted, tmp_path / "model.wherenext")


@pytest.fixture
def connect():
    """Return a function that starts an app in this process, and gives a client of it."""
    with ExitStack() as stack:
        yield lambda path, **options: stack.enter_context(
            TestClient(create_app(path, TOKEN, **{"refit": False} | options), headers=BEARER)
        )


@pytest.fixture
def client(connect, model):
    return connect(model)
