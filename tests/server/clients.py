"""What the server's tests send."""

import time
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

import wherenext as wn

TOKEN = "a-token-for-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
NOON = datetime(2025, 3, 3, 12, tzinfo=UTC)


def check_in(user, place, hour=0, **more):
    start = NOON + timedelta(hours=hour)
    return {"user": user, "place": place, "start": start.isoformat(), **more}


def post(client, *visits):
    assert client.post("/visits", json=visits).json()["received"] == len(visits)


def offered(client, user):
    return {one["place"] for one in client.get("/predict", params={"user": user}).json()["places"]}


def stored(model, user):
    return wn.load(model).visits.filter(user=user)["place"].to_list()


def wait_until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def issue(model, user, **kind):
    with wn.editing(model) as predictor:
        return predictor.tokens.issue(user, **kind)


def contents(folder):
    """Return the bytes of every file under a folder, and of all that is packed in them."""
    found = []
    for path in filter(Path.is_file, folder.rglob("*")):
        found.append(path.read_bytes())
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                found += map(archive.read, archive.namelist())
    tables = [pl.read_parquet(packed) for packed in found if packed.startswith(b"PAR1")]
    return b"".join(found + [table.write_ipc(None).getvalue() for table in tables])
