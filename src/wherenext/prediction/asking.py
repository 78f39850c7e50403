"""From "these people, at this time" to the replay's queries."""

from datetime import datetime

import numpy as np

from wherenext.arrays import Floats, Ints, offsets
from wherenext.errors import InputError
from wherenext.localtime import DAY_S
from wherenext.prediction.ledger import People
from wherenext.readers import parse_time
from wherenext.signals.timeline import Queries, utc_day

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
    timeline, user, first, row, last_seen, staying = people
    if not (np.isnan(now) and np.isnan(at)):
        known = offsets(~((timeline.start > now) | (timeline.start >= at)))
        row = first + known[row] - known[first]
    has_past, is_latest = row > first, row == people.stop
    start, end = (_last(column, row, has_past) for column in (timeline.start, timeline.end))
    seen = np.fmax(np.fmax(start, end), np.where(is_latest, last_seen, np.nan))
    asked = np.fmin(np.where(has_past, seen, latest) if np.isnan(now) else now + 0 * row, at)
    ongoing = (end > asked) | (staying & is_latest & has_past)

    status = np.where(~ongoing & ((end <= asked) | (last_seen > start)), _TRAVELLING, _STAYING)
    status[asked - seen > STALE_AFTER_S] = _STALE
    status[~has_past] = _UNKNOWN
    return Queries(user, first, row, asked, at + 0 * asked, ongoing, utc_day(asked)), status


def _last(column: Floats, row: Ints, has_past: np.ndarray) -> Floats:
    return np.where(has_past, column[row - 1] if len(column) else 0, np.nan)
