"""Nothing that is returned for one person holds a place that the privacy rule withholds.

Every visitor gives a place a name and a latitude of their own, so a text shows whose it quotes.
"""

import itertools
import json
import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from making import MONDAY
from running import run, serving
from server.clients import bearer, issue

import wherenext as wn
from wherenext.models.creating import create
from wherenext.models.registry import BUILT_IN
from wherenext.simulate import simulate

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
PEOPLE = [f"p{number}" for number in range(8)]
FRIENDS = pl.DataFrame(
    list(itertools.combinations(PEOPLE[:6], 2)), ["user", "friend"], orient="row"
)
RANKER = "ranker:max_trees=2"
MODELS = [f"{RANKER}:communities=true", "mdc-mcm:communities=true"]
MODELS += [name for name in BUILT_IN if "-N" not in name and create(name).needs.new_places]
MODELS.remove("ranker")
#: Places that six people visit, and that are homes all the same.
SLEPT_IN, CALLED_SO, DECLARED, HIDDEN = range(4)


def visit(person, place, start, hours=0.5, **more):
    """A visit near Greenwich in March, where local time is UTC."""
    return {
        "user": f"p{person}",
        "place": f"spot{place}x",
        "start": start,
        "end": start + hours * HOUR,
        "lat": round(51.4 + place * 1e-3 + person * 7e-5, 5),
        "lon": 0.01,
        "name": f"Title{place}by{person}x",
        "category": "Venue",
    } | more


