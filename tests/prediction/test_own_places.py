import copy
import json
import zipfile
from datetime import timedelta

import polars as pl
import pytest
from making import MONDAY, sequence

import wherenext as wn
from wherenext.cli import main
from wherenext.geo import METRES_PER_DEGREE
from wherenext.report import build
from wherenext.simulate import simulate
from wherenext.tables import OWN_NAMES

HOUR = timedelta(hours=1)
#: Metres north and east of a spot in Accra, whose clocks show UTC.
SPOTS = {"home": (0, 0), "kiosk": (320, 320), "office": (-4000, 0), "annex": (-4000, 600)}


def position(north_m, east_m):
    return {"lat": 5.6 + north_m / METRES_PER_DEGREE, "lon": -0.2 + east_m / METRES_PER_DEGREE}


def life(user="me", days=range(14, 28), shared=False):
    """Stays with coordinates. With `shared`, they have ids that others may use."""
    rows = []
    for day in days:
        working = [
            ("kiosk", 7 + 50 / 60, 7 + 58 / 60),
            ("annex" if day % 7 == 2 else "office", 9, 17),
        ]
        for spot, start_h, end_h in [*working * (day % 7 < 5), ("home", 19, 31)]:
            start, end = (MONDAY + (24 * day + hour) * HOUR for hour in (start_h, end_h))
            row = {"user": user, "start": start, "end": end, **position(*SPOTS[spot])}
            rows.append(row | ({"place": spot} if shared else {}))
    return pl.DataFrame(rows)


def stop(day, north_m, east_m):
    start = MONDAY + (24 * day + 18) * HOUR
    row = {"user": "me", "start": start, "end": start + HOUR / 6}
    return pl.DataFrame([row | position(north_m, east_m)])


def column(predictor, name, user="me", **options):
    return dict(predictor.list_places(user, **options)["place", name].rows())


def offered(predictor, user="me", **options):
    table, answer = predictor.predict(user, **options), predictor.answer(user, **options)
    shown = ["place", "name", "label", "lat", "lon", "description"]
    assert table[shown].to_dicts() == [{key: one[key] for key in shown} for one in answer["places"]]
    return {one["place"]: one for one in answer["places"]}


HOME, KIOSK, OFFICE, ANNEX, STOP = (f"me:{number}" for number in range(1, 6))


@pytest.fixture
def me():
    return wn.fit(pl.concat([life(), stop(15, 0, -12_000)]), "markov-1")


def test_places_are_described_and_one_off_stops_left_out(me):
    assert column(me, "description") == {
        HOME: "any day about 19:00 for 12 h",
        KIOSK: "450 m north-east of home, weekdays about 07:50 for 8 min",
        OFFICE: "4 km south of home, weekdays about 09:00 for 8 h",
        ANNEX: "600 m east of work, Wednesdays about 09:00 for 8 h",
    }
    once = "12 km west of home, once, on 19 Mar 2024 about 18:00 for 10 min"
    assert column(me, "description", one_offs=True)[STOP] == once
    assert offered(me)[KIOSK]["description"] == column(me, "description")[KIOSK]
    assert build(me).person.titles[KIOSK] == "450 m north-east of home"


def test_check_ins_without_coordinates_are_described():
    predictor = wn.fit(sequence("abab", every=timedelta(days=7)), "markov-1")
    assert offered(predictor, "u")["a"]["description"] == "Mondays about 00:00"


def test_edits_survive_updates_files_and_refits_and_can_be_undone(me, tmp_path):
    before = me.list_places()
    me.name_place("me", KIOSK, "Ama's")
    me.label_place("me", "ama's", "work")
    me.merge_places("me", ANNEX, OFFICE)
    me.hide_place("me", STOP)
    undone = wn.load(me.save(tmp_path / "model") or tmp_path / "model")
    me = wn.load(tmp_path / "model")
    for change in (lambda: me.update(life(days=range(28, 35))), me.refit):
        change()
        assert offered(me)[KIOSK]["name"] == "Ama's"
        assert column(me, "label", one_offs=True) == {HOME: "home", KIOSK: "work", OFFICE: None}
        assert column(me, "visits")[OFFICE] == 15
    me.unmerge_place("me", ANNEX)
    assert column(me, "visits")[ANNEX] == 3

    undone.unmerge_place("me", ANNEX)
    undone.hide_place("me", STOP, False)
    undone.label_place("me", KIOSK, None)
    undone.name_place("me", KIOSK, None)
    assert undone.list_places().drop("one_off")[:4].equals(before.drop("one_off"))


def test_an_edited_place_keeps_its_id_when_late_fixes_open_an_earlier_one():
    def fixes(hour, north_m):
        times = [MONDAY + hour * HOUR + timedelta(minutes=minute) for minute in range(30)]
        return pl.DataFrame({"user": "me", "time": times, **position(north_m, 0)})

    predictor = wn.fit(fixes(0, 0), "markov-1")
    predictor.update(fixes(2, 5000))
    predictor.name_place("me", "me:2", "Clinic")
    predictor.update(fixes(1.2, 2000))
    named = predictor.list_places(one_offs=True).filter(name="Clinic")
    assert named["lat"].to_list() == pytest.approx([position(5000, 0)["lat"]])


