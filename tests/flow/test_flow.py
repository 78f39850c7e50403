import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from making import MONDAY

import wherenext as wn
from wherenext import flow
from wherenext.cli import main
from wherenext.flow import backtesting
from wherenext.simulate import simulate
from wherenext.tables import VISITS, conform

MIDNIGHT = MONDAY + timedelta(hours=3)  # in Buenos Aires, which has no summer time
START = MIDNIGHT + timedelta(weeks=19)
AT = START + timedelta(weeks=4, days=1)


def regulars(place, people, hours, lat=-34.6, lon=-58.4):
    """People who check in at these local hours of every weekday, until AT."""
    days = [START + timedelta(day) for day in range((AT - START).days) if day % 7 < 5]
    rows = [
        {"user": f"{place}{person}", "start": day + timedelta(hours=hour)}
        for person in range(people)
        for day in days
        for hour in hours
    ]
    return conform(pl.DataFrame(rows).with_columns(place=pl.lit(place), lat=lat, lon=lon), VISITS)


VISITED = pl.concat(
    [
        regulars("cafe", 10, [7.2, 7.6]),
        regulars("bar", 6, [19.5], lat=-34.65),
        regulars("flat", 1, [22.5], lat=-34.7),
    ]
)


def by_bin(place, visits=VISITED, **options):
    table = flow.forecast(visits, **{"at": AT, "bin_hours": 3} | options).table
    return table.filter(place=place)["expected"].to_numpy()


def test_each_place_keeps_its_own_hours():
    cafe, bar = by_bin("cafe"), by_bin("bar")
    assert (cafe.argmax(), bar.argmax()) == (2, 6)
    assert (cafe.sum(), bar.sum()) == pytest.approx((20, 6), rel=0.25)


def test_a_weekend_is_quiet():
    assert by_bin("cafe", at=AT + timedelta(days=4)).sum() < 0.3 * by_bin("cafe").sum()


def test_people_count_once_in_a_bin():
    assert by_bin("cafe", people=True).sum() == pytest.approx(by_bin("cafe").sum() / 2, rel=0.05)


def test_bins_add_up():
    np.testing.assert_allclose(by_bin("bar", bin_hours=1).reshape(8, 3).sum(axis=1), by_bin("bar"))


def test_few_visitors_are_withheld_and_counted():
    result = flow.forecast(VISITED)
    assert (set(result.table["place"]), result.withheld) == ({"bar", "cafe"}, 1)
    assert flow.forecast(VISITED, min_people=1).withheld == 0
    nothing = flow.forecast(VISITED, min_people=99)
    assert (nothing.table.height, nothing.withheld) == (0, 3)


def test_later_visits_change_nothing():
    at = AT - timedelta(weeks=1)
    crowded = pl.concat([VISITED, regulars("flat", 9, [3]).filter(pl.col("start") >= at)])
    assert flow.forecast(crowded, at=at).table.equals(flow.forecast(VISITED, at=at).table)


def test_a_stray_visit_long_after_the_rest_does_not_move_the_forecast():
    stray = VISITED[:1].with_columns(start=AT + timedelta(days=200))
    assert flow.forecast(pl.concat([VISITED, stray])).table.equals(flow.forecast(VISITED).table)


def test_any_input_gives_the_same_forecast(tmp_path):
    wn.write(VISITED, tmp_path / "visits.csv")
    predictor = wn.fit(VISITED, "most-frequent")
    predictor.save(tmp_path / "model")
    frames = VISITED.drop("role"), VISITED.drop("role").to_pandas()
    for source in (*frames, tmp_path / "visits.csv", predictor, str(tmp_path / "model")):
        np.testing.assert_allclose(by_bin("cafe", source), by_bin("cafe"))
    with pytest.raises(wn.InputError, match="a model alone"):
        flow.forecast([tmp_path / "model", tmp_path / "visits.csv"])


def test_a_predictor_brings_its_settings_and_homes():
    weather = pl.DataFrame(
        {"time": [START + timedelta(day) for day in range(31)], "temperature": np.arange(31.0) % 7}
    )
    brought = {"min_people": 1, "country": "US", "weather": weather}
    predictor = wn.fit(VISITED, "most-frequent", **brought)
    predictor.label_place("bar0", "bar", "home")
    table = flow.forecast(predictor).table
    assert set(table["place"]) == {"cafe", "flat"}
    expected = flow.forecast(VISITED, homes=["bar"], **brought).table["expected"]
    np.testing.assert_allclose(table["expected"], expected)
    assert set(flow.forecast(predictor, min_people=2).table["place"]) == {"cafe"}


