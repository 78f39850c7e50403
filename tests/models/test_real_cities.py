"""On real check-ins too, no model's earlier predictions depend on what comes later."""

from pathlib import Path

import pytest
from models.futures import moved_by_the_future

import wherenext as wn
from wherenext.models.registry import BUILT_IN

DATA = Path(__file__).parents[3] / "shared" / "data"
RANKER = "ranker:max_trees=3:max_queries=2000"
MODELS = [RANKER, f"{RANKER}:communities=true", "mdc-mcm:communities=true"]
MODELS += [name.replace("-N", "-2") for name in BUILT_IN if name != "ranker"]


@pytest.mark.skipif(not DATA.is_dir(), reason="the SNAP check-ins are not distributed")
@pytest.mark.parametrize(
    ("city", "friends"),
    [
        ("gowalla/NewcastleUponTyneUk.txt.gz", None),
        ("brightkite/MalmoSweden.txt.gz", DATA / "brightkite/loc-brightkite_edges.txt.gz"),
    ],
    ids=["gowalla", "brightkite"],
)
def test_the_future_moves_no_earlier_prediction(city, friends):
    visits = wn.find_visits(DATA / city)[0].drop("visit").sort("start")[:3000]
    entries, moved = moved_by_the_future(visits, MODELS, friends=friends)
    assert entries > 10_000 and not moved
