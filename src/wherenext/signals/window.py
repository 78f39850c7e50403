"""How far back a query may read its person's visits, for protocols that limit history."""

from contextlib import suppress
from datetime import timedelta

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.errors import InputError
from wherenext.query import duration, whole_number

#: So many visits, or those that started within some time before the query. None is no limit.
Window = int | timedelta | None


def as_window(window: Window | str) -> Window:
    """Read a window such as 100, "100" or "7d"."""
    if isinstance(window, str):
        with suppress(InputError):  # what is still text is refused below
            window = int(window) if window.isdecimal() else duration(window)
    if isinstance(window, str) or (isinstance(window, timedelta) and window <= timedelta(0)):
        raise InputError("`window=` takes a number of visits or a duration, such as 100 or 7d.")
    return window if isinstance(window, timedelta | None) else whole_number("window", window)


def first_known(window: Window, first: Ints, start: Floats, rows: Ints, now: Floats) -> Ints:
    """Return the first row that each query reads. The visit before the target always is.

    `first` and `start` hold, for every visit, its person's first row and its own start.
    """
    if isinstance(window, timedelta):
        # Complex numbers sort by their real part first: here by person, and then by time.
        since = first[rows] + 1j * (now - window.total_seconds())
        oldest = np.minimum(np.searchsorted(first + 1j * start, since), rows - 1)
    else:
        oldest = rows - min(window or len(start), len(start))
    return np.maximum(first[rows], oldest)
