"""Drives an installed Firefox over WebDriver BiDi. Playwright needs a build of its own."""

import itertools
import json
import re
import subprocess
from contextlib import contextmanager

from report.browsing import program
from websockets.sync.client import connect


class Firefox:
    """One tab, with every request that it makes over the network and every error that it logs."""

    def __init__(self, socket):
        self._socket, self._ids, self.requests, self.errors = socket, itertools.count(), [], []
        self._call("session.new", capabilities={})
        self._tab = self._call("browsingContext.create", type="tab")["context"]
        events = ["network.beforeRequestSent", "log.entryAdded"]
        self._call("session.subscribe", events=events, contexts=[self._tab])

    def open(self, page, folder, width):
        page.save(path := folder / f"{width}.html")
        viewport = {"width": width, "height": 900}
        self._call("browsingContext.setViewport", context=self._tab, viewport=viewport)
        self._call(
            "browsingContext.navigate", context=self._tab, url=path.as_uri(), wait="complete"
        )

    def evaluate(self, function):
        text = f"(async () => JSON.stringify(await ({function})() ?? null))()"
        target = {"context": self._tab}
        reply = self._call("script.evaluate", expression=text, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(timeout=120)))["type"] == "event":
            event = reply["params"]
            if event.get("level") == "error":
                self.errors.append(event["text"])
            elif "request" in event and event["request"]["url"].startswith("http"):
                self.requests.append(event["request"]["url"])
        assert reply["type"] == "success", reply
        return reply["result"]


@contextmanager
def started(profile):
    command = [program("firefox-esr", "firefox"), "--headless", "--no-remote", "--profile", profile]
    command += ["--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"BiDi listening on (ws://\S+)", line) for line in process.stderr)
            with connect(f"{next(filter(None, found))[1]}/session", proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
