import re
import stat
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import lxml.html
import polars as pl
import pytest
from making import MONDAY, sequence

import wherenext as wn
from wherenext import report
from wherenext.gazetteer import title
from wherenext.geo import metres_between
from wherenext.prediction import explaining
from wherenext.report import accuracy
from wherenext.report.next_places import in_whole_percents
from wherenext.report.page import sketch
from wherenext.report.person import called
from wherenext.report.plan import steadied
from wherenext.report.week import usual_week
from wherenext.report.wording import TimeWords
from wherenext.simulate import simulate, simulate_checkins

HOUR = timedelta(hours=1)


def body(page, part="content"):
    """Return a part of the page, as markup and as the words that a reader sees."""
    root = lxml.html.fromstring(page.to_html()).get_element_by_id(part)
    markup = lxml.html.tostring(root, encoding="unicode")
    for script in root.findall("script"):
        root.remove(script)
    return markup, " ".join(root.text_content().split())


def test_the_next_places_are_the_predictors_and_add_up(page, predictor):
    listed = page.ahead.listed
    expected = predictor.predict("person-0", top=len(listed))
    assert [one["probability"] for one in listed] == pytest.approx(list(expected["probability"]))
    assert sum(map(int, re.findall(r"<strong>(\d+)%", body(page, "next")[0]))) == 100


@pytest.mark.parametrize(
    ("chances", "shown"),
    [([1 / 3] * 3, "34% 33% 33%"), ([0.998, 0.002, 0], ">99% <1% 0%"), ([0.29, 0.71], "29% 71%")],
)
def test_percents_add_up_and_never_claim_a_false_certainty(chances, shown):
    assert " ".join(map(str, in_whole_percents(chances))) == shown


def test_a_listed_new_place_is_not_counted_again_as_somewhere_new():
    others = [sequence(["cafe", "gym"] * 5, f"other-{number}") for number in range(5)]
    own = sequence(["cafe"], start=MONDAY + timedelta(days=2))
    ahead = sketch(wn.fit(pl.concat([*others, own]), modes=["hidden"]), "u").ahead
    (gym,) = (one["probability"] for one in ahead.listed if one["is_new"])
    assert gym + ahead.new.probability == pytest.approx(ahead.answer["somewhere_new"])


def test_the_headline_says_where_when_and_how_sure(page):
    first, fresh = page.ahead.listed[0], replace(page, age=None)
    sentence = body(fresh, "headline")[1].partition("next stop")[2]
    assert re.match(
        rf" is (probably )?{first['phrase']}, [\w :]+\((only )?{first['share']} ", sentence
    )


def test_old_or_thin_data_or_somewhere_new_is_the_headline(page):
    def headline(page):
        return " ".join(lxml.html.fromstring(page.to_html()).find(".//h1").text_content().split())

    assert headline(replace(page, age=timedelta(days=800))) == "This history ended 2 years ago."
    few = report.build(wn.fit(sequence("aab"), "markov-2"))
    assert headline(few).startswith("This history ended")
    assert headline(replace(few, age=None)).endswith("to go on: 3 visits on 1 day.")
    roaming = sequence(list(map(str, range(60))), every=timedelta(hours=7))
    always_new = replace(sketch(wn.fit(roaming, modes=["hidden"]), "u"), age=None)
    assert headline(always_new).startswith("The next stop is most likely somewhere new")


@pytest.mark.parametrize(
    ("hours", "words"),
    [
        ((9, 10.04, 11), "at about 10:00"),
        ((30, 34, 40), "in the morning on Tuesday"),
        ((9, 50, 200), "some time between Monday and 12 Mar 2024"),
    ],
)
def test_a_time_is_no_sharper_than_its_interval(hours, words):
    assert TimeWords(UTC, MONDAY).roughly(*(MONDAY + timedelta(hours=h) for h in hours)) == words


def test_accuracy_is_that_of_evaluate(page, town):
    evaluation, found = wn.evaluate(town, wn.Ranker(max_trees=10)), page.appraisal.accuracy
    scores = [row for row in found.evaluation["scores"] if row["model"] == "ranker"]
    assert scores == evaluation.scores.filter(model="ranker").to_dicts()
    own = evaluation.predictions.filter(model="ranker", user="person-0", rank=1)
    assert found.own["ranker"] == pytest.approx((own["place"] == own["actual"]).mean())
    assert "Places are re-used from the model" in body(page)[1]


@pytest.mark.parametrize(
    ("places", "model", "verdict", "caution"),
    [
        ("abac" * 50, "markov-2", "beats the best simple guess.", ""),
        ("abc" * 50, "markov-2", "does no better than", "no better than always guessing the usual"),
        ("abc" * 50, "most-frequent", "does worse than the best simple guess.", "did worse"),
    ],
    ids=["better", "equal", "worse"],
)
def test_the_model_is_set_against_the_best_simple_guess(places, model, verdict, caution):
    page = report.build(wn.fit(sequence(places), model))
    assert verdict in body(page, "trust")[1]
    assert caution in (words := body(page, "caution")[1]) and bool(words) == bool(caution)
    outside_details = body(page)[1].partition("Details:")[0]
    assert not re.search("markov|most-frequent|Fano|ntropy|alibration", outside_details)


