"""Array types, and the few things that every folder does with arrays."""

from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Reals = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.int8]

#: In an array of codes or rows: no code, or no row.
NONE = -1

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


def hashed(values: Floats | Ints, salt: int = 0) -> Floats:
    """Hash numbers to [0, 1), so that a sample depends on content and not on order."""
    bits = np.asarray(values, np.float64).view(np.uint64) + np.uint64(salt * 0x9E3779B9)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(11)) / 2.0**53


def ranges(low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """Lay ranges end to end. Return where each starts, and their members."""
    starts = offsets(high - low)
    return starts, np.arange(starts[-1]) + np.repeat(low - starts[:-1], high - low)


def by_name(table: Floats, names: Any, wanted: list[str]) -> Floats:
    """Return a table's named columns in the wanted order, with zeros for those that it lacks."""
    column = {name: number for number, name in enumerate(names.tolist())}
    padded = np.column_stack([table, np.zeros(len(table))])
    return plain(padded[:, [column.get(name, -1) for name in wanted]], np.float64)
