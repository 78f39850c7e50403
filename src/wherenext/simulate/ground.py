"""Where and when made-up people live."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from wherenext.arrays import Floats
from wherenext.errors import InputError
from wherenext.geo import METRES_PER_DEGREE
from wherenext.tables import INSTANT

#: The town lies where Reykjavik does, whose clocks show UTC all year. Day 0 is a Monday.
CENTRE_LAT, CENTRE_LON, COUNTRY = 64.13, -21.88, "IS"
FIRST_DAY = datetime(2025, 1, 6, tzinfo=UTC)


def require_positive(**amounts: float) -> None:
    """Refuse any amount that is not above 0."""
    for name, amount in amounts.items():
        if not amount > 0:
            raise InputError(f"Cannot simulate with {name}={amount}. Give a number above 0.")


def instant(column: str) -> pl.Expr:
    """Turn seconds since the first day into an instant, to the second."""
    since_1970_s = pl.col(column).round().cast(pl.Int64) + int(FIRST_DAY.timestamp())
    return (since_1970_s * 1_000_000).cast(INSTANT)


def degrees(east_m: Floats, north_m: Floats) -> dict[str, Floats]:
    """Return the lat and lon of points given in metres from the centre."""
    east_m_per_degree = METRES_PER_DEGREE * np.cos(np.radians(CENTRE_LAT))
    return {
        "lat": CENTRE_LAT + north_m / METRES_PER_DEGREE,
        "lon": CENTRE_LON + east_m / east_m_per_degree,
    }
