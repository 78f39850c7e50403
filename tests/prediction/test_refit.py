"""Refitting loses nothing, no fit replaces a changed model, and a model is input like any other."""

import json
import shutil
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from running import run, serving
from server.clients import bearer, check_in, contents, issue, post, stored

import wherenext as wn
from wherenext.simulate import simulate

TOWN = simulate(3, 16, seed=3, interval_s=300)
FIXES = TOWN.fixes.with_columns(user="person-" + pl.col("user"))
IS_EARLY = pl.col("time") < FIXES["time"].min() + timedelta(days=8)
ANN, BOB, CAT = "person-0", "person-1", "person-2"
SETTINGS = wn.PlaceSettings(radius_m=80)
FRIENDS = pl.DataFrame({"user": [ANN], "friend": [BOB]})


@dataclass
class Tally(wn.Model):
    """A user's own model, which learns how often each place was visited."""

    def fit(self, training):
        self.weights["place_count"] = np.bincount(training.world.timeline.place[training.rows])

    def score(self, batch):
        return batch["visits"]


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """A model that has taken in a week, and a name, since its fit."""
    path = tmp_path_factory.mktemp("edited") / "town.wherenext"
    names = TOWN.places.select("lat", "lon", name="Sign " + pl.col("place"))
    context = {"friends": FRIENDS, "names": names, "country": "FR", "min_people": 2}
    wn.fit(FIXES.filter(IS_EARLY), "mdc-mcm", places=SETTINGS, **context).save(path)
    with wn.editing(path) as predictor:
        predictor.update(FIXES.filter(~IS_EARLY))
        predictor.name_place(ANN, "home", "Nest")
    return path


@pytest.fixture
def model(edited, tmp_path):
    return shutil.copy(edited, tmp_path / "town.wherenext")


@pytest.fixture
def history(tmp_path):
    FIXES.filter(IS_EARLY).write_parquet(tmp_path / "early.parquet")
    return tmp_path / "early.parquet"


def told(predictor):
    context = predictor.context
    return predictor.settings, context.friends.rows(), context.country, context.min_people


def names(predictor):
    return dict(predictor.places.drop_nulls("name")["place", "name"].rows())


@pytest.mark.parametrize("name", ["ranker:max_trees=3", "adaboost-markov", "fmc"])
def test_a_refit_learns_what_a_fit_on_everything_would(name):
    visits = TOWN.visits.drop("visit", "role", strict=False).sort("start")
    predictor = wn.fit(visits[:40], name, modes="hidden")
    predictor.update(visits[40:])
    predictor.refit()
    assert_frame_equal(predictor.predict(), wn.fit(visits, name, modes="hidden").predict())


def test_ids_names_settings_and_tokens_survive_a_refit(model):
    token, before = issue(model, ANN), wn.load(model)
    run("refit", model)
    after = wn.load(model)
    assert after.visits["user", "start", "end"].equals(before.visits["user", "start", "end"])
    assert (after.visits["place"] == before.visits["place"]).mean() > 0.95
    assert names(after).items() <= names(before).items() and "Nest" in names(after).values()
    assert told(after) == told(before)
    with serving(model) as client:
        assert client.get("/predict", params={"user": ANN}, headers=bearer(token)).is_success


@pytest.fixture
def during_refit(monkeypatch):
    """Return a function that has something happen, once, during the long work of a refit."""

    def arrange(event):
        refit, events = wn.Predictor.refit, [event]

        def interrupted(predictor):
            refit(predictor)
            while events:
                events.pop()()

        monkeypatch.setattr(wn.Predictor, "refit", interrupted)

    return arrange


def test_posts_before_during_and_after_a_refit_are_kept(model, during_refit):
    with serving(model) as client:
        post(client, check_in("dan", "before", 0))
        during_refit(lambda: post(client, check_in("dan", "during", 1), check_in("eve", "cafe")))
        run("refit", model)
        post(client, check_in("dan", "after", 2))
        assert client.get("/predict", params={"user": "eve"}).json()["places"][0]["place"] == "cafe"
    assert stored(model, "dan") == ["before", "during", "after"]


def test_somebody_who_is_forgotten_during_a_refit_shapes_none_of_it(model, during_refit, edited):
    during_refit(lambda: run("forget", model, BOB))
    run("refit", model)
    expected = wn.load(edited)
    expected.forget(BOB)
    expected.refit()
    assert BOB.encode() not in contents(model.parent)
    assert wn.load(model).context.users.ids == expected.context.users.ids
    assert_frame_equal(wn.load(model).predict(), expected.predict())


