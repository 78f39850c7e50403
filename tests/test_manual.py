"""The examples in the manual of release 0.1 still run, here on generated files of their names.

The examples that start a server or a cluster have tests of their own, and the benchmarks have none.
"""

import json
import shlex

import numpy as np
import polars as pl
import pytest
from running import run

import wherenext as wn
from wherenext.simulate import simulate, simulate_checkins

COMMANDS = """
predict Timeline.json --explain
evaluate checkins.csv --model ranker,mdc-mcm
fit traces/ -o town.wherenext
report town.wherenext -o report.html --user 8
evaluate checkins.txt.gz --model ranker,mdc-mcm --friends edges.txt
evaluate traces/ --split per-user:0.8 --json
visits traces/ --split 0.8 -o visits.csv
evaluate visits.csv --model adaboost-markov:max_order=2 --predictions lists.csv
evaluate visits.csv --score lists.csv
flow town.wherenext
flow town.wherenext --cell 1000 --bin-hours 3 -o flow.geojson
flow town.wherenext --cell 1000 --bin-hours 3 --backtest
predict town.wherenext --user 007 --top 3 --now now
update town.wherenext today.csv
fit Timeline.json -o me.wherenext --model 'ranker:without=["friends"]'
predict me.wherenext --now now
predict me.wherenext --place home --within 30m
forget town.wherenext 007
"""
PROGRAM = """
import wherenext as wn

history = wn.read("Timeline.json")
predictor = wn.fit(history)
predictor.predict(top=3)
predictor.answer("me", top=3)
predictor.update(new_history)
predictor.save("me.wherenext")
predictor = wn.load("me.wherenext")

fitted = wn.ADPC().fit(points)
fitted.labels_, fitted.centers_
fitted.density_, fitted.delta_
wn.ADPC("paper").fit(points).entropy_curve_

evaluation = wn.evaluate(history, models=["ranker", "mdc-mcm"])
evaluation.scores, evaluation.comparisons, evaluation.calibration, evaluation.predictions

from dataclasses import dataclass
import numpy as np

@dataclass
class Gravity(wn.Model):
    power: float = 1.0

    @property
    def needs(self):
        return wn.Needs(families=("distance",), order=1)

    def score(self, batch):
        pull = batch["visits"] * (1 + batch["share_1"])
        return pull / (1 + np.nan_to_num(batch["km"])) ** self.power

wn.evaluate(history, models=[Gravity(), "ranker"])

model = wn.MdcMcm(coefficients={"time": 0.25, "friends": 0})
wn.evaluate(checkins, [model], friends=edges).details["mdc-mcm"]["fitted"]

from wherenext.places import PlaceSettings, extend, observe, settle, summarise

settings = PlaceSettings()
diary = settle(observe(history, settings), settings)
diary = extend(diary, later_history, settings)
places = summarise(diary)

from wherenext import flow, plot, report

predictor = wn.fit("traces/")
result = flow.forecast(predictor.visits, cell_m=1000, bin_hours=3)
result.table, result.withheld
flow.backtest(predictor.visits, cell_m=1000, bin_hours=3).scores
report.build(predictor, "8").save("report.html")
plot.places(predictor, "8")
plot.places(wn.find_visits(history)[1])
plot.decision_graph(wn.ADPC().fit(points))
plot.comparison(wn.evaluate(history), "acc5")
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "traces").mkdir()
    fixes = simulate(9, 16, interval_s=600).fixes.with_columns(pl.col("user").replace("7", "007"))
    is_today = pl.col("time").dt.date() == pl.col("time").max().dt.date()
    fixes.filter(~is_today).write_csv("traces/fixes.csv")
    fixes.filter(is_today).write_csv("today.csv")
    own = fixes.filter(~is_today, user="0").select("time", "lat", "lon").rows()
    path = [{"point": f"{lat}°, {lon}°", "time": time.isoformat()} for time, lat, lon in own]
    segment = {"startTime": path[0]["time"], "endTime": path[-1]["time"], "timelinePath": path}
    (tmp_path / "Timeline.json").write_text(json.dumps({"semanticSegments": [segment]}))
    checkins = simulate_checkins(8, 300, 30)
    checkins.write_csv("checkins.csv")
    snap = checkins.select("user", pl.col("start").dt.strftime("%FT%TZ"), "lat", "lon", "place")
    snap.write_csv("checkins.txt.gz", include_header=False, separator="\t", compression="gzip")
    (tmp_path / "edges.txt").write_text("0\t1\n1\t2\n")
    return fixes.filter(is_today, user="0").drop("user")


def test_its_commands_run():
    for command in COMMANDS.strip().splitlines():
        if "--score" in command:
            lists = pl.read_csv("lists.csv").filter(model="adaboost-markov")
            lists.select("visit", "rank", "place").write_csv("lists.csv")
        run(*shlex.split(command))


def test_its_python_runs(files):
    later, points = wn.read(files), np.random.default_rng(0).normal(size=(60, 2))
    given = {"new_history": later, "later_history": later, "points": points}
    exec(PROGRAM, given | {"checkins": "checkins.csv", "edges": "edges.txt", "__name__": __name__})
