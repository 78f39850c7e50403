"""Tries the service on loopback with kills during writes, and with Schemathesis.

python benchmarks/service_faults.py [kills] [schemathesis]
"""

import argparse
import json
import multiprocessing
import random
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path
from threading import Timer

import httpx
import polars as pl
from serving import kill, serving

import wherenext as wn
from wherenext.prediction import editing, journal
from wherenext.simulate import simulate, simulate_checkins

KILLS = 50
AFTER_THE_SIMULATION = datetime(2026, 1, 1, tzinfo=UTC)
#: Text that can be in a file or a reply for one reason only.
MARKER = "zq-marker"

# Refits are forked from a process that has done the imports, which spares seconds on each.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["wherenext.prediction.editing"])


def at(minute: int) -> datetime:
    return AFTER_THE_SIMULATION + timedelta(minutes=minute)


def check_in(client: httpx.Client, user: str, place: str, minute: int) -> None:
    visit = {"user": user, "place": place, "start": at(minute).isoformat()}
    client.post("/visits", json=[visit]).raise_for_status()


def stay(client: httpx.Client, user: str, minute: int) -> None:
    """Post the fixes of ten minutes, a kilometre from those of two hours before."""
    spot = {"user": user, "lat": 48 + minute // 120 % 5 / 100, "lon": 11.0, "device": user}
    fixes = [spot | {"time": at(minute + more).isoformat()} for more in (0, 5, 10)]
    client.post("/fixes", json=fixes).raise_for_status()


def keep_refitting(model: Path, refits: Synchronized) -> None:
    while True:
        editing.refit(model)
        refits.value += 1


def kills(folder: Path) -> None:
    """Kill a server and a refit, each at a random moment in a stream of posts. Then forget."""
    (folder := folder / "kills").mkdir()
    model, dice, minutes = folder / "killed.wherenext", random.Random(0), count(0, 60)
    wn.fit(simulate_checkins(20, 600, 50), "markov-2").save(model)
    with wn.editing(model) as predictor:
        token = predictor.tokens.issue(MARKER, post_only=True)
    acknowledged, lost, unfolded = set(), set(), 0
    refits = processes.Value("i", 0, lock=False)
    for number in range(KILLS):
        refitter, before = (
            processes.Process(target=keep_refitting, args=(model, refits)),
            refits.value,
        )
        refitter.start()
        with serving(model, "--fold-every", "0.02s" if number % 2 else "1h") as (server, client):
            while refits.value == before and refitter.is_alive():
                time.sleep(0.01)
            client.headers["Authorization"] = f"Bearer {token}"
            Timer(dice.uniform(0.5, 2), refitter.kill).start()
            Timer(dice.uniform(0.5, 2), kill, [server]).start()
            with suppress(httpx.TransportError):
                for minute in minutes:
                    if minute % 120:
                        check_in(client, MARKER, f"{MARKER}-{minute}", minute)
                    else:
                        stay(client, MARKER, minute)
                    acknowledged.add(at(minute))
        refitter.join()
        if refitter.exitcode > 0:
            raise SystemExit("A refit failed.")
        unfolded += bool(journal.pending(model))
        lost |= acknowledged - set(wn.load(model).visits.filter(user=MARKER)["start"])
    print(f"{KILLS} kills: {len(acknowledged):,} events acknowledged, {len(lost)} lost")
    print(f"{refits.value} refits finished. {unfolded} kills left events in the journal")
    before = files_with_marker(folder)
    with serving(model) as (_, client):
        client.post("/forget", json={"user": MARKER}).raise_for_status()
        after = files_with_marker(folder)
    print(f"Files with the person's id, places or device: {before}. After forget: {after}")
    if lost or after or not before:
        raise SystemExit(1)


def files_with_marker(folder: Path) -> list[str]:
    """Look in every file, in the members of archives, and in tables once they are unpacked."""

    def unpacked(path: Path) -> Iterator[bytes]:
        yield path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                for member in map(archive.read, archive.namelist()):
                    yield member
                    if member.startswith(b"PAR1"):
                        yield pl.read_parquet(member).write_ipc(None).getvalue()

    paths = filter(Path.is_file, folder.rglob("*"))
    return [path.name for path in paths if MARKER.encode() in b"".join(unpacked(path))]


def schemathesis(folder: Path) -> None:
    """Fuzz every route with each kind of token. Everybody but the caller has a marked id."""
    town = simulate(people=6, days=21, interval_s=600)
    user = pl.when(pl.col("user") == "0").then("user").otherwise(MARKER + pl.col("user"))
    fitted = wn.fit(town.fixes.with_columns(user=user), wn.Ranker(max_trees=10))
    tokens = {
        "a person's": fitted.tokens.issue("0"),
        "post-only": fitted.tokens.issue("0", post_only=True),
        "wrong": "wrong",
        "the model's own": None,
    }
    others = fitted.places.filter(pl.col("place").str.starts_with(MARKER))
    secrets = [MARKER, *(f"{lat:.8f}"[:-1] for lat in others["lat"])]
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    for number, (kind, token) in enumerate(tokens.items()):
        fitted.save(model := folder / f"fuzzed-{number}.wherenext")
        with serving(model, "--fold-every", "2s") as (_, client):
            # Forgetting oneself ends the token, so that route has its turn last.
            (folder / "openapi.json").write_text(client.get("/openapi.json").text)
            header = f"Bearer {token}" if token else client.headers["Authorization"]
            command = ["schemathesis", "run", "openapi.json", "--url", str(client.base_url)]
            command += ["-H", f"Authorization: {header}", "--checks", checks, "--seed", "0"]
            command += ["--max-examples", "50", "--report-har-path", "replies.har"]
            replies = []
            for paths in ("--exclude-path", "--include-path"):
                run = subprocess.run(
                    [*command, paths, "/forget"], cwd=folder, capture_output=True, text=True
                )
                if run.returncode:
                    raise SystemExit(run.stdout + run.stderr)
                entries = json.loads((folder / "replies.har").read_text())["log"]["entries"]
                replies += [entry["response"] for entry in entries]
        statuses = pl.Series([reply["status"] for reply in replies]).value_counts().sort("")
        telling = sum(any(one in json.dumps(reply) for one in secrets) for reply in replies)
        print(f"{kind} token: {len(replies):,} requests, {dict(statuses.rows())}")
        print(f"  replies with another person's id or place: {telling}")
        if token and telling:
            raise SystemExit(1)


def main() -> None:
    parts = {part.__name__: part for part in (kills, schemathesis)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