def test_a_households_scores_are_the_persons_own():
    household = pl.concat([sequence("abc" * 40), sequence("aab" * 40, "v")])
    page = report.build(wn.fit(household, "markov-2"), "u")
    assert sum(row["count"] for row in page.appraisal.accuracy.calibration) == 24
    assert "2 people" not in body(page)[1]


def test_the_plan_and_the_flow_cover_the_whole_of_the_next_local_day(page, predictor):
    tomorrow, hours = page.days[-1], page.person.hours_of(page.tomorrow)
    assert page.ahead.as_of < hours[0] <= page.ahead.as_of + timedelta(days=1)
    assert hours[0].astimezone(page.person.zone).hour == 0
    assert (tomorrow.stretches[0].start, tomorrow.stretches[-1].end) == (hours[0], hours[-1] + HOUR)
    assert page.person.titles[tomorrow.stretches[0].place] == page.person.titles[home(page)]
    asked = predictor.whereabouts("person-0", hours=48, every="15m", place="home")
    at_three = asked.filter(pl.col("time").dt.truncate("1h") == hours[3])["probability"].mean()
    assert tomorrow.hours[hours[3]][home(page)] == pytest.approx(at_three)
    assert all(site["start"] == hours for site in page.appraisal.busy.sites)
    assert re.search(r"arrivals a day, peak [\d.]+ an hour at", body(page, "flow")[1])


def test_a_near_tie_does_not_break_up_the_plan_but_a_short_sure_stop_does():
    flicker = [{"a": 0.4, "b": 0.35}, {"a": 0.35, "b": 0.38}] * 3
    assert steadied([*flicker, {"c": 0.9}, {"c": 0.9}, *flicker]) == list("aaaaaaccaaaaaa")


def home(page):
    return page.person.places.filter(label="home")["place"].item()


@pytest.mark.parametrize(("lat", "lon", "hours"), [(52.5, 13.4, 23), (28.6, 77.2, 24)])
def test_flow_follows_changes_of_clocks_and_half_hour_zones(lat, lon, hours):
    start = datetime(2024, 3, 20, 12, tzinfo=UTC)
    crowd = (sequence("ab" * 20 + "a", user, start, 6 * HOUR, lat=lat, lon=lon) for user in "uvwxy")
    page = report.build(wn.fit(pl.concat(crowd), "markov-2"))
    starts = [one.astimezone(page.person.zone) for one in page.appraisal.busy.sites[0]["start"]]
    assert (f"{starts[0]:%d %R} {starts[-1]:%d %R}", len(starts)) == ("31 00:00 31 23:00", hours)


def test_no_route_leads_to_from_or_past_a_hidden_place():
    predictor = wn.fit(simulate(1, 10).fixes, "markov-1")
    before, work = predictor.routes_of("0"), predictor.list_places("0").filter(label="work")
    apart_m = metres_between(pl.lit(work["lat"][0]), pl.lit(work["lon"][0]))
    assert before.select(apart_m.min()).item() < 100
    predictor.hide_place("0", "work")
    after = predictor.routes_of("0")
    assert after.select(apart_m.min()).item() > 200
    assert after.equals(before.filter(pl.col("route").is_in(after["route"].implode())))
    assert "Work" not in body(sketch(predictor, "0"))[0]


def test_no_route_breaks_off_near_a_hidden_place():
    def walk(hour, *lats):
        times = [MONDAY + hour * HOUR + timedelta(minutes=2 * step) for step in range(len(lats))]
        return pl.DataFrame({"user": "u", "time": times, "lat": lats, "lon": 8.0})

    there, away, far = [50.0] * 20, [50.05] * 20, [50.1] * 20
    fixes = [walk(0, *there, 50.02, 50.04, *away, 50.07, 50.08, *far)]
    fixes += [walk(30, 50.005, 50.015, 50.025, 50.035, *away)]  # found 550 m from the hidden place
    predictor = wn.fit(pl.concat(fixes), "markov-1")
    assert 50.005 in predictor.routes_of("u")["lat"]
    predictor.hide_place("u", predictor.visits["place"][0])
    assert predictor.routes_of("u")["lat"].to_list() == pytest.approx([50.05, 50.07, 50.08, 50.1])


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
    assert page.appraisal.busy.sites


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


