"""What every model promises. A new built-in model inherits these tests by being listed."""

import functools
import itertools
import zipfile
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from models.futures import moved_by_the_future
from polars.testing import assert_frame_equal

import wherenext as wn
from wherenext.models.creating import create
from wherenext.models.registry import BUILT_IN
from wherenext.simulate import simulate, simulate_checkins


@dataclass
class Nearest(wn.Model):
    """A user's own model."""

    softening_km: float = 0.5

    @property
    def needs(self):
        return wn.Needs(("distance",))

    def score(self, batch):
        return 1 / (self.softening_km + np.nan_to_num(batch["km"]))


SETTINGS = {"markov-N": "markov-2", "ranker": "ranker:max_trees=8"}
FRIENDS = pl.DataFrame(
    {
        "user": [str(n % 12) for n in range(24)],
        "friend": [str((n + 1 + n // 12) % 12) for n in range(24)],
    }
)
CHECKINS = simulate_checkins(12, 2400, 120, seed=1, friends=FRIENDS).drop(
    "visit", "role", strict=False
)
SPLIT = CHECKINS["start"].sort()[1900]
EARLY, LATE = CHECKINS.filter(pl.col("start") < SPLIT), CHECKINS.filter(pl.col("start") >= SPLIT)
TOWN = simulate(people=3, days=14, seed=2, interval_s=120)


@pytest.fixture(params=[*BUILT_IN, "own"])
def name(request):
    return request.param


def model(name):
    return Nearest() if name == "own" else create(SETTINGS.get(name, name))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@functools.cache
def saved(name, folder, source):
    history = EARLY if source == "checkins" else TOWN.fixes.filter(pl.col("time") < town_time(0.7))
    predictor = wn.fit(history, model(name), friends=FRIENDS)
    predictor.save(folder / f"{name}-{source}")
    return predictor


def fitted(name, folder, source="checkins"):
    saved(name, folder, source)
    return wn.load(folder / f"{name}-{source}", Nearest if name == "own" else None)


def town_time(share):
    return TOWN.fixes["time"].sort()[int(share * TOWN.fixes.height)]


def lists(history, name, until, **options):
    table = wn.evaluate(history, [model(name)], friends=FRIENDS, **options).predictions
    return table.filter(pl.col("model") == model(name).name, pl.col("start") <= until).drop(
        "actual"
    )


@pytest.mark.parametrize("time_given", [False, True])
def test_a_target_and_what_follows_leave_its_prediction_alone(name, time_given):
    cut = LATE["start"].sort()[200]
    is_changed = pl.col("start") >= cut
    spot = pl.struct("place", "lat", "lon")
    changed = CHECKINS.with_columns(
        pl.when(is_changed).then(spot.shuffle(seed=3)).otherwise(spot).struct.unnest(),
        start=pl.when(pl.col("start") > cut)
        .then(pl.col("start") + timedelta(hours=31))
        .otherwise("start"),
    )
    options = {"split": SPLIT, "time_given": time_given}
    before, after = lists(CHECKINS, name, cut, **options), lists(changed, name, cut, **options)
    assert before["visit"].n_unique() > 150
    assert_frame_equal(before, after, check_exact=True)


@pytest.mark.parametrize("has_friends", [False, True])
def test_no_future_moves_a_community(has_friends):
    """Communities turn on how people and places are numbered, which shows only among many."""
    pairs = np.random.default_rng(5).integers(60, size=(150, 2)).astype(str)
    friends = pl.DataFrame(pairs, ["user", "friend"]) if has_friends else None
    visits = simulate_checkins(60, 1200, 150, seed=5).select("user", "place", "start", "lat", "lon")
    models = [
        replace(one, communities=True)
        for one in map(model, BUILT_IN)
        if hasattr(one, "communities")
    ]
    entries, moved = moved_by_the_future(visits, models, friends=friends, min_people=2)
    assert entries > 10_000 and not moved


@pytest.mark.parametrize("method", ["stays", "tdado"])
def test_later_fixes_leave_a_prediction_alone(name, method):
    options = {"split": town_time(0.7), "places": wn.PlaceSettings(method)}
    before = lists(TOWN.fixes, name, town_time(0.9), **options)
    cut = before["start"].max()
    moved = TOWN.fixes.with_columns(lat=pl.col("lat") + 0.004 * (pl.col("time") >= cut))
    after = lists(moved, name, cut, **options)
    earlier = pl.col("start") < cut
    assert before["visit"].n_unique() > 10
    assert_frame_equal(before.filter(earlier), after.filter(earlier), check_exact=True)


@pytest.mark.parametrize("source", ["checkins", "fixes"])
def test_updating_in_pieces_or_twice_equals_one_update(name, folder, source):
    late = LATE.sort("start")
    if source == "fixes":
        late = TOWN.fixes.filter(pl.col("time") >= town_time(0.7)).sort("time")
    whole, pieces = fitted(name, folder, source), fitted(name, folder, source)
    whole.update(late)
    cuts = [
        0,
        *np.sort(np.random.default_rng(4).choice(late.height, 3)),
        late.height - 3,
        late.height,
    ]
    for low, high in itertools.pairwise(cuts):
        pieces.update(late[int(low) : int(high)])
        pieces.answer("1")
        pieces.update(late[int(low) : int(high)])
    answers = [pieces.answer(user)["places"] for user in whole.users]
    assert_frame_equal(pieces.predict(), whole.predict())
    assert_frame_equal(pieces.visits, whole.visits)
    listed = [place["probability"] for places in answers for place in places]
    assert listed == pytest.approx(whole.predict()["probability"].to_list())


def test_saving_and_loading_change_nothing(name, folder):
    original, loaded = saved(name, folder, "checkins"), fitted(name, folder)
    for options in ({"top": 20}, {"at": SPLIT + timedelta(days=1), "moves_only": True}):
        assert_frame_equal(original.predict(**options), loaded.predict(**options), check_exact=True)


def test_what_is_served_is_what_was_scored(name, folder):
    scored = lists(CHECKINS, name, CHECKINS["start"].max(), split=SPLIT)
    target = scored.filter(user="1")["start"].max()
    predictor = fitted(name, folder)
    predictor.update(LATE.filter(pl.col("start") < target))
    served = predictor.predict("1", top=20).select("place", "probability")
    assert_frame_equal(served, scored.filter(user="1", start=target).select("place", "probability"))


def test_probabilities_are_ranked_and_sum_to_one(name, folder):
    predictor = fitted(name, folder)
    last = predictor.visits.group_by("user").agg(pl.last("place"))
    for moves_only in (False, True):
        table = predictor.predict(top=200, moves_only=moves_only)
        for _, rows in table.group_by("user"):
            assert rows["probability"].is_sorted(descending=True)
            assert rows["place"].is_unique().all()
            assert rows["probability"].sum() + rows["none_of_these"][0] == pytest.approx(1)
        assert table.join(last, on=["user", "place"]).is_empty() == moves_only


def test_steps_and_reasons(name, folder):
    table = fitted(name, folder).predict("1", top=3, steps=3, explain=True)
    assert table["step"].to_list() == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert table.group_by("step").agg(pl.sum("probability"))["probability"].max() <= 1 + 1e-9
    assert table.filter(step=1)["reasons"].str.len_chars().min() > 5


def test_later_steps_are_the_same_every_time(folder):
    predictor = fitted("markov-N", folder)
    first, *others = (predictor.predict(top=20, steps=3) for _ in range(4))
    assert all(map(first.equals, others))


def test_a_forgotten_person_is_not_in_the_file(name, tmp_path):
    secret = EARLY.filter(user="1").with_columns(
        user=pl.lit("secret-person"), place="secret-" + pl.col("place")
    )
    friends = pl.concat([FRIENDS, pl.DataFrame({"user": "secret-person", "friend": "2"})])
    predictor = wn.fit(pl.concat([EARLY[:600], secret]), model(name), friends=friends)
    predictor.forget("secret-person")
    predictor.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        tables = [pl.read_parquet(archive.read(n)) for n in archive.namelist() if "parquet" in n]
    assert not any("secret" in str(table.rows()) for table in tables)
    assert not predictor.predict(top=200)["place"].str.contains("secret").any()


def test_a_model_that_forgot_everybody_can_start_again(name):
    predictor = wn.fit(EARLY.filter(user="1"), model(name))
    predictor.forget("1")
    assert predictor.predict().is_empty()
    predictor.update(EARLY.filter(user="2"))
    assert predictor.predict(top=1)["user"].to_list() == ["2"]
