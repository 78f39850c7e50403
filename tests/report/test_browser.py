import base64
import shutil
from datetime import timedelta
from types import SimpleNamespace

import polars as pl
import pytest
from making import sequence

import wherenext as wn
from wherenext import report

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")

NAMES = ["</script><script>window.ran=1</script>", "<img src=x onerror=ran=1>", "<b>'&amp;\"</b>"]
USER = "<i>u</i>"
TILE = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")
FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report. Every request is answered here, and any console error fails the test."""
    context, errors = browser.new_context(), []

    def visit(page, width=1280):
        page.save(tmp_path / "report.html")
        tab, requests = context.new_page(), []

        def answer(route):
            requests.append(route.request.url)
            route.fulfill(body=TILE, content_type="image/gif")

        tab.route(lambda url: not url.startswith("file:"), answer)
        tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
        tab.on("pageerror", errors.append)
        tab.set_viewport_size({"width": width, "height": 900})
        tab.goto((tmp_path / "report.html").as_uri())
        return SimpleNamespace(tab=tab, requests=requests, errors=errors)

    yield visit
    context.close()
    assert errors == []


def test_everything_is_drawn_and_streets_load_only_when_asked(visit, page):
    seen = visit(page)
    tab = seen.tab
    for chart in ("week", "comparison", "calibration", "flow"):
        assert tab.locator(f"#{chart} .main-svg .xtick").count() > 1
    assert tab.locator("#map path").count() > page.person.places.height
    tab.click(".leaflet-control-zoom-in")
    tab.check("#busy")
    assert "tile.openstreetmap.org sees" in tab.inner_text(".controls")
    assert (seen.requests, seen.errors) == ([], [])

    # Until the reader asks, the page's policy stops even a tile.
    with tab.expect_console_message(lambda message: "Content Security Policy" in message.text):
        tab.evaluate("new Image().src = 'https://tile.openstreetmap.org/0/0/0.png'")
    assert seen.requests == []
    seen.errors.clear()

    tab.click("#streets")
    tab.wait_for_selector(".leaflet-tile-loaded")
    assert {url.split("/")[2] for url in seen.requests} == {"tile.openstreetmap.org"}
    assert "OpenStreetMap contributors" in tab.inner_text("#map")

    with tab.expect_navigation():
        tab.click("#streets")
    assert tab.inner_text("#streets") == "Show street map"
    assert tab.locator(".leaflet-tile").count() == 0


def test_names_stay_text_and_fit_a_phone(visit):
    columns = {"name": NAMES * 40, "lat": [50.0, 50.01, 50.02] * 40, "lon": [8.0, 8.02, 8.0] * 40}
    people = [USER, *"vwxy"]
    visits = pl.concat(
        sequence("abc" * 40, user, every=timedelta(hours=8), **columns) for user in people
    )
    seen = visit(report.build(wn.fit(visits, "markov-2"), USER), width=360)
    tab = seen.tab
    assert USER in tab.title() and USER in tab.inner_text("h1")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert NAMES[0] in tab.inner_text("#next") and NAMES[0] in tab.text_content("#map")
    assert NAMES[2] in tab.locator("#flow .ytick").all_text_contents()

    hovers = ""
    for chart, x, y in [("week", hour, 0) for hour in (1, 9, 17)] + [("flow", 0, 0)]:
        tab.evaluate("([id, xval, yval]) => Plotly.Fx.hover(id, {xval, yval})", [chart, x, y])
        tab.wait_for_timeout(100)  # hovers are throttled
        hovers += tab.text_content(f"#{chart} .hovertext")
    tips = ""
    for shape in tab.locator("#map .leaflet-interactive").all():
        shape.dispatch_event("mouseover")
        tips += "".join(tab.locator(".leaflet-tooltip").all_text_contents())
    assert all(name in hovers and f"{name}: 40 visits" in tips for name in NAMES)
    assert f"{NAMES[0]} → {NAMES[1]}" in tips
    assert tab.locator("body :is(img, b, i)").count() == 0
    assert tab.evaluate("window.ran") is None and seen.requests == []


def test_a_few_check_ins_without_coordinates(visit):
    seen = visit(report.build(wn.fit(sequence("aab"), "markov-2")))
    assert seen.tab.locator("#week .hm").count() == 2
    assert seen.tab.locator("#map").count() == 0 and seen.requests == []
