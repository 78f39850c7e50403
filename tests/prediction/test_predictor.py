import json
import zipfile
from datetime import timedelta

import polars as pl
import pytest
from making import MONDAY, chances, sequence

import wherenext as wn
from wherenext.simulate import simulate

HOUR = timedelta(hours=1)
STAYS = sequence("hwhwhwh", every=12 * HOUR).with_columns(end=pl.col("start") + 11 * HOUR)
LAST = STAYS["start"][-1]


@pytest.mark.parametrize(
    ("hours", "status"), [(5, "staying"), (11.5, "travelling"), (40, "stale"), (-7, "staying")]
)
def test_status(hours, status):
    assert wn.fit(STAYS).answer("u", now=LAST + hours * HOUR)["status"] == status


def test_an_earlier_now_sees_only_what_had_happened():
    predictor = wn.fit(sequence("aabbbbb"), "most-frequent")
    assert chances(predictor, now=MONDAY + 1.5 * HOUR) == {"a": 1}


def test_the_next_visit_cannot_be_before_now():
    with pytest.raises(wn.InputError, match="before"):
        wn.fit(STAYS, "markov-1").predict(now=LAST, at=LAST - HOUR)


def test_answer_equals_predict():
    predictor = wn.fit(simulate(2, 14, seed=1).history)
    answer, rows = predictor.answer("1", explain=True), predictor.predict("1", explain=True)
    for place, row in zip(answer.pop("places"), rows.to_dicts(), strict=True):
        place["reasons"] = "; ".join(place["reasons"])
        assert (answer | place).keys() == row.keys()
        for name, value in (answer | place).items():
            assert row[name] == (pytest.approx(value) if isinstance(value, float) else value)
    assert answer["as_of"] <= answer["start_low"] < answer["start"] < answer["start_high"]


def test_the_chance_of_arriving_grows_with_time():
    predictor = wn.fit(STAYS)
    soon, later = (
        predictor.chance("w", hours * HOUR, now=LAST + HOUR)["probability"].item()
        for hours in (1, 20)
    )
    assert soon < 0.3 < 0.5 < later


def test_a_late_check_in_reaches_other_people():
    predictor = wn.fit(
        pl.concat([sequence("ab"), sequence("a", "v", MONDAY + 72 * HOUR)]), min_people=1
    )
    predictor.answer("v")
    predictor.update(sequence("ac", "w", MONDAY + 24 * HOUR))
    assert "c" in [place["place"] for place in predictor.answer("v")["places"]]


def test_forgetting_removes_a_share_of_pooled_counts():
    predictor = wn.fit(
        pl.concat([sequence("ab"), sequence("a", "v", MONDAY + 72 * HOUR)]), min_people=1
    )
    assert set(chances(predictor, "v")) == {"a", "b"}
    predictor.forget("u")
    assert set(chances(predictor, "v")) == {"a"}
    predictor.forget("v")
    assert predictor.predict().is_empty()
    with pytest.raises(wn.UnknownUserError):
        predictor.forget("u")


@pytest.fixture
def path(tmp_path):
    wn.fit(STAYS, "markov-1").save(tmp_path / "model.wherenext")
    return tmp_path / "model.wherenext"


def test_the_file_is_private(path):
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-40], lambda data: b"", lambda data: data[:900] + b"????" + data[904:]],
)
def test_a_damaged_file_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(wn.ModelFileError, match="damaged"):
        wn.load(path)


def test_a_later_format_is_refused(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": "wherenext-model", "version": 99}))
    with pytest.raises(wn.ModelFileError, match="Upgrade"):
        wn.load(path)


def test_a_failed_save_leaves_the_old_file(path):
    before, predictor = path.read_bytes(), wn.load(path)
    predictor.model.weights["unstorable"] = object()
    with pytest.raises(ValueError, match="unstorable"):
        predictor.save(path)
    assert path.read_bytes() == before


def test_ids_may_be_numbers_and_come_in_any_collection():
    visits = pl.concat([sequence("ab", "1"), sequence("ba", "2")]).cast({"user": pl.Int64})
    predictor = wn.fit(visits)
    assert predictor.answer(1)["basis"] == "own"
    assert predictor.predict(visits["user"].unique().sort(), top=1)["user"].to_list() == ["1", "2"]
    predictor.forget(1)
    assert predictor.users == ["2"]


def test_a_stranger_gets_steps_but_no_chance_of_arriving():
    predictor = wn.fit(STAYS, min_people=1)
    assert predictor.predict("nobody", steps=2, top=1)["step"].to_list() == [1, 2]
    assert predictor.chance("w", HOUR, now=MONDAY - HOUR).is_empty()
    with pytest.raises(wn.UnknownUserError):
        predictor.chance("w", HOUR, "nobody")


def test_visits_found_in_separate_runs_are_not_mixed():
    here, there = (
        STAYS.drop("place").with_columns(
            pl.col("start", "end") + 100 * number * HOUR, lat=50.0 + number, lon=8.0
        )
        for number in range(2)
    )
    predictor = wn.fit(here, "markov-1")
    predictor.update(wn.find_visits(there)[0])
    predictor.update(there)
    assert predictor.places["lat"].to_list() == [50, 51]
    assert predictor.visits.height == 2 * STAYS.height
