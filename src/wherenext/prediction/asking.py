"""From "these people, at this time" to the replay's queries."""

import math
from datetime import datetime
from typing import Any

import numpy as np

from wherenext.arrays import Flags, Floats, Ints
from wherenext.compiled import kernel
from wherenext.localtime import DAY_S
from wherenext.prediction.ledger import People
from wherenext.signals.timeline import Queries

STATUSES = ("staying", "travelling", "stale", "unknown")
STALE_AFTER_S = DAY_S
_STAYING, _TRAVELLING, _STALE, _UNKNOWN = range(len(STATUSES))


def ask(
    people: People, now: datetime | None, at: datetime | None, latest: float
) -> tuple[Queries, Ints]:
    """Return a query for each person, and their status as an index into STATUSES.

    Visits that start after `now`, or from `at` on, are not known.
    Without `now`, a query is put when the person was last seen, and a stranger's at `latest`.
    """
    now_s, at_s = (math.nan if time is None else time.timestamp() for time in (now, at))
    timeline, user, first, stop, last_seen, staying = people
    *columns, status = _ask(
        timeline.start, timeline.end, first, stop, last_seen, staying, now_s, at_s, latest
    )
    return Queries(user, first, *columns), status


@kernel
def _ask(
    start: Floats,
    end: Floats,
    first: Ints,
    stop: Ints,
    last_seen: Floats,
    staying: Flags,
    now: float,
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
        row = stop[person]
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
            ongoing[person] = end[row - 1] > moment or (is_latest and staying[person])
            has_left = end[row - 1] <= moment or (is_latest and last_seen[person] > start[row - 1])
            status[person] = _TRAVELLING if has_left and not ongoing[person] else _STAYING
            if moment - seen > STALE_AFTER_S:
                status[person] = _STALE
        rows[person], asked[person], arrival[person] = row, moment, at
        days[person] = math.floor(moment / DAY_S)
    return rows, asked, arrival, ongoing, days, status
