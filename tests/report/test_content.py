import stat
from datetime import UTC, datetime, timedelta

import lxml.html
import polars as pl
import pytest
from making import MONDAY, sequence

import wherenext as wn
from wherenext import report
from wherenext.gazetteer import title
from wherenext.prediction import explaining
from wherenext.report import accuracy
from wherenext.simulate import simulate, simulate_checkins


def body(page):
    """Return the page without its libraries, as markup and as the words that a reader sees."""
    root = lxml.html.fromstring(page.to_html()).body
    for script in root.findall("script"):
        root.remove(script)
    return lxml.html.tostring(root, encoding="unicode"), " ".join(root.text_content().split())


def test_the_next_places_are_the_predictors(page, predictor):
    listed = page.answer["places"]
    expected = predictor.predict("person-0")
    assert [one["probability"] for one in listed] == pytest.approx(list(expected["probability"]))
    assert f"{listed[0]['title']} {listed[0]['probability']:.0%}" in body(page)[1]


def test_accuracy_is_that_of_evaluate(page, town):
    evaluation = wn.evaluate(town, wn.Ranker(max_trees=10))
    scores = page.accuracy.evaluation.scores
    assert scores.filter(model="ranker").equals(evaluation.scores.filter(model="ranker"))
    own = evaluation.predictions.filter(model="ranker", user="person-0", rank=1)
    assert page.accuracy.own == pytest.approx((own["place"] == own["actual"]).mean())
    assert "Places are re-used from the model" in body(page)[1]


def test_the_file_is_its_owners_only(page, tmp_path):
    page.save(tmp_path / "report.html")
    assert stat.S_IMODE((tmp_path / "report.html").stat().st_mode) == 0o600


def test_other_people_and_their_places_stay_out(page, town):
    markup = body(page)[0]
    assert [user for user in town["user"].unique() if user in markup] == ["person-0"]
    places = town.group_by("place").agg(
        pl.col("name", "lat", "lon").first(), pl.col("user").unique()
    )
    visitors = pl.col("user").list
    private = places.filter(visitors.len() < 5, ~visitors.contains("person-0"))
    assert private.height >= 7
    for place, name, lat, lon, _ in private.rows():
        assert place not in markup and name not in markup
        assert str(round(lat, 5)) not in markup or str(round(lon, 5)) not in markup
    assert page.busy.busiest.height and page.busy.forecast.withheld


@pytest.mark.parametrize(("others", "is_named"), [(4, False), (5, True)])
def test_a_place_new_to_the_person_is_named_only_if_five_people_go_there(others, is_named):
    busy = [sequence(["cafe", "clinic"] * 5, f"other-{number}") for number in range(others)]
    visits = pl.concat([*busy, sequence(["cafe"], start=MONDAY + timedelta(days=2))])
    predictor = wn.fit(visits, modes=["hidden"])
    assert ("clinic" in body(report.build(predictor, "u"))[0]) == is_named


@pytest.mark.parametrize("others", [1, 5])
def test_reasons_do_not_count_a_few_other_peoples_visits(others, monkeypatch):
    monkeypatch.setattr(explaining, "_WORTH_SAYING", -1e9)  # every reason is given
    monkeypatch.setattr(explaining, "_MOST_REASONS", 99)
    busy = [sequence(["cafe", "gym"] * 5, f"other-{number}") for number in range(others)]
    own = sequence(["cafe", "gym", "home"], start=MONDAY + timedelta(days=2))
    friends = pl.DataFrame({"user": ["u"], "friend": ["other-0"]})
    predictor = wn.fit(pl.concat([*busy, own]), friends=friends, modes=["hidden"])
    given = " ".join(predictor.predict("u", explain=True)["reasons"])
    assert ("friend" in given) == ("people" in given) == (others == 5)
    words = body(report.build(predictor, "u"))[1]
    assert "friend" not in words
    assert ("times by 5 people" in words) == (others == 5)


