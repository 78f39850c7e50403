"""Measures the service on loopback: kills during writes, Schemathesis, and request rates.

    python benchmarks/service.py [kills] [schemathesis] [rates] [--seconds 4]

The rates need `wrk`.
"""

import argparse
import multiprocessing
import random
import re
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from threading import Timer

import httpx
import polars as pl
from fastapi import FastAPI

import wherenext as wn
from wherenext.prediction import journal
from wherenext.server.app import create_app
from wherenext.server.running import run
from wherenext.simulate import simulate, simulate_checkins

HOST, TOKEN = "127.0.0.1", "a-token-for-the-benchmark"
AUTHORIZATION = f"Authorization: Bearer {TOKEN}"
KILLS, ROUNDS, CONNECTIONS = 50, 3, 16
FITTED_PEOPLE, CHECKINS_EACH = 500, 30
AFTER_THE_SIMULATION = datetime(2026, 1, 1, tzinfo=UTC)

#: Asks for another person each time.
WRK_SCRIPT = """
request = function() return wrk.format("GET", "/predict?user=" .. math.random(0, %d)) end
"""

# Servers are forked from a process that has done the imports, which spares seconds on each.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["wherenext.server.app", "wherenext.server.running"])


def bare_app() -> FastAPI:
    app = FastAPI()

    @app.get("/predict")
    async def predict() -> dict[str, str]:
        return {"status": "ok"}

    return app


def serve(model: Path | None, port: int, fold_every: timedelta) -> None:
    run(create_app(model, TOKEN, fold_every=fold_every) if model else bare_app(), HOST, port)


@contextmanager
def serving(
    model: Path | None, fold_every: timedelta = timedelta(hours=1)
) -> Iterator[tuple[multiprocessing.Process, httpx.Client]]:
    with socket.create_server((HOST, 0)) as spare:
        port = spare.getsockname()[1]
    server = processes.Process(target=serve, args=(model, port, fold_every))
    server.start()
    url, headers = f"http://{HOST}:{port}", dict([AUTHORIZATION.split(": ")])
    try:
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
            while not is_up(client):
                if not server.is_alive():
                    raise SystemExit("The server did not start.")
                time.sleep(0.05)
            yield server, client
    finally:
        server.kill()
        server.join()


def is_up(client: httpx.Client) -> bool:
    with suppress(httpx.ConnectError):
        return bool(client.get("/health"))
    return False


def check_in(client: httpx.Client, user: str, place: str, minute: int) -> None:
    start = (AFTER_THE_SIMULATION + timedelta(minutes=minute)).isoformat()
    client.post("/visits", json=[{"user": user, "place": place, "start": start}]).raise_for_status()


def kills(folder: Path, seconds: int) -> None:
    """Kill a server at a random moment in a stream of posts. Every other one folds all the time."""
    model, dice, minutes = folder / "killed.wherenext", random.Random(0), count()
    wn.fit(simulate_checkins(20, 600, 50), "markov-2").save(model)
    acknowledged, lost, unfolded, mid_save = set(), set(), 0, 0
    for kill in range(KILLS):
        with serving(model, timedelta(seconds=0.02 if kill % 2 else 3600)) as (server, client):
            Timer(dice.uniform(0.05, 0.3), server.kill).start()
            with suppress(httpx.TransportError):
                for minute in minutes:
                    check_in(client, "ann", f"p{minute}", minute)
                    acknowledged.add(f"p{minute}")
        unfolded += bool(journal.pending(model))
        mid_save += bool(kill % 2 and any(folder.glob(".killed.*.draft")))
        lost |= acknowledged - set(wn.load(model).visits["place"])
    print(f"{KILLS} kills: {len(acknowledged):,} events acknowledged, {len(lost)} lost")
    print(f"{unfolded} kills left events in the journal, and {mid_save} cut a fold short")
    if lost:
        raise SystemExit(1)


def schemathesis(folder: Path, seconds: int) -> None:
    model, town = folder / "fuzzed.wherenext", simulate(people=6, days=21)
    wn.fit(town.visits, wn.Ranker(max_trees=10), friends=town.friends).save(model)
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    with serving(model, timedelta(seconds=2)) as (_, client):
        command = ["schemathesis", "run", str(client.base_url.join("/openapi.json"))]
        command += ["-H", AUTHORIZATION, "--checks", checks, "--max-examples", "100", "--seed", "0"]
        subprocess.run(command, cwd=folder, check=True, timeout=300)


def ranker_of(people: int, path: Path) -> Path:
    """Fit on the first few people and add the rest."""
    visits = simulate_checkins(people, people * CHECKINS_EACH, people * 4)
    is_first = pl.col("user").cast(pl.Int64) < FITTED_PEOPLE
    predictor = wn.fit(visits.filter(is_first))
    if people > FITTED_PEOPLE:
        predictor.update(visits.filter(~is_first))
    predictor.save(path)
    print(predictor, predictor.model.describe())
    return path


def wrk(client: httpx.Client, people: int, folder: Path, seconds: int) -> float:
    (script := folder / "people.lua").write_text(WRK_SCRIPT % (people - 1))
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", str(script)]
    report = subprocess.check_output(
        [*command, "-H", AUTHORIZATION, str(client.base_url)], text=True
    )
    if "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(report)
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", report)[0])


def rates(folder: Path, seconds: int) -> None:
    """Load each server in turn, several times, so that a busy machine slows them all alike."""
    models = {people: ranker_of(people, folder / f"{people}.wherenext") for people in (500, 50_000)}
    with ExitStack() as stack:
        _, bare = stack.enter_context(serving(None))
        clients = {people: stack.enter_context(serving(path))[1] for people, path in models.items()}
        rounds = [
            [
                wrk(client, people, folder, seconds)
                for people, client in [(1, bare), *clients.items()]
            ]
            for _ in range(ROUNDS)
        ]
        bare_rate, *served = map(statistics.median, zip(*rounds, strict=True))
        print(f"bare route: {bare_rate:,.0f} requests/s")
        for (people, client), rate in zip(clients.items(), served, strict=True):
            print(f"{people:,} people: {rate:,.0f} requests/s, {rate / bare_rate:.2f} of bare")
            began = time.perf_counter()
            for person in range(50):
                check_in(client, str(person), "0", person)
            print(f"  a posted check-in: {(time.perf_counter() - began) / 50 * 1000:.1f} ms")
            reply = client.post("/forget", json={"user": "0"}).raise_for_status()
            print(f"  forgetting, which folds: {reply.elapsed.total_seconds():.2f} s")


def main() -> None:
    parts = {part.__name__: part for part in (kills, schemathesis, rates)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seconds", type=int, default=4, help="of each run of wrk")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts:
            parts[name](Path(folder), arguments.seconds)


if __name__ == "__main__":
    main()