def test_a_fit_that_replaces_the_model_during_a_refit_stays(model, history, during_refit):
    during_refit(lambda: run("fit", history, "-o", model, "--model", "markov-2", "--replace"))
    run("refit", model)
    assert wn.load(model).model == wn.Markov(2)
    assert wn.load(model).visits.height == wn.find_visits(history)[0].height


def test_a_users_own_model_is_refitted_from_python(tmp_path):
    wn.fit(FIXES.filter(IS_EARLY), Tally()).save(path := tmp_path / "model")
    assert "model=Tally" in run("refit", path, status=2)
    with wn.editing(path, Tally) as predictor:
        predictor.update(FIXES.filter(~IS_EARLY))
        predictor.refit()
    assert wn.load(path, Tally).model.weights["place_count"].sum() == predictor.visits.height


@pytest.mark.parametrize("change", ["update", "forget", "token", "edit", "inform", "post", "refit"])
def test_a_fit_replaces_a_changed_model_only_when_told(change, history, tmp_path):
    model = tmp_path / "new.wherenext"
    fit = "fit", history, "-o", model, "--model", "markov-1"
    run(*fit)
    run(*fit)  # nothing has changed yet
    with serving(model) as client:
        if change == "post":  # still in the journal
            post(client, check_in("dan", "cafe"))
        else:
            forget = "forget", model, BOB
            for command in {
                "update": [("update", model, history)],
                "forget": [forget],
                "token": [("token", model, ANN)],
                "edit": [("places", model, "--user", ANN, "--name", "home", "Nest")],
                "inform": [("update", model, "--min-people", 9)],
                "refit": [forget, ("refit", model)],
            }[change]:
                run(*command)
        kept = model.read_bytes()
        assert "--replace" in run(*fit, status=2)
        with pytest.raises(wn.InputError, match="`replace=True`"):
            wn.fit(history, "markov-1").save(model)
        assert model.read_bytes() == kept
        run(*fit, "--replace")
    assert wn.load(model).users == [ANN, BOB, CAT]


def test_a_script_that_fits_updates_and_saves_can_run_again(history, tmp_path):
    for _ in range(2):
        predictor = wn.fit(history, "markov-1")
        predictor.update(FIXES.filter(~IS_EARLY))
        predictor.save(tmp_path / "model")
    for _ in range(2):
        predictor = wn.load(tmp_path / "model")
        predictor.forget(BOB)
        predictor.save(tmp_path / "copy")
    assert wn.load(tmp_path / "copy").users == [ANN, CAT]


@pytest.mark.parametrize("name", ["notes.txt", "notes.wherenext"])
def test_saving_leaves_a_file_that_is_no_model(name, model):
    (path := model.with_name(name)).write_text("Notes")
    with pytest.raises(wn.InputError, match="not a model"):
        wn.load(model).save(path)
    assert path.read_text() == "Notes"


def test_a_model_gives_its_own_visits_places_and_names(model, tmp_path):
    predictor, columns = wn.load(model), ["user", "place", "start", "end"]
    visits, places = tmp_path / "visits.parquet", tmp_path / "places.parquet"
    for command in (["visits"], ["convert"], ["visits", "--places-out", places]):
        run(*command, model, "-o", visits)
        assert pl.read_parquet(visits)[columns].equals(predictor.visits[columns])
        assert "Nest" in pl.read_parquet(visits)["name"]
    shown = ["place", "name", "label", "lat", "lon"]
    assert_frame_equal(pl.read_parquet(places)[shown], predictor.places[shown])
    assert wn.read(model).visits[columns].equals(predictor.visits[columns])


def test_another_model_can_be_fitted_on_all_that_a_model_holds(model, tmp_path):
    run("fit", model, "-o", tmp_path / "other", "--model", "markov-2")
    old, new = wn.load(model), wn.load(tmp_path / "other")
    assert (new.model, told(new), names(new)) == (wn.Markov(2), told(old), names(old))
    new.update(FIXES)  # which it knows already
    assert_frame_equal(new.visits, old.visits)


def test_a_model_is_evaluated_as_its_history_would_be(model):
    context = {"friends": FRIENDS, "country": "FR", "min_people": 2}
    expected = wn.evaluate(FIXES, "mdc-mcm", places=SETTINGS, **context)
    assert_frame_equal(wn.evaluate(model).scores, expected.scores)
    assert json.loads(run("evaluate", model, "--json"))["settings"] == expected.settings


@pytest.mark.parametrize("command", ["visits -o out.csv", "fit -o out", "evaluate"])
@pytest.mark.parametrize("option", ["--min-stay 1h", "--format gpx"])
def test_options_that_cannot_change_a_model_are_refused(model, command, option, monkeypatch):
    monkeypatch.chdir(model.parent)
    assert option.split()[0] in run(*command.split(), model, *option.split(), status=2)
