"""Hand-made traces, in minutes and metres from an origin."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from wherenext.geo import METRES_PER_DEGREE
from wherenext.places import Diary, PlaceSettings, observe, settle
from wherenext.tables import VISITS, History, conform

ORIGIN = datetime(2025, 3, 29, 12, tzinfo=UTC)  # Europe's clocks change 13 hours later.
LAT, LON = 1.0, 10.0
SETTINGS = PlaceSettings()
HOUR, DAY = 60, 24 * 60


def at(minute: float) -> datetime:
    return ORIGIN + timedelta(minutes=float(minute))


def lon_at(east_m, lon: float = LON):
    return (lon + east_m / METRES_PER_DEGREE + 180) % 360 - 180


def path(*turns: tuple[float, float], every: float = 1, lon: float = LON) -> pl.DataFrame:
    """Return regular fixes along straight lines between (minute, metres east) pairs."""
    minutes, east_m = np.transpose(turns)
    taken = np.arange(minutes[0], minutes[-1] + every / 2, every)
    east = lon_at(np.interp(taken, minutes, east_m), lon)
    return pl.DataFrame({"user": "a", "time": list(map(at, taken)), "lat": LAT, "lon": east})


def visit(place: str | None, start: float, end: float | None = None, east_m: float = 0, **more):
    row = {"user": "a", "place": place, "start": at(start), "lat": LAT, "lon": lon_at(east_m)}
    return conform(pl.DataFrame([row | {"end": None if end is None else at(end)} | more]), VISITS)


def history(*frames: pl.DataFrame) -> History:
    """Return a history of any mix of fixes and visits."""
    fixes = [frame for frame in frames if "time" in frame.columns]
    visits = [frame for frame in frames if "start" in frame.columns]
    shards = [lambda: pl.concat(fixes)] if fixes else []
    return History(pl.concat([VISITS.to_frame(), *visits]), shards)


def fit(*frames: pl.DataFrame, settings: PlaceSettings = SETTINGS) -> Diary:
    return settle(observe(history(*frames), settings), settings)


def spans(diary: Diary) -> list[tuple[str, float, float | None]]:
    """Return each visit's place, and its start and end in minutes."""
    minutes = (pl.col("start", "end") - ORIGIN).dt.total_seconds() / 60
    return diary.visits.select("place", minutes).rows()


def same(one: Diary, other: Diary) -> bool:
    return all(frame.equals(vars(other)[name]) for name, frame in vars(one).items())
