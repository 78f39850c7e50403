"""Excel workbooks."""

from collections.abc import Iterator

import fastexcel
import polars as pl

from wherenext.errors import InputError
from wherenext.readers.shared import cells, columns, tracks
from wherenext.readers.shared.context import ROW, Origin
from wherenext.readers.shared.inputs import File, check_expansion
from wherenext.readers.shared.tidy import tidy_table


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read every sheet that holds location history."""
    origin.unit = "row"
    tables = sheets(file, columns.HISTORY, origin)
    return tracks.read_sections(tables, lambda *sheet: [tidy_table(*sheet)], origin, "Sheets")


def sheets(file: File, vocabulary: columns.Vocabulary, origin: Origin) -> dict[str, pl.DataFrame]:
    """Return the text below the header of each sheet that is not empty."""
    return {name: _below_header(grid, vocabulary, origin) for name, grid in grids(file).items()}


def grids(file: File) -> dict[str, pl.DataFrame]:
    """Return the cells, as text, of each sheet that is not empty."""
    with file.open() as stream:
        packed = stream.read()
    check_expansion(file.label, packed)
    try:
        book = fastexcel.read_excel(packed)
        loaded = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"{file.label} is not a sound workbook. Save it again.") from error
    return {name: grid for name, grid in loaded.items() if grid.height}


def _below_header(
    grid: pl.DataFrame, vocabulary: columns.Vocabulary, origin: Origin
) -> pl.DataFrame:
    top = grid.head(cells.HEADER_ROWS).rows()
    header = max(top, key=lambda row: cells.header_score(row, vocabulary, origin))
    grid.columns = cells.header_names(header)
    return cells.clean(grid.with_row_index(ROW, 1)[top.index(header) + 1 :])
