"""Measures how fast the service is, in about two minutes. It also runs on release 0.1.

    python benchmarks/service.py [history] [rates] [stalls]

history  an answer and a post at 1,000 and at 30,000 visits, in Python
rates    requests a second on loopback, beside a bare route. This needs `wrk`
stalls   answers at 50,000 people, while late posts, folds, a forget and a refit go on
"""

import argparse
import asyncio
import functools
import multiprocessing
import random
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import uvicorn
from fastapi import FastAPI
from serving import serving

import wherenext as wn
from wherenext.simulate import simulate, simulate_checkins
from wherenext.tables import VISITS, History, conform

SHORT, LONG, POSTS = 1000, 30_000, 60
FEW_PEOPLE, MANY_PEOPLE, CHECKINS_EACH = 500, 50_000, 30
ROUNDS, ROUND_S, CONNECTIONS = 3, 1, 16
ANSWERS_A_SECOND, POSTS_A_SECOND, IDLE_S, LONGEST_S, MOST_CONNECTIONS = 200, 5, 2, 60, 256
FORGOTTEN, VISITS_TO_REFIT = "leaver", 500
NOW = datetime.now(UTC).replace(microsecond=0)
CAN_REFIT = hasattr(wn.Predictor, "refit")
NO_REFITS = ["--no-refit"] * CAN_REFIT

#: Asks about another person each time, and at another instant of the coming minutes.
WRK_SCRIPT = """
request = function()
  local now = os.date("!%%Y-%%m-%%dT%%H:%%M:%%S", os.time()) .. "." .. math.random(0, 999999) .. "Z"
  return wrk.format("GET", "/predict?user=" .. math.random(0, %d) .. "&now=" .. now)
end
"""


