"""Array types, and the one way from a column to an array that kernels accept."""

from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

Scalar = TypeVar("Scalar", bound=np.generic)


def plain(values: Any, dtype: type[Scalar]) -> NDArray[Scalar]:
    """Return a writable, contiguous array: Numba compiles again for any other kind."""
    if isinstance(values, pl.Series) and values.null_count() == len(values) > 0:
        return np.full(len(values), np.nan, dtype)  # much quicker than converting nulls
    return np.require(np.asarray(values), dtype, ["C", "W", "E"])


def offsets(sizes: Any) -> Ints:
    """Return where each of several consecutive runs starts, and then where the last ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts
