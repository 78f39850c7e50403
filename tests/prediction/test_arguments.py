"""An argument is followed or refused, never ignored, and each front end names it its own way."""

import json
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from making import MONDAY, sequence
from running import run, serving

import wherenext as wn
from wherenext.cli import main
from wherenext.models.creating import create
from wherenext.signals.needs import FAMILIES

VISITS = sequence("abcabcabcab")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    wn.fit(VISITS).save(path := tmp_path_factory.mktemp("arguments") / "model")
    return path


@pytest.fixture(scope="module")
def client(model):
    with serving(model) as client:
        yield client


def test_now_is_the_present_in_every_front_end(model, client):
    predictor = wn.load(model)
    moments = [
        predictor.predict(now="now")["as_of"][0],
        predictor.answer("u", now="now")["as_of"],
        predictor.chance("a", timedelta(hours=1), now="now")["as_of"][0],
        json.loads(run("predict", model, "--now", "now", "--json"))[0]["as_of"],
        client.get("/predict?user=u&now=now").json()["as_of"],
    ]
    for moment in moments:
        assert abs(datetime.fromisoformat(str(moment)) - datetime.now(UTC)) < timedelta(minutes=30)


def test_every_front_end_gives_the_same_steps(model, client):
    listed = [
        wn.load(model).predict(top=2, steps=3, moves_only=True).to_dicts(),
        json.loads(run("predict", model, "--top", 2, "--steps", 3, "--moves-only", "--json")),
        client.get("/predict?user=u&top=2&steps=3&moves_only=true").json()["places"],
    ]
    steps = {
        tuple((row["step"], row["place"]) for row in rows if row["rank"] == 1) for rows in listed
    }
    assert steps == {((1, "c"), (2, "a"), (3, "b"))}


@pytest.mark.parametrize(
    ("name", "value"), [("top", 0), ("steps", 99), ("now", "soon"), ("at", "?")]
)
def test_an_error_names_the_argument_as_its_user_spells_it(model, client, name, value):
    with pytest.raises(wn.InputError, match=f"^`{name}=`") as refused:
        wn.load(model).predict(**{name: value})
    assert "--" not in str(refused.value)
    assert run("predict", model, f"--{name}", value, status=2).startswith(f"Error: --{name}")
    reply = client.get("/predict", params={"user": "u", name: value})
    assert reply.status_code == 422 and name in reply.text
    assert "--" not in reply.text and "=`" not in reply.text


@pytest.mark.parametrize(
    "name",
    [
        "markov-2:order=5:nonsense",
        "markov-2:order=5",
        "markov-0",
        "most-frequent:order=2",
        "most-frequent:weights={}",
        "equal-markov:max_order=2.5",
        'mdc-mcm:communities="no"',
        'mdc-mcm:coefficients={"community":1}',
        "ranker:max_trees=1:max_trees=2",
        'ranker:without=["habbit"]',
        "ranker:without=1",
        "",
    ],
)
def test_a_setting_that_cannot_be_followed_is_refused(name):
    with pytest.raises(wn.InputError):
        create(name)


@pytest.mark.parametrize(
    "call",
    [
        lambda: wn.fit(VISITS, modes=["givne"]),
        lambda: wn.fit(VISITS, modes=[]),
        lambda: wn.fit(VISITS, modes="given").predict(),
        lambda: wn.fit(VISITS, wn.Markov),
        lambda: wn.fit(VISITS, wn.Markov(order=2.5)),
        lambda: wn.fit(VISITS, wn.MdcMcm(communities="no")),
        lambda: wn.fit(VISITS, wn.Ranker(max_trees=1.5)),
        lambda: wn.fit(VISITS, "markov-1", min_people=0),
        lambda: wn.fit(VISITS, "markov-1", min_people=True),
        lambda: wn.fit(VISITS, "markov-1", country="Mars"),
        lambda: wn.fit(VISITS, "markov-1").predict(explain="no"),
        lambda: wn.fit(VISITS, "markov-1").predict(now=MONDAY, at=MONDAY - timedelta(1)),
        lambda: wn.read(wn.read(VISITS), timezone="Mars"),
        lambda: wn.read(wn.read(VISITS), timezone="Europe/Berlin"),
        lambda: wn.Needs(("habbit",)),
    ],
)
def test_an_argument_that_cannot_be_followed_is_refused(call):
    with pytest.raises(wn.InputError):
        call()


@pytest.mark.parametrize("command", [["predict"], ["update", "--country", "DE"]])
def test_a_reading_option_with_nothing_to_read_is_noted(model, command, tmp_path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command, str(shutil.copy(model, tmp_path)), "--format", "gpx"])
    assert "--format has no effect" in capsys.readouterr().err


def test_one_mode_may_be_given_as_text():
    at = MONDAY + timedelta(hours=11)
    one, listed = (wn.fit(VISITS, modes=modes).predict(at=at) for modes in ("given", ["given"]))
    assert one.equals(listed)


@pytest.mark.parametrize("part", [*FAMILIES, "chain"])
def test_leaving_a_part_out_removes_its_signals_and_no_others(part):
    chains = [f"{signal}_{order}" for signal in ("share", "support") for order in (1, 2, 3)]
    removed = wn.Ranker().needs.columns.keys() - wn.Ranker(without=part).needs.columns.keys()
    assert removed == set(FAMILIES.get(part, chains))


@dataclass
class Markov(wn.Model):
    """A user's model, with the name of a built-in one."""

    def score(self, batch):
        return 1 / batch["visits"]


def test_a_model_comes_back_as_its_own_class_or_not_at_all(tmp_path):
    for name, model in {"own": Markov(), "ours": "markov-1", "frequent": "most-frequent"}.items():
        wn.fit(VISITS, model).save(tmp_path / name)
    assert type(wn.load(tmp_path / "own", Markov).model) is Markov
    for name, kind in [
        ("own", None),
        ("own", wn.Markov),
        ("ours", Markov),
        ("frequent", wn.RepeatLast),
    ]:
        with pytest.raises(wn.ModelFileError):
            wn.load(tmp_path / name, kind)


class NoDataclass(Markov):
    def __init__(self, power=1):
        super().__init__()
        self.power = power


class HoldsNet(Markov):
    def fit(self, training):
        self.net = np.ones(3)


class HoldsObjects(Markov):
    def fit(self, training):
        self.weights["table"] = {"a": 1}


@dataclass
class KeyedByNumber(Markov):
    powers: dict


@pytest.mark.parametrize(
    "model", [NoDataclass(2), HoldsNet(), HoldsObjects(), KeyedByNumber({1: 2})]
)
def test_a_model_that_would_lose_state_is_not_saved(model, tmp_path):
    predictor = wn.fit(VISITS, model)
    with pytest.raises(wn.InputError, match="would lose"):
        predictor.save(tmp_path / "model")
    assert not (tmp_path / "model").exists()
