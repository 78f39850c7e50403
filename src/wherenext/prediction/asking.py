"""From "these people, at this time" to the replay's queries."""

import math
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from wherenext.arrays import NONE, Flags, Floats, Ints
from wherenext.compiled import kernel
from wherenext.errors import UnknownUserError
from wherenext.localtime import DAY_S, HOUR_S
from wherenext.models.base import Model
from wherenext.places.silence import LONGEST_REST_S
from wherenext.prediction.hiding import is_hidden
from wherenext.prediction.ledger import Ledger
from wherenext.prediction.people import People
from wherenext.signals.timeline import Queries
from wherenext.signals.world import World

STATUSES = ("staying", "travelling", "stale", "unknown")
STALE_AFTER_S, CHECK_IN_S = DAY_S, HOUR_S
_STAYING, _TRAVELLING, _STALE, _UNKNOWN = range(len(STATUSES))


def ask_about(
    ledger: Ledger, users: Sequence[str], nows: Sequence[datetime | None], at: datetime | None
) -> tuple[World, Queries, Ints]:
    """Ask without indexing everybody again, unless a query would miss something."""
    people = ledger.people(users)
    queries, status = ask(people, nows, at, ledger.latest)
    if ledger.catch_up(queries.day):
        return ask_about(ledger, users, nows, at)
    return ledger.index.world.on(people.timeline), queries, status


def ask(
    people: People, nows: Sequence[datetime | None], at: datetime | None, latest: float
) -> tuple[Queries, Ints]:
    """Return a query for each person, and their status as an index into STATUSES.

    Visits that start after a person's `now`, or from `at` on, are not known.
    Without `now`, a query is put when the person was last seen, and a stranger's at `latest`.
    """
    now_s, at_s = np.array([_seconds(now) for now in nows]), _seconds(at)
    timeline, user, first, stop, last_seen, staying, resting_from = people
    on_the_way = _on_the_way(people, now_s)
    stale_after_s = np.where(np.isnan(resting_from), STALE_AFTER_S, LONGEST_REST_S)
    presence = last_seen, staying & ~on_the_way, stale_after_s
    *columns, status = _ask(
        timeline.start,
        timeline.end,
        timeline.left,
        first,
        stop - on_the_way,
        *presence,
        now_s,
        at_s,
        latest,
    )
    return Queries(user, first, *columns), status


def _seconds(when: datetime | None) -> float:
    return math.nan if when is None else when.timestamp()


def _on_the_way(people: People, now_s: Floats) -> Flags:
    """Tell whose last visit is only a silence that is still too short to be a rest.

    Without a query time, the clock tells. Once history is too old for that, a silence is a rest
    if it began at a place that the person had been to.
    """
    timeline, _, first, stop, last_seen, _, resting_from = people
    on_the_way = np.zeros(len(first), np.bool_)
    for person in (resting_from > last_seen).nonzero()[0]:
        last = stop[person] - 1
        if last < first[person] or timeline.end[last] != last_seen[person]:
            continue  # a ready-made visit has taken its place
        clock_s = time.time() if math.isnan(now_s[person]) else now_s[person]
        if math.isnan(now_s[person]) and abs(clock_s - last_seen[person]) > LONGEST_REST_S:
            on_the_way[person] = timeline.place[last] not in timeline.place[first[person] : last]
        else:
            on_the_way[person] = timeline.start[last] <= clock_s < resting_from[person]
    return on_the_way


@kernel
def _ask(
    start: Floats,
    end: Floats,
    left: Floats,
    first: Ints,
    stop: Ints,
    last_seen: Floats,
    staying: Flags,
    stale_after_s: Floats,
    nows: Floats,
    at: float,
    latest: float,
) -> tuple[Any, ...]:
    """Return the queries' row, now, at, ongoing and day, and then the statuses."""
    size = len(first)
    rows, days, status = (
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
    )
    asked, arrival, ongoing = np.zeros(size), np.zeros(size), np.zeros(size, np.bool_)
    for person in range(size):
        row, now = stop[person], nows[person]
        while row > first[person] and (start[row - 1] > now or start[row - 1] >= at):
            row -= 1
        has_past, is_latest, seen = row > first[person], row == stop[person], latest
        if has_past:
            seen = start[row - 1] if math.isnan(end[row - 1]) else end[row - 1]
            if is_latest and last_seen[person] > seen:
                seen = last_seen[person]
        moment = seen if math.isnan(now) else now
        moment = at if at < moment else moment
        status[person] = _UNKNOWN
        if has_past:
            ongoing[person] = left[row - 1] > moment or (is_latest and staying[person])
            has_left = end[row - 1] <= moment or (is_latest and last_seen[person] > start[row - 1])
            status[person] = _TRAVELLING if has_left and not ongoing[person] else _STAYING
            if moment - seen > stale_after_s[person]:
                status[person] = _STALE
        rows[person], asked[person], arrival[person] = row, moment, at
        days[person] = math.floor(moment / DAY_S)
    return rows, asked, arrival, ongoing, days, status


def present_places(world: World, queries: Queries, status: Ints) -> tuple[Ints, Floats]:
    """Return where each person is, or NONE, and since when. A check-in holds for a while."""
    timeline, last = world.timeline, queries.row - 1
    if not len(timeline.start):
        return np.full(queries.size, NONE), np.full(queries.size, np.nan)
    place, since = timeline.place[last], timeline.start[last]
    is_there = (status == _STAYING) & (queries.ongoing | (queries.now - since <= CHECK_IN_S))
    if len(world.hidden):
        is_there &= ~is_hidden(world, queries.user, place)
    return np.where(is_there, place, NONE), np.where(is_there, since, np.nan)


def check_answered(
    names: Sequence[str] | pl.Series, queries: Queries, answered: Ints, model: Model
) -> None:
    """Refuse if any of these people has no past, and is not among the answered queries."""
    lost = ~queries.has_past
    lost[answered] = False
    if lost.any():
        raise UnknownUserError(
            f"The model has no visit of {names[int(lost.argmax())]!r} by that time, and "
            f"{model.name} has no shared places to offer. Check the id, or add visits."
        )
