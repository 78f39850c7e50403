"""What the server's tests send."""

from datetime import UTC, datetime, timedelta

import wherenext as wn

TOKEN = "a-token-for-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
NOON = datetime(2025, 3, 3, 12, tzinfo=UTC)


def check_in(user, place, hour=0, **more):
    start = NOON + timedelta(hours=hour)
    return {"user": user, "place": place, "start": start.isoformat(), **more}


def post(client, *visits):
    assert client.post("/visits", json=visits).json() == {"received": len(visits)}


def offered(client, user):
    return {one["place"] for one in client.get("/predict", params={"user": user}).json()["places"]}


def stored(model, user):
    return wn.load(model).visits.filter(user=user)["place"].to_list()
