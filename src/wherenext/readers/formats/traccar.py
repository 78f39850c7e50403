"""Traccar's CSV export, which puts no quotes around the commas in an address."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from wherenext.readers.formats import delimited
from wherenext.readers.shared import cells, columns, kinds
from wherenext.readers.shared.context import ROW, Origin
from wherenext.readers.shared.inputs import File
from wherenext.readers.shared.tidy import tidy

#: Traccar writes an accuracy with a decimal point, which no part of an address has on its own.
_ACCURACY = r"^\d+\.\d+(E\d+)?$"


def read(file: File, origin: Origin) -> Iterator[pl.DataFrame]:
    """Read the columns before the address, and the accuracy that follows it."""
    header = delimited.find_header(file, columns.HISTORY, origin)
    names = list(header.names)
    if "address" not in names or "accuracy" not in names:
        yield from delimited.read(file, origin)
        return
    address, fields = names.index("address"), pl.col("line")
    after = fields.list.slice(address + 1).list.eval(
        pl.element().filter(pl.element().str.contains(_ACCURACY))
    )
    in_place = fields.list.get(names.index("accuracy"), null_on_oob=True)
    wanted = {
        name: fields.list.get(at, null_on_oob=True) for at, name in enumerate(names[:address])
    }
    wanted["accuracy"] = (
        pl.when(fields.list.len() > len(names)).then(after.list.first()).otherwise(in_place)
    )
    lines = replace(delimited.LINES, skip_lines=header.skip_lines)
    for block in delimited.blocks(file, lines, origin):
        # A spreadsheet that saves the file again does add quotes.
        split = block.with_columns(fields.str.extract_all(r'("[^"]*"|[^,]*),?'))
        bare = split.with_columns(fields.list.eval(pl.element().str.strip_chars(',"')))
        table = cells.clean(bare.select(ROW, **wanted))
        yield tidy(table, kinds.locate(wanted, origin, table.get_column), origin)
