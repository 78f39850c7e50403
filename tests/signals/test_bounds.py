"""`make test-bounds` catches a read outside an array, even in the innermost functions."""

import os

import numpy as np
import pytest

from wherenext.calendars import build_calendar, read_clocks
from wherenext.tables import WEATHER


@pytest.mark.skipif(not os.environ.get("NUMBA_BOUNDSCHECK"), reason="Run `make test-bounds`.")
def test_an_inner_function_that_reads_outside_an_array_raises():
    calendar = build_calendar(["0"], (2024, 2024), None, WEATHER.to_frame())
    with pytest.raises(IndexError):
        read_clocks(calendar, np.array([1]), np.zeros(1))