@pytest.mark.parametrize(
    ("description", "lat", "heading"),
    [
        ("Bar, 2 km north of A, B, once, on 1 May 2024 about 18:00", 1, "Bar"),
        ("1,500 km north of A, B, once, on 1 May 2024 about 18:00", 1, "1,500 km north of A, B"),
        ("next to home, weekdays about 07:50 for 8 min", 1, "Next to home"),
        ("once, on 1 May 2024 about 18:00", 1, "The most visited place"),
        ("Mondays about 09:00", None, "The place visited Mondays about 09:00"),
        ("not visited yet", None, "A place not visited yet"),
    ],
)
def test_a_described_place_has_a_short_title(description, lat, heading):
    place = {"place": "u:3", "name": None, "description": description, "lat": lat}
    assert called(place)["title"] == heading


def test_found_places_flow_by_cell_and_name_nobody_else():
    visits = simulate(8, 14).visits.drop("place", "name", "category")
    predictor = wn.fit(visits.with_columns(user="person-" + pl.col("user")), "markov-2")
    page = report.build(predictor, "person-3")
    assert page.appraisal.busy.cell_m
    assert body(page)[0].count("person-") == body(page)[0].count("person-3")
    assert {"Home", "Work"} <= set(page.person.titles.values())


def test_times_are_local_to_the_person():
    mornings = sequence("ab" * 2, start=datetime(2024, 3, 3, 23, tzinfo=UTC), lat=35.7, lon=139.7)
    page = report.build(wn.fit(mornings, "markov-2"))
    assert "as of Monday 4 Mar 2024, 11:00" in body(page)[1]
    assert filled(page) == {(0, 8): "a", (0, 9): "b", (0, 10): "a", (0, 11): "b"}


def filled(page):
    return {slot: one.place for slot, one in usual_week(page.person).blocks.items() if one.place}


def test_a_stay_fills_its_hours_in_the_offset_of_the_file():
    stay = pl.DataFrame(
        {"place": "a", "start": "2024-03-10T22:00-05:00", "end": ["2024-03-11T01:00-05:00"]}
    )
    blocks = usual_week(report.build(wn.fit(stay, "markov-2")).person).blocks
    assert (blocks[6, 22], blocks[0, 0]) == ((2, "a", 1, 1), (1, "a", 1, 1))


def test_the_week_counts_days_and_tells_no_habit_from_no_record():
    weekly = timedelta(weeks=1)
    visits = [sequence("aaab", every=weekly), sequence("cdef", start=MONDAY + HOUR, every=weekly)]
    markup, words = body(sketch(wn.fit(pl.concat(visits), "markov-1"), "u"), "week")
    assert "Monday 00:00\u201301:00: a, on 3 of 4 days" in markup
    assert "02:00: no usual place in 4 days" in markup and "24:00: no record" in markup
    assert "Blank: no check-in at that hour" in words


def test_what_too_little_data_leaves_out_is_said():
    words = body(report.build(wn.fit(sequence("a"), "markov-2")))[1]
    for phrase in ("no coordinates", "does not say when", "too early to say", "no day plan"):
        assert phrase in words


def test_a_person_whose_every_place_is_hidden_still_gets_a_page():
    predictor = wn.fit(sequence(["clinic"] * 3, lat=48.1, lon=11.5), "markov-2")
    predictor.hide_place("u", "clinic")
    markup, words = body(report.build(predictor))
    assert "No place that may be shown" in words and not re.search(r"clinic|48\.1", markup)


def test_somebody_tracked_before_the_others_is_split_by_person():
    later = sequence("abc" * 200, "later", start=MONDAY + timedelta(days=100))
    page = report.build(wn.fit(pl.concat([sequence("abc" * 40), later]), "markov-2"), "u")
    assert page.appraisal.accuracy.verdict[:2] == (24, 24)
    assert "overlap in time" in body(page)[1]


def test_friends_weather_and_roles_of_the_model_are_handled():
    roles = ["train"] * 110 + ["test"] * 10
    visits = pl.concat(sequence("abc" * 40, user, role=roles) for user in "uv")
    days = [MONDAY + timedelta(days=day) for day in range(6)]
    weather = pl.DataFrame({"time": days, "temperature": 5.0, "rain": 1.0})
    friends = pl.DataFrame({"user": ["u"], "friend": ["v"]})
    predictor = wn.fit(visits, "markov-2", friends=friends, weather=weather)
    evaluation = report.build(predictor).appraisal.accuracy.evaluation
    assert [evaluation["settings"][name] for name in ("friendships", "weather_rows")] == [1, 6]
    assert evaluation["data"]["targets"] == 48


def test_the_sample_is_bounded_and_does_not_depend_on_order():
    visits = simulate_checkins(2000, 100_000, 500)
    chosen = accuracy.sample(visits, "1999")
    assert "1999" in chosen["user"]
    assert 100 < chosen["user"].n_unique() <= accuracy.MAX_PEOPLE
    assert chosen.height <= accuracy.MAX_VISITS
    backwards = visits.sort("user", descending=True, maintain_order=True)
    assert set(accuracy.sample(backwards, "1999")["user"]) == set(chosen["user"])
