"""Starts `wherenext serve` on loopback for a benchmark, and talks to it."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import polars as pl

from wherenext.server.schemas import MAX_ROWS


@contextmanager
def serving(model: Path, *options: str) -> Iterator[tuple[subprocess.Popen, httpx.Client]]:
    """Yield the server, and a client that has the model's own token. Its log is MODEL.log."""
    command = [sys.executable, "-m", "wherenext", "serve", model, "--port", "0", *options]
    log = model.with_suffix(".log")
    with log.open("w") as notes:
        server = subprocess.Popen(command, stderr=notes, start_new_session=True)
    try:
        while not (url := re.search(r"(http://\S+)\n", log.read_text())):
            if server.poll() is not None:
                raise SystemExit(f"The server did not start.\n{log.read_text()}")
            time.sleep(0.05)
        headers = {"Authorization": f"Bearer {Path(f'{model}.token').read_text().strip()}"}
        with httpx.Client(base_url=url[1], headers=headers, timeout=120, trust_env=False) as client:
            yield server, client
    finally:
        kill(server)
        server.wait()


def kill(server: subprocess.Popen) -> None:
    """Kill a server, and any refit that it has started."""
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)


def post_fixes(client: httpx.Client, fixes: pl.DataFrame) -> None:
    for batch in fixes.iter_slices(MAX_ROWS):
        headers = {"Content-Type": "application/json"}
        client.post("/fixes", content=batch.write_json(), headers=headers).raise_for_status()


def wait_for_refits(client: httpx.Client) -> None:
    """Let the time pass that a real day would give the server."""
    while client.get("/health").raise_for_status().json()["refit_due"]:
        time.sleep(0.2)
