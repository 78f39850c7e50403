import polars as pl
import pytest

import wherenext as wn
from wherenext import report
from wherenext.simulate import simulate


@pytest.fixture(scope="session")
def town():
    """Ready-made stays at shared places, by people whose ids are easy to search for."""
    return simulate(8, 28).visits.with_columns(user="person-" + pl.col("user"))


@pytest.fixture(scope="session")
def predictor(town):
    return wn.fit(town, wn.Ranker(max_trees=10), modes=["hidden"])


@pytest.fixture(scope="session")
def page(predictor):
    return report.build(predictor, "person-0")
