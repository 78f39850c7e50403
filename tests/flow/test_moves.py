"""Moves between sites, observed and forecast, and the user's own zones."""

import json
from datetime import timedelta

import polars as pl
import pytest
from making import MONDAY

import wherenext as wn
from wherenext import flow
from wherenext.cli import main
from wherenext.tables import VISITS, conform

LON = {"cafe": 0.0, "office": 0.01, "gym": 0.02, "clinic": 0.03, "flat": 0.04}


def route(users, places, days=14, hour=8, **more):
    """Each person visits these places on every day, an hour apart."""
    rows = [
        {
            "user": user,
            "place": place,
            "start": MONDAY + timedelta(day, hours=hour + step),
            "lat": 0.1,
            "lon": LON[place],
            "name": place.title(),
        }
        for user in users
        for day in range(0, days, 2)
        for step, place in enumerate(places.split())
    ]
    return conform(pl.DataFrame(rows).with_columns(**more), VISITS)


#: All four sites have five visitors, but only one person goes from the clinic to the office.
TOWN = pl.concat(
    [
        route("abcdef", "cafe office"),
        route("ghijk", "cafe gym"),
        route("lmno", "clinic"),
        route("p", "clinic office"),
    ]
)


def counted(visits=TOWN, **options):
    table = flow.observed(visits, **options).table
    return {
        (origin, to): moves for origin, to, moves in table["origin", "destination", "moves"].rows()
    }


def box(west, east, **properties):
    ring = [[west, -1], [east, -1], [east, 1], [west, 1], [west, -1]]
    return {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }


def collection(*features):
    return {"type": "FeatureCollection", "features": features}


ZONES = collection(box(-0.005, 0.015, name="West"), box(0.005, 0.025, name="East"))


def test_moves_are_counted_with_their_people_and_shares():
    table = flow.observed(TOWN).table
    assert table["origin", "destination", "moves", "people"].rows() == [
        ("cafe", "office", 42, 6),
        ("cafe", "gym", 35, 5),
    ]
    assert table["origin_share"].to_list() == pytest.approx([42 / 77, 35 / 77])
    assert table["destination_share"].to_list() == [1, 1]  # or the clinic's 7 could be worked out


def test_open_sites_do_not_open_a_move_between_them():
    assert "clinic" in flow.forecast(TOWN).table["place"]
    for found in (flow.observed(TOWN), flow.forecast(TOWN, moves=True)):
        assert "clinic" not in found.table["origin"] and found.withheld == 1
    assert counted(min_people=1)["clinic", "office"] == 7


def test_each_observed_bin_needs_its_own_people():
    apart = pl.concat(route(user, "cafe gym", hour=hour) for hour, user in enumerate("abcde"))
    assert counted(apart) == {("cafe", "gym"): 35}
    assert flow.observed(apart, bin_hours=1).table.is_empty()
    daily = flow.observed(apart, bin_hours=24, at=MONDAY + timedelta(3), days=2).table
    assert daily["start", "moves"].rows() == [(MONDAY + timedelta(2), 5)]


@pytest.mark.parametrize(
    "sites",
    [
        {},
        {"cell_m": 100},
        {"zones": collection(*(box(x - 0.001, x + 0.001) for x in LON.values()))},
    ],
)
def test_no_move_touches_a_home_or_skips_over_one(sites):
    visits = route("abcdef", "cafe flat gym")
    assert len(counted(visits, **sites)) == 2
    assert counted(visits, homes=["flat"], **sites) == {}


def test_no_move_skips_over_a_hidden_place():
    predictor = wn.fit(route("abcde", "cafe flat gym"), "most-frequent")
    for user in predictor.users:
        predictor.hide_place(user, "flat")
    assert counted(predictor) == {}


def test_repeats_long_waits_and_lost_tracks_are_no_moves():
    assert counted(route("abcde", "cafe cafe gym", days=3)) == {("cafe", "gym"): 10}
    end = pl.when(pl.col("place") != "gym").then(pl.col("start") + timedelta(minutes=30))
    stays = route("abcde", "cafe office gym clinic", days=1, end=end)
    assert set(counted(stays)) == {("cafe", "office"), ("office", "gym")}


def test_one_site_by_id_or_name():
    assert set(counted(site="GYM")) == set(counted(site="gym")) == {("cafe", "gym")}
    whole, gym = (flow.forecast(TOWN, moves=True, site=site).table for site in (None, "gym"))
    assert gym.equals(whole.filter(destination="gym"))
    for site in ("clinic", "nowhere"):
        with pytest.raises(wn.InputError, match="No row that may be shown"):
            flow.observed(TOWN, site=site)


def test_moves_are_forecast_at_their_hour_and_backtested():
    table = flow.forecast(TOWN, moves=True, hours=48, site="office").table
    assert table.sort("expected")["start"][-1].hour == 9
    assert 6 < table["expected"].sum() < 12  # 6 people, on one or both of the days
    assert flow.backtest(TOWN, moves=True, days=4).scores["actual"][0] == 22


def test_a_visit_is_in_the_first_zone_that_holds_it():
    assert counted(zones=ZONES) == {("West", "West"): 42, ("West", "East"): 35}
    assert set(flow.forecast(TOWN, zones=ZONES).table["zone"]) == {"West", "East"}


def test_a_hole_is_outside_its_zone():
    ring = box(-0.005, 0.025, ID=7)
    ring["geometry"]["coordinates"].append(
        [[0.009, -0.5], [0.011, -0.5], [0.01, 0.5], [0.009, -0.5]]
    )
    assert counted(zones=ring) == {("7", "7"): 35}


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        ("missing.geojson", "Cannot read"),
        (__file__, "not GeoJSON"),
        (collection(), "no zone"),
        (collection(box(500_000, 600_000)), "no longitudes"),
        ({"type": "Point", "coordinates": [0, 0]}, "no polygon"),
        ({"type": "Polygon", "coordinates": [[[0, 0]]]}, "not GeoJSON"),
    ],
)
def test_bad_zones_are_refused(zones, message):
    with pytest.raises(wn.InputError, match=message):
        flow.forecast(TOWN, zones=zones)


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    wn.write(TOWN, "visits.csv")
    (tmp_path / "zones.geojson").write_text(json.dumps(ZONES))

    def run(options, status=0):
        with pytest.raises(SystemExit, match=str(status)):
            main(["flow", "visits.csv", *options.split()])
        return capsys.readouterr()

    onward, _, back = run("--observed --site office").out.partition("come from")
    assert "Cafe" in back and "Cafe" not in onward and "Clinic" not in back
    assert "East" in run("--moves --zones zones.geojson").out
    assert "West" in run("--zones zones.geojson").out
    run("--observed -o lines.geojson")
    line = json.loads((tmp_path / "lines.geojson").read_text())["features"][0]["geometry"]
    assert line == {"type": "LineString", "coordinates": [[0, 0.1], [0.01, 0.1]]}
    assert "--days" in run("--observed --hours 3", status=2).err
