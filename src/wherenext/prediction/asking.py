"""From "these people, at this time" to the replay's queries."""

import math
from datetime import datetime
from typing import Any

import numpy as np

from wherenext.arrays import Flags, Floats, Ints
from wherenext.compiled import kernel
from wherenext.errors import InputError
from wherenext.localtime import DAY_S
from wherenext.prediction.ledger import People
from wherenext.readers import parse_time
from wherenext.signals.timeline import Queries

When = datetime | str

STATUSES = ("staying", "travelling", "stale", "unknown")
STALE_AFTER_S = DAY_S
_FIRST_YEAR, _LAST_YEAR = 1900, 2200
_STAYING, _TRAVELLING, _STALE, _UNKNOWN = range(len(STATUSES))


def to_seconds(when: When | None) -> float:
    """Return an instant as seconds since 1970, or NaN for None. With no zone it is UTC."""
    if when is None:
        return np.nan
    instant = when if isinstance(when, datetime) and when.tzinfo else parse_time(str(when))
    if not _FIRST_YEAR <= instant.year <= _LAST_YEAR:
        raise InputError(f"Give a time between the years {_FIRST_YEAR} and {_LAST_YEAR}: {when}.")
    return instant.timestamp()


def ask(people: People, now: float, at: float, latest: float) -> tuple[Queries, Ints]:
    """Return a query for each person, and their status as an index into STATUSES.

    `now` and `at` may be NaN. Visits that start after `now`, or from `at` on, are not known.
    Without `now`, a query is put when the person was last seen, and a stranger's at `latest`.
    """
    if now > at:
        raise InputError("The time of the next visit (--at) is before the query time (--now).")
    timeline, user, first, stop, last_seen, staying = people
    *columns, status = _ask(
        timeline.start, timeline.end, first, stop, last_seen, staying, now, at, latest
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