def until_now(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Move simulated history by whole weeks, so that it ends in the last seven days."""
    weeks = (NOW - rows[column].max()) // timedelta(weeks=1)
    return rows.with_columns(pl.col(column) + timedelta(weeks=weeks))


def history(folder: Path) -> None:
    """Post a person's last rows one at a time, and ask twice after each. Both sizes take turns."""
    fixes = until_now(simulate(1, 8400, interval_s=600).fixes["user", "time", "lat", "lon"], "time")
    stays = wn.find_visits(fixes)[0]["start"]
    check_ins = until_now(conform(simulate_checkins(1, LONG + POSTS, LONG // 10), VISITS), "start")
    kinds = {
        "check-ins": (check_ins, "start", check_ins["start"], History),
        "fixes": (fixes, "time", stays, lambda rows: History(shards=[rows.clone])),
    }
    for kind, (rows, column, starts, wrapped) in kinds.items():
        known, news = rows[:-POSTS], rows[-POSTS:]
        short, long = (known.filter(pl.col(column) >= starts[-size]) for size in (SHORT, LONG))
        wn.fit(short).save(path := folder / f"{kind}.wherenext")
        predictors, times = [wn.load(path), wn.load(path)], defaultdict(list)
        predictors[1].update(long[: -short.height])
        for number, now in enumerate(news[column]):
            for predictor in predictors:
                ask = functools.partial(predictor.answer, "0", now=now)
                post = functools.partial(predictor.update, wrapped(news[number]))
                times["a post"].append(timed(post))
                times["the answer after it"].append(timed(ask))
                times["another answer"].append(timed(ask, now=now + timedelta(seconds=1)))
        sizes = " and ".join(f"{one.visits.height:,}" for one in predictors)
        print(f"Median ms at {sizes} visits, from {kind}:")
        for what, ms in times.items():
            few, many = np.median(np.reshape(ms, (-1, 2)), axis=0)
            mean = np.mean(ms[7::2]) / np.mean(ms[6::2])
            print(
                f"  {what}: {few:.2f} and {many:.2f}, ratio {many / few:.2f} (of means {mean:.2f})"
            )


def timed(function: Callable[..., object], *arguments: object, **options: object) -> float:
    began = time.perf_counter()
    function(*arguments, **options)
    return 1000 * (time.perf_counter() - began)


@functools.cache
def rankers(folder: Path) -> dict[int, Path]:
    """Fit a default ranker on a few people, and save it with and without the rest.

    The large one is due for a refit after some more visits.
    """
    visits = simulate_checkins(MANY_PEOPLE, MANY_PEOPLE * CHECKINS_EACH, MANY_PEOPLE * 4)
    visits, is_first = until_now(visits, "start"), pl.col("user").cast(pl.Int64) < FEW_PEOPLE
    paths = {people: folder / f"{people}.wherenext" for people in (FEW_PEOPLE, MANY_PEOPLE)}
    predictor = wn.fit(visits.filter(is_first))
    predictor.save(paths[FEW_PEOPLE])
    predictor.update(visits.filter(~is_first))
    predictor.model.max_queries = 2000  # so that a refit ends in time for its swap to be measured
    predictor.update(pl.DataFrame([{"user": FORGOTTEN, "place": "0", "start": NOW}]))
    if CAN_REFIT:
        from wherenext.server.refitting import GROWTH

        due_at = predictor.visit_count + VISITS_TO_REFIT
        predictor.provenance.visits_at_fit = int(due_at / (1 + GROWTH)) + 1
    predictor.save(paths[MANY_PEOPLE])
    print(predictor, predictor.model.describe())
    return paths


def serve_bare(listener: socket.socket) -> None:
    app = FastAPI()

    @app.get("/predict")
    async def predict() -> dict[str, str]:
        return {"status": "ok"}

    config = uvicorn.Config(app, log_level="warning", proxy_headers=False, server_header=False)
    uvicorn.Server(config).run([listener])


@contextmanager
def serving_bare() -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.get_context("spawn").Process(target=serve_bare, args=(listener,))
        server.start()
        url, headers = f"http://127.0.0.1:{listener.getsockname()[1]}", {"Authorization": "none"}
        try:
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                client.get("/predict").raise_for_status()
                yield client
        finally:
            server.kill()


def wrk(client: httpx.Client, people: int, folder: Path) -> float:
    (script := folder / "people.lua").write_text(WRK_SCRIPT % (people - 1))
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{ROUND_S}s", "-s", str(script)]
    command += ["-H", f"Authorization: {client.headers['Authorization']}", str(client.base_url)]
    report = subprocess.check_output(command, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(report)
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", report)[0])


def rates(folder: Path) -> None:
    """Load each server in turn, several times, so that a busy machine slows them all alike."""
    with ExitStack() as stack:
        clients = {1: stack.enter_context(serving_bare())}
        for people, path in rankers(folder).items():
            clients[people] = stack.enter_context(serving(path, *NO_REFITS))[1]
        rounds = [
            [wrk(clients[people], people, folder) for people in clients] for _ in range(ROUNDS)
        ]
    bare, *served = np.median(rounds, axis=0)
    print(f"A bare route: {bare:,.0f} requests/s")
    for people, rate in zip(rankers(folder), served, strict=True):
        print(f"  {people:,} people: {rate:,.0f} requests/s, {rate / bare:.2f} of that")


def keep_asking(client: httpx.Client, goes_on: Callable[[], bool]) -> list[float]:
    """Ask at a steady pace, without waiting for earlier answers, so a stall counts whole."""
    free, dice = [], random.Random(0)

    async def ask(connections: asyncio.Semaphore) -> float:
        began, url = time.perf_counter(), client.base_url
        query = f"user={dice.randrange(MANY_PEOPLE)}&now={datetime.now(UTC):%FT%T.%fZ}"
        headers = f"Host: {url.host}\r\nAuthorization: {client.headers['Authorization']}"
        async with connections:
            while free and began - free[-1][2] > 2:  # or the server may be closing it
                free.pop()[1].close()
            reader, writer = (
                free.pop()[:2] if free else await asyncio.open_connection(url.host, url.port)
            )
            writer.write(f"GET /predict?{query} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            if not (head := await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200"):
                raise SystemExit(head.decode())
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            free.append((reader, writer, time.perf_counter()))
        return 1000 * (time.perf_counter() - began)

    async def ask_all() -> list[float]:
        asked, began, connections = [], time.perf_counter(), asyncio.Semaphore(MOST_CONNECTIONS)
        while goes_on():
            asked.append(asyncio.create_task(ask(connections)))
            await asyncio.sleep(began + len(asked) / ANSWERS_A_SECOND - time.perf_counter())
        return await asyncio.gather(*asked)

    return asyncio.run(ask_all())


def keep_posting(client: httpx.Client, goes_on: Callable[[], bool]) -> dict[str, float]:
    """Post check-ins from a month ago. Return the wait for each, by its own new place."""
    dice, waits_ms = random.Random(1), {}
    while goes_on():
        user, place = str(dice.randrange(MANY_PEOPLE)), f"late-{len(waits_ms)}"
        visit = {"user": user, "place": place, "start": (NOW - timedelta(days=30)).isoformat()}
        reply = client.post("/visits", json=[visit]).raise_for_status()
        waits_ms[place] = 1000 * reply.elapsed.total_seconds()
        time.sleep(1 / POSTS_A_SECOND)
    return waits_ms


def stalls(folder: Path) -> None:
    """Ask an idle server. Then post, until it has folded, indexed, forgotten and refitted."""
    model, until = (
        Path(shutil.copy(rankers(folder)[MANY_PEOPLE], folder / "busy.wherenext")),
        time.monotonic(),
    )

    def goes_on() -> bool:
        return time.monotonic() < until

    with serving(model, "--fold-every", "5s") as (_, client), ThreadPoolExecutor() as pool:
        until = time.monotonic() + IDLE_S
        idle_ms = np.median(keep_asking(client, goes_on))
        began, until = time.monotonic(), time.monotonic() + LONGEST_S
        jobs = [pool.submit(job, client, goes_on) for job in (keep_asking, keep_posting)]
        forget = client.post("/forget", json={"user": FORGOTTEN}).raise_for_status().elapsed
        is_forgotten = client.get(f"/predict?user={FORGOTTEN}").json()["basis"] == "crowd"
        starts = (NOW - timedelta(days=30, hours=hour) for hour in range(VISITS_TO_REFIT + 10))
        visits = [{"user": "joiner", "place": "0", "start": one.isoformat()} for one in starts]
        client.post("/visits", json=visits).raise_for_status()
        due = []
        while goes_on() and due[-2:] != [True, False]:
            due.append(client.get("/health").json().get("refit_due"))
            time.sleep(0.5)
        until = time.monotonic()
        answers_ms, posts_ms = (job.result() for job in jobs)
    refit = "was swapped in" if due[-2:] == [True, False] else "did not end"
    print(f"{MANY_PEOPLE:,} people for {until - began:.0f} s of late posts, and a fold every 5 s:")
    print(f"  a forget took {forget.total_seconds():.1f} s" + f", and a refit {refit}" * CAN_REFIT)
    median, high, most = np.percentile(answers_ms, [50, 99, 100])
    print(f"  {len(answers_ms):,} answers: median {median:.2f} ms, longest {most:.0f} ms")
    print(f"  99th percentile {high:.1f} ms: {high / idle_ms:.1f} times the idle {idle_ms:.2f} ms")
    lost = set(posts_ms) - set(wn.load(model).visits["place"].unique())
    median, most = np.percentile(list(posts_ms.values()), [50, 100])
    print(
        f"  {len(posts_ms)} posts: median {median:.0f} ms, longest {most:.0f} ms, {len(lost)} lost"
    )
    if lost or not is_forgotten:
        raise SystemExit("A post was lost, or the forgotten person was served.")


def main() -> None:
    parts = {part.__name__: part for part in (history, rates, stalls)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
