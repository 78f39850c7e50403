import base64
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from making import MONDAY, sequence
from report import firefox
from report.browsing import HOSTILE, Watched, check_page, serious_findings, site

import wherenext as wn
from wherenext.report.page import sketch
from wherenext.simulate import simulate

USER = "<i>u</i>"
TILE = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")


def wanderer(seed, spread, centre=(50.0, 8.0), places=40, visits=150, names=None):
    """Somebody with a few haunts and many one-off stops, so many degrees apart, at odd times."""
    random = np.random.default_rng(seed)
    spots = centre + spread * random.uniform(-1, 1, (places, 2))
    chosen = random.permutation([*range(places), *random.zipf(1.4, visits) % places])
    waits_h = random.exponential(9, len(chosen)).cumsum()
    rows = {
        "user": USER,
        "place": [f"{number:024x}" for number in chosen],
        "start": [MONDAY + timedelta(hours=hours) for hours in waits_h],
        "lat": spots[chosen, 0],
        "lon": (spots[chosen, 1] + 180) % 360 - 180,
    }
    return pl.DataFrame(rows | ({"name": [names[n % len(names)] for n in chosen]} if names else {}))


MESSY = {
    "hostile names": lambda: wanderer(0, 0.02, names=[*HOSTILE, "W" * 900, "\u202eكشك"]),
    "all in one street": lambda: wanderer(1, 0.00005),
    "all over the world": lambda: wanderer(2, 60, centre=(0, 0)),
    "on the date line": lambda: wanderer(3, 0.05, centre=(-16.8, 180)),
    "very many places": lambda: wanderer(4, 0.3, places=3000, names=["<😀>" * 300]),
    "one visit": lambda: wanderer(5, 0, places=1, visits=0),
    "no coordinates": lambda: sequence("aab"),
    "routes": lambda: simulate(1, 10, interval_s=120).fixes,
}


@pytest.mark.parametrize("kind", MESSY)
def test_a_messy_person(watched, tmp_path, kind):
    predictor = wn.fit(MESSY[kind](), "markov-1")
    page = sketch(predictor, predictor.users[0])
    for width in (1280, 340):
        tab = watched.open(page, tmp_path, width)
        check_page(tab)
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
    assert tab.locator("#map").count() == (kind != "no coordinates")
    assert kind != "routes" or tab.locator("path.route").count() > 10
    if kind == "hostile names":
        assert USER in tab.title() and USER in tab.inner_text("#headline")
        assert all(name in tab.text_content("#places") for name in HOSTILE)
        for shape in tab.locator("path.place").all()[-8:]:
            shape.dispatch_event("mouseover")
            shape.dispatch_event("click")
        tab.locator("#week td:has(bdi)").first.focus()
        check_page(tab)
    assert (watched.requests, watched.errors) == ([], [])
    assert kind != "no coordinates" or serious_findings(tab) == []


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_axe_finds_nothing_serious(watched, page, tmp_path, scheme, width):
    watched.tab.emulate_media(color_scheme=scheme)
    tab = watched.open(page, tmp_path, width)
    check_page(tab)
    tab.click("#trust summary")
    tab.click("#next .title")
    assert serious_findings(tab) == []


def test_the_keyboard_reaches_everything_in_a_few_presses(watched, page, tmp_path):
    tab, parts = watched.open(page, tmp_path), []
    while not parts or parts[-1] != "trust":
        tab.keyboard.press("Tab")
        parts.append(tab.evaluate("document.activeElement.closest('section').id"))
    assert set(parts) == {"where", "next", "plan", "week", "places", "flow", "trust"}
    assert len(parts) <= 17

    tab.locator("#plan [data-group]").last.locator("[tabindex='0']").focus()
    tab.keyboard.press("ArrowRight")
    assert tab.inner_text("#tip").startswith("01:00: Home")
    tab.focus("#week [tabindex='0']")
    tab.keyboard.press("ArrowRight")
    assert tab.inner_text("#tip").startswith("Tuesday 00:00")
    tab.keyboard.press("ArrowDown")
    assert tab.inner_text("#tip").startswith("Tuesday 0") and "y 00:00" not in tab.inner_text(
        "#tip"
    )


def test_the_lists_and_the_map_are_linked_and_a_tap_reads_a_chart(chromium, page, tmp_path):
    with chromium.new_context(has_touch=True, is_mobile=True) as context:
        tab = Watched(context).open(page, tmp_path, 380)
        first, second = page.ahead.listed[:2]
        tab.tap('.label[data-rank="1"]')
        assert tab.get_attribute("#next [aria-current]", "data-row") == first["place"]
        tab.locator("#next .title").nth(1).tap()
        assert tab.inner_text("#chosen").startswith(f"{second['title']} {second['share']}")
        assert tab.locator("path.ring").count() == 1
        tab.locator("#flow .hour").nth(12).tap()
        assert tab.inner_text("#tip").startswith("12:00: ")
        tab.locator("#flow .title").first.tap()
        assert "arrivals a day" in tab.inner_text("#chosen")


def test_openstreetmap_is_offered_over_http_but_not_from_a_file(watched, page, tmp_path):
    assert watched.open(page, tmp_path).is_hidden("#streets")
    with site(page.to_html().encode(), "text/html") as address:
        watched.tab.goto(address)
        assert "tile.openstreetmap.org sees your IP" in watched.tab.inner_text(".controls")
    assert watched.requests == [f"{address}/"]


@pytest.mark.parametrize(
    ("status", "body"), [(200, TILE), (403, TILE), (404, b"")], ids=["ok", "refused", "missing"]
)
def test_streets_load_only_when_asked_and_say_if_they_fail(watched, page, tmp_path, status, body):
    with site(body, "image/gif", status) as address:
        tab = watched.open(replace(page, tiles=address + "/{z}/{x}/{y}"), tmp_path)
        assert watched.requests == []
        with tab.expect_console_message(lambda message: "Content Security Policy" in message.text):
            tab.evaluate("(address) => { new Image().src = address }", address)

        tab.click("#streets")
        if status == 200:
            tab.wait_for_selector(".leaflet-tile-loaded")
            assert tab.inner_text("#street-note") == ""
        else:
            tab.get_by_text("Streets could not be loaded from 127.0.0.1").wait_for()
        assert all(url.startswith(address) for url in watched.requests)
        with tab.expect_navigation():
            tab.click("#streets")
        assert tab.locator(".leaflet-tile").count() == 0


def test_in_firefox(page, tmp_path):
    messy = sketch(wn.fit(MESSY["hostile names"](), "markov-1"), USER)
    with firefox.started(tmp_path) as tab:
        for one, width in ((messy, 360), (page, 1280)):
            tab.open(one, tmp_path, width)
            check_page(tab)
        assert serious_findings(tab) == []
        assert (tab.requests, tab.errors) == ([], [])
