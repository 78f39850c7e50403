"""How the rivals read their weights, and a person's latest visits, for a batch."""

import numpy as np

from wherenext.arrays import Ints, ranges
from wherenext.signals.needs import Batch

#: The rivals read so many of a person's latest visits, which bounds the cost of a query.
LATEST_VISITS = 200


def by_code(table: np.ndarray, codes: Ints) -> np.ndarray:
    """Return a table's rows, with zeros for a stranger and for codes newer than the fit."""
    is_known = (codes >= 0) & (codes < len(table))
    found = np.zeros((len(codes), *table.shape[1:]), table.dtype)
    found[is_known] = table[codes[is_known]]
    return found


def latest_visits(batch: Batch) -> tuple[Ints, Ints]:
    """Return the query and the row in the timeline of each of the queries' latest visits."""
    queries = batch.queries
    starts, rows = ranges(np.maximum(queries.first, queries.row - LATEST_VISITS), queries.row)
    return np.repeat(np.arange(queries.size), np.diff(starts)), rows
