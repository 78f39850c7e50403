"""What CSV and spreadsheets share: a header somewhere near the top, and cells of text."""

from collections.abc import Sequence

import polars as pl

from wherenext.readers.shared import columns
from wherenext.readers.shared.context import ROW, Origin
from wherenext.writers import unguarded

#: How far down a header is looked for.
HEADER_ROWS = 50


def header_score(
    cells: Sequence[str | None], vocabulary: columns.Vocabulary, origin: Origin
) -> int:
    """Return how many columns a row names."""
    return len(columns.match((cell or "" for cell in cells), vocabulary, origin.reading.columns))


def header_names(cells: Sequence[str | None]) -> list[str]:
    """Return a distinct name for each cell of a header."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = (cell or "").strip().strip('"')
        names[name if name and name not in names else f"column {number}"] = None
    return list(names)


def clean(table: pl.DataFrame) -> pl.DataFrame:
    """Trim the cells, and drop empty rows and repeats of the header."""
    names = [name for name in table.columns if name != ROW]
    cells = [pl.nth(table.get_column_index(name)) for name in names]
    # Most columns have nothing to trim, and looking is cheaper than rewriting.
    untidy = table.select(cell.str.contains(r"^['\s]|\s$|^$").any() for cell in cells).row(0)
    table = table.with_columns(
        unguarded(cell).replace("", None)
        for cell, needs in zip(cells, untidy, strict=True)
        if needs
    )
    is_empty = pl.all_horizontal(cell.is_null() for cell in cells)
    repeats = pl.sum_horizontal(cell == name for cell, name in zip(cells, names, strict=True))
    return table.filter(~is_empty & (repeats < max(len(names) - 1, 2)))