def test_a_hidden_place_is_never_shown_and_its_visits_are_kept(me):
    before, visits = offered(me), me.visits
    me.hide_place("me", KIOSK)
    assert me.visits.equals(visits)
    assert {place: one["probability"] for place, one in offered(me, top=4).items()} == {
        place: one["probability"] for place, one in before.items() if place != KIOSK
    }
    assert KIOSK not in {*offered(me, steps=3), *me.places["place"], *column(me, "name")}
    assert column(me, "hidden", hidden=True)[KIOSK]
    assert f"{before[KIOSK]['lat']:.4f}" not in build(me).to_html()
    me.hide_place("me", "home")
    assert not any("home" in text for text in column(me, "description").values())


def test_what_a_person_sees_owes_nothing_to_another():
    mine = life("u", shared=True)
    theirs = life("v", range(14), shared=True).with_columns(
        pl.col("lat") + 1e-3, name=pl.lit("V's")
    )
    alone, both = (
        wn.fit(mine, "markov-1"),
        wn.fit(pl.concat([mine, theirs], how="diagonal"), "markov-1"),
    )
    both.name_place("v", "kiosk", "Secret")
    both.label_place("v", "annex", "home")
    both.hide_place("v", "office")
    assert offered(both, "u") == offered(alone, "u")
    assert both.list_places("u").equals(alone.list_places("u"))
    with pytest.raises(wn.InputError, match="0 places match"):
        alone.name_place("u", "v:1", "Mine")


def test_an_open_place_lends_its_details_until_somebody_calls_it_home():
    crowd = [sequence("ab", f"p{n}", lat=5.6, lon=-0.2, name="Hall") for n in range(5)]
    late = MONDAY + timedelta(days=3)
    predictor = wn.fit(pl.concat([*crowd, sequence("a", "u", late)], how="diagonal"), "usg")
    assert [one["name"] for one in offered(predictor, "u").values()] == ["Hall", "Hall"]
    assert offered(predictor, "u")["b"]["description"] == "not visited yet"
    for person, place in (("p0", "a"), ("p1", "b")):
        predictor.label_place(person, place, "home")
    assert [(one["name"], one["lat"]) for one in offered(predictor, "u").values()] == [(None, None)]


def test_ready_made_places_merge_for_one_person_and_keep_the_right_name():
    stays = pl.concat([life(user, shared=True) for user in "uv"]).with_columns(name="place")
    predictor = wn.fit(stays, "markov-1")
    predictor.merge_places("u", "office", "annex")
    predictor.update(stays)
    assert column(predictor, "visits", "u") == {"home": 14, "annex": 10, "kiosk": 10}
    assert column(predictor, "name", "u")["annex"] == "annex"
    assert column(predictor, "visits", "v")["office"] == 8
    predictor.unmerge_place("u", "office")
    assert predictor.visits.equals(wn.fit(stays, "markov-1").visits)


def test_a_merge_without_coordinates_cannot_be_undone():
    predictor = wn.fit(sequence("abab"), "markov-1")
    predictor.merge_places("u", "a", "b")
    with pytest.raises(wn.InputError, match="cannot be parted"):
        predictor.unmerge_place("u", "a")


def test_waypoints_name_their_own_persons_places_in_a_fit_and_an_update():
    def waypoint(name, spot):
        return pl.DataFrame([{"user": "me", "name": name, **position(*SPOTS[spot])}], OWN_NAMES)

    visits = wn.read(pl.concat([life(), life("you")])).visits
    predictor = wn.fit(wn.History(visits, names=waypoint("Kiosk", "kiosk")), "markov-1")
    predictor.update(wn.History(names=waypoint("Lab", "office")))
    assert column(predictor, "name") == {HOME: None, KIOSK: "Kiosk", OFFICE: "Lab", ANNEX: None}
    assert set(column(predictor, "name", "you").values()) == {None}


def test_forgetting_erases_edits(tmp_path):
    predictor = wn.fit(pl.concat([life(), life("you")]), "markov-1")
    predictor.name_place("me", KIOSK, "Marker")
    predictor.forget("me")
    predictor.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        tables = [name for name in archive.namelist() if "edits" in name]
        assert [pl.read_parquet(archive.read(name)).height for name in tables] == [0]


def test_the_command_lists_and_edits(me, tmp_path, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(["places", str(tmp_path / "model"), *arguments])
        return stopped.value.code, *capsys.readouterr()

    me.save(tmp_path / "model")
    _, listing, notes = run()
    assert "450 m north-east of home" in listing and "left out: 1" in notes
    assert run("--name", KIOSK, "Kiosk", "--merge", ANNEX, "work", "--hide", STOP)[0] == 0
    assert run("--unname", "Kiosk", "--label", HOME, "castle")[0] == 2
    rows = json.loads(run("--json", "--one-offs")[1])
    assert {row["place"]: (row["name"], row["merged"]) for row in rows} == {
        HOME: (None, None),
        KIOSK: ("Kiosk", None),
        OFFICE: (None, ANNEX),
    }


def test_answers_between_posted_fixes_are_those_of_the_saved_model(tmp_path):
    fixes = simulate(people=1, days=4, seed=1, interval_s=1200).fixes
    predictor = wn.fit(fixes[:-20], "markov-1")
    for fix in fixes[-20:].iter_slices(1):
        predictor.update(fix)
        served = predictor.answer("0")
        copy.deepcopy(predictor).save(tmp_path / "model", replace=True)
        assert served == wn.load(tmp_path / "model").answer("0")
