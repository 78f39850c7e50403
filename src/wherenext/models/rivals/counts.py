"""How the rivals count: everybody up to the last UTC midnight, and the person up to the query."""

import numpy as np

from wherenext.arrays import Flags, Floats, Ints
from wherenext.calendars import utc_day
from wherenext.compiled import inner, kernel
from wherenext.containers import first_not_below
from wherenext.models.rivals.lookups import by_code, latest_visits
from wherenext.models.rivals.sparse_rows import Rows
from wherenext.signals.census import Tally
from wherenext.signals.needs import Batch


def is_in_census(batch: Batch, query: Ints, rows: Ints) -> Flags:
    """Tell which of the person's own visits the census counts for these queries."""
    is_shared = by_code(batch.census.is_shared, batch.timeline.place[rows])
    return np.asarray(is_shared & (utc_day(batch.timeline.start[rows]) < batch.queries.day[query]))


def uncounted_visits(batch: Batch) -> tuple[Ints, Ints]:
    """Return query and row for the latest visits that are today's, or to personal places."""
    query, rows = latest_visits(batch)
    lacks = ~is_in_census(batch, query, rows)
    return query[lacks], rows[lacks]


def popularity(batch: Batch) -> Floats:
    """Return everybody's visits to each candidate."""
    query, rows = uncounted_visits(batch)
    day, column = batch.queries.day[batch.query], np.zeros_like(batch.place)
    counted = count(batch.census.popularity, batch.place, column, day)
    return counted + at_candidates(batch, query, rows, np.ones(len(rows)))


def at_candidates(batch: Batch, query: Ints, rows: Ints, values: Floats) -> Floats:
    """Add each value to its query's candidate at the place of its row, if there is one."""
    keys, wanted = (batch.query << 32) | batch.place, (query << 32) | batch.timeline.place[rows]
    order = np.argsort(keys)
    position = np.searchsorted(keys[order], wanted)
    is_offered = np.append(keys[order], -1)[position] == wanted
    return np.bincount(order[position[is_offered]], values[is_offered], len(keys)).astype(float)


def blend(mix: Rows, table: Tally, batch: Batch, once: bool = False) -> Floats:
    """Return `mix @ table` at the candidates: `mix` has a row a query, `table` a column a place.

    With `once`, an entry of the table counts as 1, however many events it has had.
    """
    candidate_of = np.zeros(batch.place.max(initial=0) + 1, np.int64)
    return _blend(mix, table, batch.queries.day, once, batch.starts, batch.place, candidate_of)


@inner
def _events(table: Tally, entry: int, day: int) -> int:
    low = table.events[entry]
    return int(first_not_below(table.day, low, table.events[entry + 1], day) - low)


@kernel
def count(table: Tally, row: Ints, column: Ints, day: Ints) -> Floats:
    """Return some entries of a table, each as it stood before its day."""
    found = np.zeros(len(row), np.float64)
    for number in range(len(row)):
        if row[number] < len(table.starts) - 1:
            low, high = table.starts[row[number]], table.starts[row[number] + 1]
            entry = first_not_below(table.column, low, high, column[number])
            if entry < high and table.column[entry] == column[number]:
                found[number] = _events(table, entry, day[number])
    return found


@kernel
def _blend(
    mix: Rows, table: Tally, day: Ints, once: bool, starts: Ints, place: Ints, candidate_of: Ints
) -> Floats:
    total = np.zeros(len(place), np.float64)
    for query in range(len(starts) - 1):
        for candidate in range(starts[query], starts[query + 1]):
            candidate_of[place[candidate]] = candidate + 1  # 0 is for what is not a candidate
        for part in range(mix.starts[query], mix.starts[query + 1]):
            row, weight = mix.column[part], mix.value[part]
            if row >= len(table.starts) - 1:
                continue
            for entry in range(table.starts[row], table.starts[row + 1]):
                column = table.column[entry]
                if column < len(candidate_of) and candidate_of[column]:
                    events = _events(table, entry, day[query])
                    total[candidate_of[column] - 1] += weight * (min(events, 1) if once else events)
        for candidate in range(starts[query], starts[query + 1]):
            candidate_of[place[candidate]] = 0
    return total