def town(seed):
    random, rows = np.random.default_rng(seed), []
    crowds = [range(6)] * 4 + [random.permutation(8)[: 1 + place % 7] for place in range(21)]
    for person in range(8):
        theirs = [place for place, crowd in enumerate(crowds) if person in crowd]
        places = random.permutation([*theirs, *random.choice(theirs, 12)])
        slots = np.sort(random.choice(14 * 10, len(places), replace=False)).tolist()
        for place, slot in zip(places.tolist(), slots, strict=True):
            rows.append(visit(person, place, MONDAY + slot // 10 * DAY + (9 + slot % 10) * HOUR))
    for night in range(10, 13):
        bedtime = MONDAY + night * DAY + 22 * HOUR
        rows += [visit(0, SLEPT_IN, bedtime, 9), visit(3, HIDDEN, bedtime, 9)]
    rows.append(visit(1, CALLED_SO, MONDAY + 13 * DAY + 20 * HOUR, category="Home (private)"))
    return rows


def secrets(rows, user, now=None, min_people=5):
    """Return the words and latitudes that the rule keeps from somebody who asks at that time."""
    today = now and now.replace(hour=0)
    words, lats = set(), set()
    for place in {row["place"] for row in rows}:
        there = [row for row in rows if row["place"] == place]
        visitors = {row["user"] for row in there if not now or row["start"] < today}
        has_been = any(row["user"] == user and (not now or row["start"] <= now) for row in there)
        is_home = int(place[4:-1]) in (SLEPT_IN, CALLED_SO, DECLARED, HIDDEN)
        if is_home or len(visitors) < min_people:
            others = [row for row in there if row["user"] != user]
            words |= {row["name"] for row in others} | (set() if has_been else {place})
            lats |= {row["lat"] for row in others}
    return words, np.array(list(lats))


def leaks(text, kept):
    words, lats = kept
    shown = {float(number) for number in re.findall(r"\b51\.4\d{2,}", text)}
    near = {lat for lat in shown if (abs(lats - lat) < 1e-5).any()}
    return near | words & set(re.findall(r"spot\d+x|Title\d+by\d+x", text))


def fitted(rows, model, **options):
    predictor = wn.fit(pl.DataFrame(rows), model, friends=FRIENDS, **options)
    predictor.label_place("p2", f"spot{DECLARED}x", "home")
    predictor.hide_place("p3", f"spot{HIDDEN}x")
    return predictor


def offered(predictor, user, **options):
    try:
        return {one["place"] for one in predictor.answer(user, top=100, **options)["places"]}
    except wn.UnknownUserError:
        return set()


@pytest.mark.parametrize(("seed", "model"), list(enumerate(MODELS)), ids=MODELS)
def test_no_prediction_holds_a_withheld_place(seed, model):
    rows = town(seed)
    predictor, news = fitted(rows, model), 0
    moments = [MONDAY + days * DAY + 12 * HOUR for days in (5, 9, 15)]
    for user, now in itertools.product([*PEOPLE[1::2], "p6", "stranger"], moments):
        options = {"top": 100, "now": now, "explain": True, "steps": 1 + 2 * (now == moments[1])}
        try:
            text = str(predictor.answer(user, **options))
            text += predictor.predict(user, **options).write_json()
        except wn.UnknownUserError as error:
            text = str(error)
        words, _ = secrets(rows, user, now)
        # A place that is open today may be described, if the person had been there by then.
        today = secrets(rows, user)
        ids = {word for word in words if word.startswith("spot")}
        assert not leaks(text, (ids | today[0], today[1])), (user, now)
        own = {row["place"] for row in rows if row["user"] == user}
        news += len(set(re.findall(r"spot\d+x", text)) - own)
    assert news > 10


def test_the_check_sees_what_a_lower_number_shows_and_homes_stay_closed():
    rows = town(0)
    text = fitted(rows, RANKER, min_people=1).predict("p7", top=100, now=MONDAY + 15 * DAY)
    assert len(leaks(text.write_json(), secrets(rows, "p7"))) > 5
    assert not leaks(text.write_json(), secrets(rows, "p7", min_people=1))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    rows, path = town(10), tmp_path_factory.mktemp("privacy") / "town.wherenext"
    fitted(rows, RANKER).save(path)
    return rows, path


@pytest.mark.parametrize("user", ["p4", "p7"])
def test_no_command_page_or_plot_holds_a_withheld_place(saved, user, tmp_path):
    (rows, model), page = saved, tmp_path / "page.html"
    asking = model, "--user", user
    run("report", *asking, "-o", page)
    axes = wn.plot.places(wn.load(model), user, labels=100)
    texts = {
        "predict": run("predict", *asking, "--top", 100, "--steps", 2, "--explain"),
        "whereabouts": run("whereabouts", *asking, "--top", 100, "--every", "6h", "--json"),
        "places": run("places", *asking, "--one-offs", "--hidden", "--json"),
        "report": page.read_text(),
        "plot": f"{[one.get_text() for one in axes.texts]} {axes.collections[0].get_offsets()}",
    }
    for name, text in texts.items():
        assert re.search("Title|spot", text), name
        assert not leaks(text, secrets(rows, user)), name


@pytest.mark.parametrize("options", [["--json"], ["--people"], ["--json", "--min-people", "1"]])
def test_flow_holds_no_withheld_place(saved, options):
    rows, model = saved
    text = run("flow", model, *options)
    assert "spot" in text
    assert not leaks(text, secrets(rows, "nobody", min_people=1 if "1" in options else 5))


def test_no_route_holds_a_withheld_place(saved):
    (rows, model), user = saved, "p7"
    token, kept = bearer(issue(model, user)), secrets(rows, user)
    options = {"user": user, "top": 100, "steps": 2, "explain": True, "within": "3h"}
    options["place"] = next(row["place"] for row in rows if row["user"] == user)
    with serving(model) as client:
        routes = client.app.openapi()["paths"]
        texts = [client.post("/predict", json={"users": [user], "top": 100}, headers=token).text]
        texts.append(client.get("/whereabouts", params={"user": user, "top": 100}).text)
        for path in (path for path in routes if "get" in routes[path] and path != "/osmand"):
            taken = {one["name"] for one in routes[path]["get"].get("parameters", ())}
            query = {name: options[name] for name in taken & options.keys()}
            reply = client.get(path, params=query, headers=token)
            assert reply.status_code == 200, path
            texts.append(reply.text)
        assert not leaks("".join(texts), kept)

        def chance(place):
            query = {"user": user, "place": place, "within": "1h"}
            reply = client.get("/chance", params=query, headers=token)
            return reply.status_code, reply.text.replace(place, "")

        assert {chance(word) for word in ["home", *sorted(kept[0])[::9]]} == {chance("nowhere")}


@pytest.mark.parametrize("command", [["predict", "--within", "1h"], ["whereabouts"]])
def test_asking_for_a_withheld_place_is_like_asking_for_none(saved, command):
    _, model = saved
    errors = {
        run(*command, model, "--user", "p7", "--place", word, status=2).replace(word, "")
        for word in ("nowhere", f"spot{SLEPT_IN}x", f"Title{DECLARED}by2x", "home")
    }
    assert len(errors) == 1


def test_a_reason_counts_no_other_person_at_a_closed_place(saved):
    rows, model = saved
    words, _ = secrets(rows, "nobody")
    reasons = wn.load(model).predict(top=100, explain=True).filter(pl.col("place").is_in(words))
    assert reasons.height and not reasons["reasons"].str.contains("people|riend").any()


def test_evaluation_follows_the_rule():
    rows = [row for row in town(0) if row["place"] not in (f"spot{DECLARED}x", f"spot{HIDDEN}x")]
    listed = wn.evaluate(pl.DataFrame(rows), RANKER).predictions.filter(model="ranker")
    for (user, start), places in listed.group_by("user", "start"):
        too_few = {
            word for word in secrets(rows, user, start)[0] if not re.match("spot[01]x", word)
        }
        assert not too_few & set(places["place"])


def test_a_fifth_visitor_opens_a_place_the_next_day_and_forgetting_closes_it():
    rows = [visit(person, place, MONDAY + place * HOUR) for person in range(4) for place in (8, 9)]
    predictor, later = wn.fit(pl.DataFrame([*rows, visit(7, 8, MONDAY)]), RANKER), MONDAY + 2 * DAY
    predictor.update(pl.DataFrame([visit(0, 9, MONDAY + DAY)]))
    assert "spot9x" not in offered(predictor, "p7", now=later)
    predictor.update(pl.DataFrame([visit(4, 9, MONDAY + DAY)]))
    assert "spot9x" not in offered(predictor, "p7", now=later - HOUR)
    assert "spot9x" in offered(predictor, "p7", now=later)
    predictor.forget("p1")
    assert "spot9x" not in offered(predictor, "p7", now=later)


@pytest.mark.parametrize(
    "move_in",
    [
        lambda one: one.update(pl.DataFrame([visit(0, 9, MONDAY + 3 * DAY, 60)])),
        lambda one: one.update(pl.DataFrame([visit(0, 9, MONDAY + 3 * DAY, name="HOME")])),
        lambda one: one.label_place("p0", "spot9x", "home"),
        lambda one: one.name_place("p0", "spot9x", "Home"),
    ],
    ids=["nights", "name in a visit", "label", "name"],
)
def test_a_new_home_closes_at_once_and_for_the_past_too(move_in):
    rows = [visit(person, 9, MONDAY + 12 * HOUR) for person in range(6)]
    predictor = wn.fit(pl.DataFrame([*rows, visit(7, 8, MONDAY)]), RANKER)
    assert "spot9x" in offered(predictor, "p7", now=MONDAY + 2 * DAY)
    move_in(predictor)
    for one in (predictor, wn.fit(predictor, RANKER), wn.fit(wn.read(predictor), RANKER)):
        assert "spot9x" not in offered(one, "p7", now=MONDAY + 2 * DAY)


def test_a_hotel_is_no_home():
    rows = [visit(person, 9, MONDAY + person * HOUR, 80) for person in range(21)]
    predictor = wn.fit(pl.DataFrame([*rows, visit(30, 8, MONDAY)]), RANKER)
    assert "spot9x" in offered(predictor, "p30", now=MONDAY + 9 * DAY)


def test_a_newcomer_among_four_timelines_is_offered_none_of_their_places(tmp_path):
    def segment(place, start, hours, kind):
        candidate = {"placeId": place, "semanticType": kind}
        candidate["placeLocation"] = {"latLng": f"51.{4000 + sum(map(ord, place))}°, 0.01°"}
        times = {"startTime": start.isoformat(), "endTime": (start + hours * HOUR).isoformat()}
        return times | {"visit": {"hierarchyLevel": 0, "topCandidate": candidate}}

    days = [MONDAY + number * DAY for number in range(7)]
    for user in PEOPLE[:4]:
        segments = [segment("cafe", day + 12 * HOUR, 1, "UNKNOWN") for day in days]
        segments += [segment(f"flat-{user}", day + 20 * HOUR, 11, "HOME") for day in days]
        (tmp_path / f"{user}.json").write_text(json.dumps({"semanticSegments": segments}))
    for min_people in (5, 1):
        predictor = wn.fit(wn.read(tmp_path, user_from="file"), RANKER, min_people=min_people)
        predictor.update(pl.DataFrame({"user": "fifth", "place": "cafe", "start": [days[-1]]}))
        assert offered(predictor, "fifth", now=MONDAY + 9 * DAY) == {"cafe"}


def test_nobody_can_attach_to_anothers_personal_place(tmp_path):
    fixes, model = simulate(2, 5, interval_s=300).fixes, tmp_path / "model"
    predictor = wn.fit(fixes, "markov-1")
    predictor.save(model)
    theirs = predictor.visits.filter(user="0")[:1].select("user", "place", "start", "lat", "lon")
    claim = theirs.with_columns(user=pl.lit("other"))
    for attempt in (lambda: predictor.update(claim), lambda: wn.fit([fixes, claim], "markov-1")):
        with pytest.raises(wn.InputError, match="another person's own place"):
            attempt()
    with serving(model) as client:
        sent = {"user": "other", "place": claim["place"][0], "start": MONDAY.isoformat()}
        assert client.post("/visits", json=[sent]).status_code == 422
    predictor.update(claim.drop("place"))  # the same spot, by its coordinates
    assert offered(predictor, "other") == {"other:1"}
    assert wn.load(model).users == ["0", "1"]


def test_one_persons_flow_shows_their_home_when_they_ask(tmp_path):
    rows = [visit(0, 1, MONDAY + night * DAY + 20 * HOUR, 11) for night in range(7)]
    wn.fit(pl.DataFrame(rows), "markov-1").save(tmp_path / "model")
    assert "spot1x" not in run("flow", tmp_path / "model", "--json")
    assert "spot1x" in run("flow", tmp_path / "model", "--json", "--min-people", 1)
