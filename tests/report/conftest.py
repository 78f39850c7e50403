import polars as pl
import pytest
from report.browsing import CHROMIUM_FLAGS, Watched, program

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


@pytest.fixture(scope="module")
def driver():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    with playwright.sync_playwright() as driver:
        yield driver


@pytest.fixture(scope="module")
def chromium(driver):
    path = program("chromium", "chromium-browser")
    return driver.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def watched(chromium):
    with chromium.new_context() as context:
        yield Watched(context)