@pytest.mark.parametrize(
    ("place", "name", "label", "expected"),
    [
        ("u:3", "Gym", "work", "Gym"),
        ("u:3", None, "work", "Work"),
        ("u:3", None, None, "Next to home"),
        ("49bbd6c0f964a520f4531fe3", None, None, "Next to home"),
        ("clinic", None, None, "clinic"),
    ],
)
def test_titles(place, name, label, expected):
    known = {"place": place, "name": name, "label": label, "description": "next to home"}
    assert title(known) == expected


def test_found_places_flow_by_cell_and_name_nobody_else():
    visits = simulate(8, 14).visits.drop("place", "name", "category")
    predictor = wn.fit(visits.with_columns(user="person-" + pl.col("user")), "markov-2")
    page = report.build(predictor, "person-3")
    assert page.busy.cell_m and page.busy.busiest.height
    assert body(page)[0].count("person-") == body(page)[0].count("person-3")
    assert {"Home", "Work"} <= set(page.person.titles.values())


def test_times_are_local_to_the_person():
    mornings = sequence("ab" * 2, start=datetime(2024, 3, 3, 23, tzinfo=UTC), lat=35.7, lon=139.7)
    page = report.build(wn.fit(mornings, "markov-2"))
    assert "As of Mon 4 Mar 2024, 11:00" in body(page)[1]
    slots = {(slot["weekday"], slot["hour"]): slot["place"] for slot in page.person.week()}
    assert slots == {(0, 8): "a", (0, 9): "b", (0, 10): "a", (0, 11): "b"}


def test_a_stay_fills_its_hours_in_the_offset_of_the_file():
    stay = pl.DataFrame(
        {"place": "a", "start": "2024-03-10T22:00-05:00", "end": ["2024-03-11T01:00-05:00"]}
    )
    week = report.build(wn.fit(stay, "markov-2")).person.week()
    assert {(slot["weekday"], slot["hour"]) for slot in week} == {(6, 22), (6, 23), (0, 0)}


def test_too_little_data_is_said_in_place_of_each_chart():
    markup, words = body(report.build(wn.fit(sequence("a"), "markov-2")))
    assert words.count("Too little data") == 3
    for phrase in ("no coordinates", "markov-2 does not say when", "No forecast"):
        assert phrase in words
    assert markup.count("data-figure") == 1  # the week


def test_somebody_tracked_before_the_others_is_split_by_person():
    later = sequence("abc" * 200, "later", start=MONDAY + timedelta(days=100))
    page = report.build(wn.fit(pl.concat([sequence("abc" * 40), later]), "markov-2"), "u")
    assert (page.accuracy.own_targets, page.accuracy.own) == (24, 1)
    assert "overlap in time" in body(page)[1]


def test_friends_weather_and_roles_of_the_model_are_handled():
    roles = ["train"] * 110 + ["test"] * 10
    visits = pl.concat(sequence("abc" * 40, user, role=roles) for user in "uv")
    days = [MONDAY + timedelta(days=day) for day in range(6)]
    weather = pl.DataFrame({"time": days, "temperature": 5.0, "rain": 1.0})
    friends = pl.DataFrame({"user": ["u"], "friend": ["v"]})
    predictor = wn.fit(visits, "markov-2", friends=friends, weather=weather)
    evaluation = report.build(predictor).accuracy.evaluation
    assert (evaluation.settings["friendships"], evaluation.settings["weather_rows"]) == (1, 6)
    assert evaluation.data["targets"] == 48


def test_the_sample_is_bounded_and_does_not_depend_on_order():
    visits = simulate_checkins(2000, 100_000, 500)
    chosen = accuracy.sample(visits, "1999")
    assert "1999" in chosen["user"]
    assert 100 < chosen["user"].n_unique() <= accuracy.MAX_PEOPLE
    assert chosen.height <= accuracy.MAX_VISITS
    backwards = visits.sort("user", descending=True, maintain_order=True)
    assert set(accuracy.sample(backwards, "1999")["user"]) == set(chosen["user"])
