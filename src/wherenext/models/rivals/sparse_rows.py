"""Sparse tables, and how they are kept in a model's weights."""

from typing import Any, NamedTuple

import numpy as np

from wherenext.arrays import Flags, Floats, Ints, offsets, plain, ranges


class Rows(NamedTuple):
    """A matrix in compressed sparse rows. A row that it does not have reads as empty."""

    starts: Ints
    column: Ints
    value: Floats

    @staticmethod
    def of(matrix: Any) -> "Rows":
        """Convert a SciPy matrix."""
        csr = matrix.tocsr()
        starts, column = plain(csr.indptr, np.int64), plain(csr.indices, np.int64)
        return Rows(starts, column, plain(csr.data, np.float64))

    @staticmethod
    def read(weights: dict[str, Any], name: str) -> "Rows":
        return Rows(*(weights[f"{name}_{part}"] for part in Rows._fields))

    def write(self, weights: dict[str, Any], name: str) -> None:
        weights.update({f"{name}_{part}": array for part, array in self._asdict().items()})

    def row(self) -> Ints:
        """Return the row of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def take(self, rows: Ints) -> "Rows":
        last = len(self.starts) - 1
        rows = np.where((rows >= 0) & (rows < last), rows, last)
        starts, entries = ranges(self.starts[rows], self.starts[np.minimum(rows + 1, last)])
        return Rows(starts, self.column[entries], self.value[entries])

    def keep(self, is_kept: Flags) -> "Rows":
        return Rows(offsets(is_kept)[self.starts], self.column[is_kept], self.value[is_kept])

    def strongest(self, most: int) -> "Rows":
        """Keep the largest entries of each row. Ties go to the lower column."""
        is_kept = np.ones(len(self.value), np.bool_)
        for row in np.flatnonzero(np.diff(self.starts) > most):
            entries = slice(self.starts[row], self.starts[row + 1])
            value = self.value[entries]
            least = np.partition(value, -most)[-most]
            is_kept[entries] = value > least
            tied = np.flatnonzero(value == least)
            tied = tied[np.argsort(self.column[entries][tied])]
            is_kept[entries][tied[: most - is_kept[entries].sum()]] = True
        return self.keep(is_kept)

    def matrix(self, width: int) -> Any:
        """Convert to a SciPy matrix."""
        from scipy import sparse

        shape = (len(self.starts) - 1, width)
        return sparse.csr_array((self.value, self.column, self.starts), shape=shape)


def tally(row: Ints, column: Ints, shape: tuple[int, int]) -> Any:
    """Return a SciPy matrix that counts each pair."""
    from scipy import sparse

    return sparse.csr_array((np.ones(len(row)), (row, column)), shape=shape)
