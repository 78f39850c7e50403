"""Browsers for the tests, what they check on every page, and servers on loopback."""

import os
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
HOSTILE = ["</script><script>window.ran=1</script>", "<img src=x onerror=ran=1>", "<b>'&amp;\"</b>"]

_FAULTS = """() => {
  const one = (selector) => document.querySelector(selector);
  const faults = {
    overflows: document.documentElement.scrollWidth > innerWidth,
    runsNames: Boolean(window.ran || one("body :is(img, b, i)")),
  };
  if (one("#map")) {
    one("#map").scrollIntoView();
    const label = one('.label[data-rank="1"]');
    const [map, spot, badge] = [one("#map"), label.parentElement, label.querySelector(".rank")]
      .map((part) => part.getBoundingClientRect());
    faults.isOutOfView =
      spot.x < map.left || spot.x > map.right || spot.y < map.top || spot.y > map.bottom;
    faults.isCovered = !label.contains(document.elementFromPoint(badge.x + 9, badge.y + 9));
    faults.isAnother = label.querySelector("bdi").textContent !== one("#next .title").textContent;
  }
  return Object.keys(faults).filter((fault) => faults[fault]);
}"""


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"No {names[0]}")


class Watched:
    """A tab, with every request that it makes over the network and every error that it meets."""

    def __init__(self, context):
        self.tab, self.requests, self.errors = context.new_page(), [], []
        self.tab.on("request", lambda one: one.url[:4] == "http" and self.requests.append(one.url))
        self.tab.on("console", lambda one: one.type == "error" and self.errors.append(one.text))
        self.tab.on("pageerror", lambda error: self.errors.append(str(error)))

    def open(self, page, folder, width=1280):
        page.save(folder / "report.html")
        self.tab.set_viewport_size({"width": width, "height": 900})
        self.tab.goto((folder / "report.html").as_uri())
        return self.tab


def check_page(tab):
    """Check what holds for everybody: it fits, names stay text, and the first choice is marked."""
    faults = tab.evaluate(_FAULTS)
    assert not faults, faults


def serious_findings(tab):
    """Return what axe-core finds that is serious or critical."""
    if "AXE_CORE" not in os.environ:
        pytest.skip("Set AXE_CORE to the path of axe.min.js, from the npm package axe-core")
    tab.evaluate(f"() => {{ {Path(os.environ['AXE_CORE']).read_text('utf-8')} }}")
    found = tab.evaluate("() => axe.run({resultTypes: ['violations']})")["violations"]
    serious = [one for one in found if one["impact"] in ("serious", "critical")]
    return [
        (one["id"], one["nodes"][0]["html"], one["nodes"][0]["failureSummary"]) for one in serious
    ]


@contextmanager
def site(body, content_type, status=200):
    """Yield the address of a server that gives one reply to everything."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