@pytest.mark.parametrize("rows", [1, 2, 30])
@pytest.mark.parametrize("hours", [1, 672])
def test_very_little_history_still_gives_numbers(rows, hours):
    table = flow.forecast(VISITED[:rows], min_people=1, hours=hours).table
    assert table["expected"].is_finite().all() and (table["low"] <= table["high"]).all()


def test_people_who_stopped_coming_fade():
    has_left = (pl.col("place") == "bar") & (pl.col("start") > START + timedelta(weeks=1))
    assert by_bin("bar", VISITED.filter(~has_left)).sum() < 1.5


@pytest.mark.parametrize(("lat", "lon"), [(-34.6, -58.4), (69.6, 179.9999), (90.0, 10.0)])
def test_a_cell_holds_its_visits(lat, lon):
    cell = flow.forecast(regulars("a", 5, [9], lat, lon), cell_m=1000).table.row(0, named=True)
    assert cell["south"] <= lat <= cell["north"] and cell["west"] <= lon <= cell["east"]
    assert cell["north"] - cell["south"] < 0.0091


def test_backtest_beats_the_baselines_in_a_town():
    tested = flow.backtest(simulate(40, 28, seed=2).visits, days=7, cell_m=1000, bin_hours=3)
    assert tested.end - tested.start == timedelta(days=7)
    assert tested.scores["deviance"].arg_min() == 0
    assert tested.scores["ratio"].is_between(0.85, 1.15).all()


def test_backtest_scores_the_forecasts_that_were_on_offer():
    end = AT - timedelta(days=4)
    scores = flow.backtest(VISITED, at=end, days=1).scores
    offered = flow.forecast(VISITED, at=end - timedelta(days=1)).table["expected"].sum()
    assert scores["expected"][0] == pytest.approx(offered)
    assert scores["actual"].to_list() == [26] * 3
    assert scores["deviance"][1] == pytest.approx(0, abs=1e-9)  # every week is the same


def test_zeros_are_raised_to_their_mean_count():
    actual, expected = np.array([2.0, 0, 0, 0, 3]), np.array([0, 0, 0, 0, 1.5])
    sums = pl.DataFrame([{"method": "any"} | backtesting._sums(expected, actual)])
    by_hand = 2 * (2 * np.log(2 / 0.5) + 3 * np.log(3 / 1.5) + 3.5 - 5) / 5
    assert backtesting._summarise(sums)["deviance"][0] == pytest.approx(by_hand)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (flow.forecast, {"hours": 0}, "whole hours"),
        (flow.forecast, {"bin_hours": 5}, "divide"),
        (flow.forecast, {"cell_m": float("nan")}, "metres wide"),
        (flow.forecast, {"min_people": 0}, "from 1 up"),
        (flow.forecast, {"country": "Atlantis"}, "two-letter"),
        (flow.forecast, {"at": MONDAY}, "No visit starts before"),
        (flow.forecast, {"at": AT + timedelta(days=400)}, "over a year"),
        (flow.forecast, {"at": datetime.fromisoformat("2024-08-01")}, "no time zone"),
        (flow.forecast, {"source": VISITED.clear()}, "no visits"),
        (flow.forecast, {"source": conform(VISITED.drop("lat"), VISITS), "cell_m": 50}, "no coord"),
        (flow.backtest, {"at": START + timedelta(days=5)}, "needs a week"),
        (flow.backtest, {"hours": 200}, "at most 168"),
        (flow.backtest, {"min_people": 99}, "No site had"),
    ],
)
def test_refusals(function, options, message):
    with pytest.raises(wn.InputError, match=message):
        function(**{"source": VISITED} | options)


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = pl.DataFrame({"name": ["Corner"], "lat": [-34.6], "lon": [-58.4]})
    wn.fit(VISITED, "most-frequent", names=names).save("model")

    def run(options, status=0):
        with pytest.raises(SystemExit, match=str(status)):
            main(["flow", "model", *options.split()])
        return capsys.readouterr()

    printed = run("")
    assert "Corner" in printed.out and "flat" not in printed.out and "withheld" in printed.err
    answer = json.loads(run("--json --hours 6 --bin-hours 3 --at 2024-08-13T09:00Z").out)
    assert (answer["withheld"], len(answer["rows"])) == (1, 4)
    assert answer["rows"][0]["start"] == "2024-08-13T09:00:00Z"
    assert "cell" in run("--cell 500").out
    run("--cell 500 -o cells.geojson")
    features = json.loads((tmp_path / "cells.geojson").read_text())["features"]
    assert {feature["geometry"]["type"] for feature in features} == {"Polygon"}
    assert "hourly profile" in run("--backtest --days 2").out
    assert "--backtest" in run("--days 2", status=2).err
