"""What readers yield, and how those parts make a history."""

from collections.abc import Sequence

import polars as pl

from wherenext.readers.shared import shards
from wherenext.tables import OWN_NAMES, VISITS, History, conform

#: A table of fixes (it has `time`), of visits (`start`) or of names, or fixes that load later.
Part = pl.DataFrame | shards.Store

#: A column that names may have: 0 for a stated position, and more for ever rougher estimates.
DOUBT = "doubt"


def assemble(parts: Sequence[Part]) -> History:
    """Return the history that some parts hold."""
    tables = [part for part in parts if isinstance(part, pl.DataFrame) and part.height]
    stores = [part for part in parts if not isinstance(part, pl.DataFrame)]
    if fixes := [table for table in tables if "time" in table.columns]:
        stores.append(shards.InMemory(fixes))
    visits = [table for table in tables if "start" in table.columns]
    names = [table for table in tables if not {"time", "start"} & set(table.columns)]
    return History(
        pl.concat(visits) if visits else VISITS.to_frame(),
        shards.plan(stores),
        _surest(names) if names else OWN_NAMES.to_frame(),
    )


def _surest(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Keep every stated position of each name, or else its last and best estimate."""
    names = pl.concat(conform(table, {**OWN_NAMES, DOUBT: pl.Int8()}) for table in tables)
    doubt = pl.col(DOUBT).fill_null(0)
    names = names.filter(doubt == doubt.min().over("user", "name"))
    names = names.filter((doubt == 0) | pl.struct("user", "name").is_last_distinct())
    return names.drop(DOUBT).drop_nulls().unique(maintain_order=True)
